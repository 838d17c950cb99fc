"""One comparison, with the exit statuses that `git bisect run` expects."""

import sys
import tempfile
from pathlib import Path

from fabricbench.commands.arguments import Parser
from fabricbench.commands.child_run import run_suite
from fabricbench.errors import FabricbenchError

_STATUSES = {"good": 0, "slow": 1, "cannot tell": 125}
_STOP_BISECTING = 128
# What a commit that did not build leaves behind is refused under these options.
_CANDIDATE_OPTIONS = ("--kernel:", "--ovs:")


def main(arguments: list[str]) -> int:
    """Any status from 1 to 127 would mark the commit as bad, so no other error may give one."""
    parser = Parser(
        "bisect-step",
        __doc__,
        "The arguments are pytest's, with --against. The exit status is 0 for good, 1 for slow, "
        "125 if it cannot tell, and 128, which stops git, for bad usage.",
    )
    try:
        parser.add_argument("--against", action="append", required=True, metavar="KEY=VALUE")
        given, selection = parser.parse_known_args(arguments)
        references = [f"--against={each}" for each in given.against]
        with tempfile.TemporaryDirectory(prefix="fabricbench-") as folder:
            run = run_suite([*selection, *references], Path(folder, "step"))
    except (FabricbenchError, OSError, KeyboardInterrupt) as error:
        print(f"ERROR: {error or 'interrupted'}", file=sys.stderr)
        is_unbuilt = str(error).startswith(_CANDIDATE_OPTIONS)
        return _STATUSES["cannot tell"] if is_unbuilt else _STOP_BISECTING
    print(f"{run.answer}: {run.summary}")
    return _STATUSES[run.answer]
