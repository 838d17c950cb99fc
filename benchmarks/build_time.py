"""Build, ping across and tear down the nine-bridge veth chain, in alternation with Mininet.

usage, as root and with Debian's `mininet` installed: .venv/bin/python -m benchmarks.build_time
"""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.local_run import local_run
from benchmarks.machine import kernel_has_settled
from fabricbench.api import Bench
from fabricbench.host.programs import dying_with_us
from fabricbench.sampling.run import Run
from fabricbench.target.transport import namespace_command
from topologies.endpoints import RIGHT
from topologies.ovs_chain import chain

_BRIDGES, _ROUNDS = 9, 15
_SYSTEM_PYTHON = "/usr/bin/python3"


def ours(run: Run) -> None:
    fabric = Bench(run, "build time").fabric(chain(_BRIDGES, "veth"))
    fabric.run("left", "ping", "-c1", "-w5", str(RIGHT.address).partition("/")[0])
    fabric.bench.close()


@contextmanager
def mininet(datapath: str) -> Iterator[Callable[[], None]]:
    script = str(Path(__file__).with_name("mininet_chain.py"))
    command = dying_with_us(*namespace_command(), _SYSTEM_PYTHON, script, str(_BRIDGES), datapath)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as it:

        def once() -> None:
            assert it.stdin and it.stdout
            it.stdin.write(b"\n")
            if it.stdout.readline() != b"done\n":
                raise SystemExit("Mininet failed")

        yield once


def main() -> None:
    with local_run() as run, mininet(run.plan.target.datapath) as theirs:
        sides = {"fabricbench": lambda: ours(run), "Mininet": theirs}
        seconds: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(1 + _ROUNDS):
            for name, once in sides.items():
                start = time.monotonic()
                once()
                kernel_has_settled()
                seconds[name].append(time.monotonic() - start)
    # The first round pays for the imports.
    medians = {name: statistics.median(each[1:]) for name, each in seconds.items()}
    for name, each in seconds.items():
        print(f"{name}: median {medians[name]:.3f} s, {min(each[1:]):.3f} to {max(each[1:]):.3f}")
    print(f"ratio: {medians['fabricbench'] / medians['Mininet']:.2f}")


if __name__ == "__main__":
    main()
