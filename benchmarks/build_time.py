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
from benchmarks.machine import wait_for_kernel
from fabricbench.api import Bench
from fabricbench.host.programs import killed_with_parent
from fabricbench.sampling.run import Run
from fabricbench.target.transport import namespace_command
from topologies.endpoints import RIGHT
from topologies.ovs_chain import chain

_BRIDGES = 9
_ROUNDS = 15
_SYSTEM_PYTHON = "/usr/bin/python3"


def build_with_fabricbench(run: Run) -> None:
    fabric = Bench(run, "build time").fabric(chain(_BRIDGES, "veth"))
    fabric.run("left", "ping", "-c1", "-w5", str(RIGHT.address).partition("/")[0])
    fabric.bench.close()


@contextmanager
def mininet(datapath: str) -> Iterator[Callable[[], None]]:
    """Start Mininet's side, and yield a function that lets it do one round."""
    script = str(Path(__file__).with_name("mininet_chain.py"))
    command = killed_with_parent(
        *namespace_command(), _SYSTEM_PYTHON, script, str(_BRIDGES), datapath
    )
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:

        def once() -> None:
            assert process.stdin and process.stdout
            process.stdin.write(b"\n")
            if process.stdout.readline() != b"done\n":
                raise SystemExit("Mininet failed")

        yield once


def main() -> None:
    with local_run() as run, mininet(run.plan.target.datapath) as build_with_mininet:
        sides = {"fabricbench": lambda: build_with_fabricbench(run), "Mininet": build_with_mininet}
        seconds: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(1 + _ROUNDS):
            for name, once in sides.items():
                start = time.monotonic()
                once()
                wait_for_kernel()
                seconds[name].append(time.monotonic() - start)
    # The first round pays for the imports.
    medians = {name: statistics.median(rounds[1:]) for name, rounds in seconds.items()}
    for name, rounds in seconds.items():
        print(
            f"{name}: median {medians[name]:.3f} s, {min(rounds[1:]):.3f} to {max(rounds[1:]):.3f}"
        )
    print(f"ratio: {medians['fabricbench'] / medians['Mininet']:.2f}")


if __name__ == "__main__":
    main()
