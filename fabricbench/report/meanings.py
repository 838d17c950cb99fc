"""What a metric measures, for a reader who has not seen the manual. Its declaration says so."""

from typing import get_args

from fabricbench.model.bundled_workloads import KNOWN_METRICS
from fabricbench.model.results import Check
from fabricbench.model.workloads import Group

GROUPS: tuple[Group, ...] = get_args(Group)


def meaning(metric: str) -> str:
    """Return the description of a bundled metric, or nothing for a suite's own."""
    if metric in KNOWN_METRICS:
        return KNOWN_METRICS[metric].description
    return ""


def group(check: Check) -> Group:
    """Return the heading under which that check is listed."""
    if check.metric in KNOWN_METRICS:
        return KNOWN_METRICS[check.metric].group
    return "Operations" if check.form == "operation" else "Your own"
