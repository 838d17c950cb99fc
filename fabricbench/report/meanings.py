"""What a metric measures, for a reader who has not seen the manual. Its declaration says so."""

from typing import get_args

from fabricbench.model.results import Check, Results
from fabricbench.model.workloads import Group
from fabricbench.registry.catalog import KNOWN_METRICS

GROUPS: tuple[Group, ...] = get_args(Group)


def meaning(metric: str, results: Results) -> str:
    """Return a metric's description, if it has one. An older run has only the bundled ones'."""
    if metric in results.metrics:
        return results.metrics[metric].description
    return KNOWN_METRICS[metric].description if metric in KNOWN_METRICS else ""


def explained(traffic: str, metric: str, results: Results) -> str:
    """Put a metric's description before the name of its traffic: `bulk TCP (tcp, reverse)`."""
    description = meaning(metric, results)
    return f"{description} ({traffic})" if description else traffic


def group(check: Check, results: Results) -> Group:
    """Return the heading under which a check is listed."""
    if check.metric in results.metrics:
        return results.metrics[check.metric].group
    if check.metric in KNOWN_METRICS:
        return KNOWN_METRICS[check.metric].group
    return "Operations" if check.form == "operation" else "Your own"
