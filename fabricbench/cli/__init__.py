"""The `fabricbench` command."""

import gc
import os
import signal
import sys
from importlib import import_module

from fabricbench.errors import BadInput, FabricbenchError, Refusal
from fabricbench.model.exit_status import BAD_USAGE, INTERRUPTED, exit_status

_COMMANDS = {
    "run": "run the bundled suite, or yours at a path; the arguments are pytest's",
    "gate": "compare a new OVS, kernel, OVN, tune script or policy file with what is installed",
    "capture": "save a host's switch and rules, for `gate --replay`; it only reads",
    "doctor": "say what this machine can run, and what will add noise",
    "report": "draw stored results again, with their trend, or export CSV",
    "history": "find the night on which a fabric got slower, in folders of runs",
    "export": "write a run's figures for Prometheus, github-action-benchmark or Bencher",
    "selfcheck": "measure how often the gate is wrong on this machine",
    "calibrate": "write a limits file from this machine's healthy runs",
    "compare": "rank tune scripts, policy files, kernels or OVS versions in the same rounds",
    "bisect": "find the first slow commit, kernel or Open vSwitch",
    "bisect-step": "one comparison, for `git bisect run`",
}
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at the usual 700, collecting is much of the start


def main() -> int:
    """Run the command that the first argument names, and turn our errors into one line."""
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help"):
        print("usage: fabricbench COMMAND [--help]\n")
        for command, purpose in _COMMANDS.items():
            print(f"  {command:12} {purpose}")
        return 0
    prepare_process()
    try:
        if name not in _COMMANDS:
            raise BadInput(f"there is no command {name!r}; there are {', '.join(_COMMANDS)}")
        module = import_module(f"{__name__}.{name.replace('-', '_')}")
        status = int(module.main(arguments))
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as from `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except FabricbenchError as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return BAD_USAGE if isinstance(error, Refusal) else exit_status(["fail"])
    except KeyboardInterrupt:
        return INTERRUPTED


def prepare_process() -> None:
    """Make this process start quickly, and end on SIGTERM as tidily as on Ctrl-C."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
