"""A stored run's figures, each once, with the way in which it is better."""

from collections.abc import Iterator

from fabricbench.model.results import SUBJECT, Measurement, Results
from fabricbench.model.workloads import Metric
from fabricbench.registry.catalog import METRICS


def figures_of(results: Results) -> Iterator[tuple[Measurement, Metric | None]]:
    """Yield each figure of the new side once, with its metric if that is known.

    Tests share samples, and the last test to store a figure has the most of them.
    """
    latest = {
        (measurement.topology, measurement.key): measurement
        for measurement in results.measurements
        if measurement.site == SUBJECT
    }
    for measurement in latest.values():
        yield measurement, _metric_of(measurement, results)


def _metric_of(measurement: Measurement, results: Results) -> Metric | None:
    """Return a measurement's metric.

    An old file does not say which way is better. A suite's own metric in such a file is unknown,
    unless it has a minimum or a maximum.
    """
    name, unit = measurement.metric, measurement.unit
    if measurement.higher_is_better is not None:
        higher_is_better = measurement.higher_is_better
        return Metric(name, unit, higher_is_better=higher_is_better, base=measurement.base)
    if name in METRICS:
        return METRICS[name]
    for check in results.checks:
        if (check.kind, check.metric) == ("floor", name):
            return Metric(name, unit, higher_is_better=not check.at_most)
    return None
