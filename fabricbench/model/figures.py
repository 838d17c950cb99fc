"""A stored run's figures, each once, with the way in which it is better."""

from collections.abc import Iterator

from fabricbench.model.bundled_workloads import METRICS
from fabricbench.model.results import SUBJECT, Measurement, Results
from fabricbench.model.workloads import Metric


def figures_of(results: Results) -> Iterator[tuple[Measurement, Metric | None]]:
    """The subject's. Tests share samples, and the last to store them has the most."""
    own = {
        (
            k.machine,
            k.topology,
            k.metric,
            k.form,
            k.direction,
            k.streams,
            k.ip,
            k.stage,
            k.offered,
        ): k
        for k in results.measurements
        if k.site == SUBJECT
    }
    return ((each, _metric_of(each, results)) for each in own.values())


def _metric_of(own: Measurement, results: Results) -> Metric | None:
    """None for a suite's own metric in an old file, if no floor shows which way is better."""
    if own.higher_is_better is not None:
        return Metric(own.metric, own.unit, higher_is_better=own.higher_is_better, base=own.base)
    floors = (k for k in results.checks if (k.kind, k.metric) == ("floor", own.metric))
    by_floor = (Metric(own.metric, own.unit, higher_is_better=not k.at_most) for k in floors)
    return METRICS.get(own.metric) or next(by_floor, None)
