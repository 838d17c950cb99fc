"""Show whether the default floors fail once tbf holds every fabric to a quarter of its speed.

usage, as root: .venv/bin/python -m benchmarks.quartered [SHARE]
"""

import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from fabricbench.cli.child_run import run_suite
from fabricbench.model.results import Results

_FLOORS = ["-k", "floor and (ovs_chain or namespace_link or docker_network)", "--metrics=tcp"]


def shaper(healthy: Results, share: float) -> str:
    """Return a tune script that caps each fabric at that share of its healthy rate."""
    rates_by_fabric = defaultdict(list)
    for check in healthy.checks:
        rates_by_fabric[check.fabric].append(check.value)
    cases = (
        f"{fabric}) mbit={1000 * share * statistics.fmean(rates):.0f};;"
        for fabric, rates in rates_by_fabric.items()
    )
    return f"""#!/bin/sh
[ -n "$FABRICBENCH_INTERFACE" ] || exit 0
case $FABRICBENCH_FABRIC in {" ".join(cases)} esac
tc qdisc add dev "$FABRICBENCH_INTERFACE" root tbf rate "$mbit"mbit burst 1m latency 20ms
"""


def main() -> None:
    share = float(sys.argv[1]) if sys.argv[1:] else 0.25
    with tempfile.TemporaryDirectory() as folder:
        healthy = run_suite(_FLOORS, Path(folder, "healthy")).results
        script = Path(folder, "shaper.sh")
        script.write_text(shaper(healthy, share))
        script.chmod(0o755)
        capped = run_suite([*_FLOORS, f"--tune={script}"], Path(folder, "capped")).results
    before = {check.test: check.value for check in healthy.checks}
    for check in capped.checks:
        left = check.value / before[check.test]
        print(f"{check.fabric}, {check.direction}: {left:.2f} left, {check.verdict}")
    for name, results in (("healthy", healthy), ("capped", capped)):
        print(name, dict(Counter(test.outcome for test in results.tests)))


if __name__ == "__main__":
    main()
