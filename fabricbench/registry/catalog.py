"""The bundled workloads, as the files in agent/workloads/ and the walks declare them.

A run's registry has these, and its suite's own too.
"""

import pkgutil
from dataclasses import replace
from importlib import import_module

from fabricbench.agent import workloads
from fabricbench.model.declaring import cost
from fabricbench.model.reachability import WORKLOAD
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Metric, Workload, metrics_of
from fabricbench.walks.catalog import WALKS


def _discover() -> list[Workload]:
    """Return the declarations of every file, in the order in which they run on a build."""
    declared: list[Workload] = []
    for module in pkgutil.walk_packages(workloads.__path__, f"{workloads.__name__}."):
        if not module.ispkg:
            declared += import_module(module.name).WORKLOADS
    return sorted(declared, key=lambda workload: (workload.order, workload.name))


def _operations_by_area() -> dict[str, dict[str, type]]:
    areas: dict[str, dict[str, type]] = {}
    for workload in BUNDLED:
        if workload.area and workload.probe:
            areas.setdefault(workload.area, {})[workload.name] = workload.probe
    return areas


_REACHABILITY = Workload(
    WORKLOAD,
    (
        Metric(
            WORKLOAD, "attempt", is_exact=True, description="what gets through", group="Delivery"
        ),
    ),
    forms=("operation",),
    manner="reach",
    has_directions=False,
    is_special=True,
)

BUNDLED = [*_discover(), _REACHABILITY, *(walk.declare(name) for name, walk in WALKS.items())]

OPERATIONS = _operations_by_area()
"""The classes of the bundled operations, by area and then by name."""

WORKLOADS = {
    workload.name: workload
    for workload in BUNDLED
    if workload.has_probe and workload.manner != "operation"
}
"""The bundled workloads that have a probe and are no operations, by name."""

METRICS = metrics_of(WORKLOADS.values())

WORKLOAD_OF_METRIC = {metric.name: workload for workload in BUNDLED for metric in workload.metrics}

METRIC_CHOICES = tuple(
    name
    for name, workload in WORKLOADS.items()
    if "peak" in workload.forms and workload.can_be_chosen and not workload.is_special
)
"""The workloads that --metrics can choose in any run."""

GATE_WORKLOADS = tuple(name for name in METRIC_CHOICES if WORKLOADS[name].in_gate)
"""The workloads that --against judges with either source of traffic."""

SOAK_WORKLOADS = ("tcp", "udp", "latency", "connect")

AT_REST = next(workload for workload in BUNDLED if workload.is_at_rest)
"""The workload that watches a fabric without traffic. A soak files `DAEMON_MEMORY` under it."""

DAEMON_MEMORY = replace(
    cost("daemon_memory", "the daemons' memory", "MB", tolerance=0.05, base=20, group="Resources"),
    feels=Topic.OTHER_PROGRAMS,
)
"""A soak reads this by itself, so it belongs to no workload."""

KNOWN_METRICS = {
    metric.name: metric
    for workload in BUNDLED
    for metric in (*workload.metrics, *workload.omitted_metrics)
} | {DAEMON_MEMORY.name: DAEMON_MEMORY}
"""Every bundled metric that a limits file or stored results may name."""
