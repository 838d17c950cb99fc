"""Show how the time and memory of a replay grow from 40,000 flows to 400,000.

usage, as root on an idle machine: .venv/bin/python -m benchmarks.large_replay [ARGUMENT...]
The arguments are those of `fabricbench run`.
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.machine import used_mib, wait_for_kernel
from fabricbench.host.temporary import temporary_folder
from selftests.hypervisor import files, flows, other_tenants, save


def replay(folder: Path, count: int, arguments: list[str]) -> tuple[float, float]:
    """Replay so many flows. Return the command's seconds, and the most MiB that it used."""
    rules = flows("br-int", more=other_tenants(count))  # type: ignore[no-untyped-call]
    dumps = save(folder / "dumps", files() | {"br-int.flows": rules})  # type: ignore[no-untyped-call]
    del rules
    wait_for_kernel()
    command = [sys.executable, "-m", "fabricbench", "run", f"--replay={dumps}", *arguments]
    before = used_mib()
    most = 0.0
    start = time.monotonic()
    with subprocess.Popen([*command, f"--results={folder / str(count)}"], stdout=sys.stderr) as run:
        while run.poll() is None:
            most = max(most, used_mib() - before)
            with suppress(subprocess.TimeoutExpired):
                run.wait(0.1)
    if run.returncode:
        sys.exit(f"the replay of {count:,} flows failed")
    return time.monotonic() - start, most


if __name__ == "__main__":
    with temporary_folder() as scratch:
        small = replay(scratch, 40_000, sys.argv[1:])
        large = replay(scratch, 400_000, sys.argv[1:])
    for unit, few, many in zip(("s", "MiB"), small, large, strict=True):
        print(f"{few:,.0f} {unit} and {many:,.0f} {unit}: {many / few:.1f} times")
