"""Show how far each limit is from the worst figure that healthy runs gave.

usage: .venv/bin/python -m benchmarks.clearance RESULTS...

It exits 1 if a limit that depends on the machine is less than 25% clear.
"""

import sys
from pathlib import Path

from tabulate import tabulate

from fabricbench.model.results import Check
from fabricbench.model.results_reader import load_results

_LEAST_CLEARANCE = 0.25
_SAME_ON_ANY_MACHINE = (".instructions.", ".delivered_share")


def clearance(check: Check) -> float:
    """Return the share of its speed that the fabric could lose before it meets its limit."""
    if check.at_most:
        return 1 - check.value / check.limit
    return 1 - check.limit / check.value


def main() -> int:
    closest: dict[tuple[str, str], Check] = {}
    for path in sys.argv[1:]:
        for check in load_results(Path(path)).checks:
            if check.source and check.value and not check.is_change:
                key = check.source.key, check.metric
                closest[key] = min(check, closest.get(key, check), key=clearance)
    rows = []
    too_close = 0
    for (limit, metric), check in sorted(closest.items(), key=lambda item: clearance(item[1])):
        is_exempt = any(part in limit for part in _SAME_ON_ANY_MACHINE)
        if clearance(check) < _LEAST_CLEARANCE and not is_exempt:
            too_close += 1
        figures = f"{check.value:.3g}", f"{check.limit:.3g}", f"{clearance(check):.0%}"
        rows.append((limit, metric, check.subject, *figures))
    print(tabulate(rows, ["Limit", "Metric", "Closest on", "Measured", "Must be", "Clear by"]))
    print(f"{too_close} of {len(rows)} limits are less than {_LEAST_CLEARANCE:.0%} clear.")
    return int(too_close > 0)


if __name__ == "__main__":
    sys.exit(main())
