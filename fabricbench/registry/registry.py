"""The table of drivers and workloads that `pytest_fabricbench_register` fills."""

import re
from copy import copy
from dataclasses import dataclass, replace

from fabricbench.agent.driver import Driver
from fabricbench.agent.operations.base import Operation
from fabricbench.agent.probes.base import Probe
from fabricbench.errors import BadDeclaration, BadInput, FabricError
from fabricbench.model.changes import CHANGE_KINDS
from fabricbench.model.recipe import Preparer, Recipe
from fabricbench.model.workloads import Form, Metric, TrafficSource, Workload, metrics_of
from fabricbench.topology import Link, Node, Topology

_METRIC_NAME = re.compile(r"[a-z][a-z0-9_]*")
# A metric's name is also a value of --metrics and a key of [tolerance], where these are taken.
_RESERVED_NAMES = {
    *("all", "default", "baseline", "provisional", "ipv6", "aged", "soaked", "decay"),
    *("operation_time", "operation_cpu", "operation_memory", "operation_gap", "operation_count"),
}


@dataclass(frozen=True)
class _DriverEntry:
    """A driver, and the kinds of node and link for which it is needed."""

    driver: type[Driver]
    kinds: tuple[type[Node | Link], ...]
    preparer: type[Preparer] | None


class Registry:
    """All that a run can build and measure: first the bundled parts, and then its suite's."""

    def __init__(self) -> None:
        self.workloads: dict[str, Workload] = {}
        """The workloads by name, in the order in which they run on a build."""
        self.declared: dict[str, Workload] = {}
        """Every workload that was added, also in a copy that can send only some of them."""
        self.metrics: dict[str, Metric] = {}
        self.omitted: dict[str, Workload] = {}
        """The operations by the names of the usual figures that they do not give."""
        self._drivers: list[_DriverEntry] = []

    def add_driver(
        self,
        driver: type[Driver],
        *kinds: type[Node | Link],
        preparer: type[Preparer] | None = None,
    ) -> None:
        """Add a driver for each fabric that has one of `kinds`, or with none, for every fabric.

        Within a step, drivers work in the order in which they were added.
        """
        _require_subclass(driver, Driver)
        for kind in kinds:
            _require_subclass(kind, Node, Link)
        self._drivers.append(_DriverEntry(driver, kinds, preparer))

    def add_metric(self, metric: Metric, probe: type[Probe]) -> None:
        """Add a workload that has this one metric, and is named after it."""
        self.add_workload(Workload(metric.name, (metric,)), probe)

    def add_operation(self, name: str, operation: type[Operation]) -> None:
        """Add an operation that joins every comparison, unless the old side cannot do it."""
        _require_subclass(operation, Operation)
        self.add_workload(operation.declare(name, is_optional=True))

    def add_workload(self, workload: Workload, probe: type[Probe] | None = None) -> None:
        """Add a workload. Its probe may be given here, or in its declaration. A walk has none."""
        if workload.has_probe:
            workload = _with_probe(workload, probe or workload.probe)
        for name in (workload.name, *(metric.name for metric in workload.metrics)):
            if not _METRIC_NAME.fullmatch(name) or name in _RESERVED_NAMES:
                raise BadInput(f"{name!r} cannot name a metric: write one such as ping_p99")
            if name in self.workloads or name in self.metrics:
                raise BadInput(f"there is a metric called {name!r} already")
        _require_sound_declaration(workload)
        self.workloads[workload.name] = workload
        self.declared[workload.name] = workload
        self.omitted |= {metric.name: workload for metric in workload.omitted_metrics}
        self.metrics |= metrics_of([workload])

    def sent_by(self, source: TrafficSource) -> "Registry":
        """Return a copy that has the workloads as that source of traffic runs them."""
        narrowed = copy(self)
        narrowed.workloads = {}
        for name, workload in self.workloads.items():
            sent = workload.sent_by(source)
            if sent:
                narrowed.workloads[name] = sent
        narrowed.metrics = metrics_of(narrowed.workloads.values())
        return narrowed

    def for_existing_networks(self) -> "Registry":
        """Return a copy with only what the generator sends, since no other tool runs there."""
        narrowed = copy(self)
        narrowed.workloads = {
            name: replace(workload, forms=(_form_on_existing_network(workload),))
            for name, workload in self.workloads.items()
            if workload.traffic
        }
        return narrowed

    def workload_of(self, metric: str) -> Workload:
        """Return the workload that gives the metric of that name."""
        for workload in self.workloads.values():
            if workload.has_metric(metric):
                return workload
        if metric in self.omitted:
            operation = self.omitted[metric]
            its_metrics = ", ".join(metrics_of([operation]))
            raise BadDeclaration(f"{operation.name} does not give {metric}, but only {its_metrics}")
        known = ", ".join(self.metrics)
        raise BadDeclaration(f"there is no metric {metric!r}; the metrics are {known}")

    def recipe_for(self, topology: Topology) -> Recipe:
        """Choose the drivers that build that topology."""
        kinds_present = dict.fromkeys(type(part) for part in (*topology.nodes, *topology.links))
        for kind in kinds_present:
            # If such a part were left out, or built as its base class, nobody might notice.
            if not any(kind in entry.kinds for entry in self._drivers):
                raise FabricError(
                    f"{topology.name}: no driver builds a {kind.__name__}. Add one in the hook "
                    "pytest_fabricbench_register of your conftest.py."
                )
        needed = [
            entry
            for entry in self._drivers
            if not entry.kinds or any(issubclass(kind, entry.kinds) for kind in kinds_present)
        ]
        preparers = dict.fromkeys(entry.preparer for entry in needed if entry.preparer)
        drivers = dict.fromkeys(entry.driver for entry in needed)
        return Recipe(tuple(preparers), tuple(drivers), self.workloads)


def _with_probe(workload: Workload, probe: type | None) -> Workload:
    """Return the workload with that probe, and with a single-core form if it can take turns."""
    _require_subclass(probe, Probe)
    assert probe and issubclass(probe, Probe)
    if probe.peak is not Probe.peak:
        return replace(workload, probe=probe)
    if probe.run in (Probe.run, Operation.run) or probe.read is Probe.read:
        wanted = "run" if issubclass(probe, Operation) else "run and read, or else peak"
        raise BadInput(f"pytest_fabricbench_register: {probe.__name__} must define {wanted}")
    if workload.forms == ("peak",):
        return replace(workload, probe=probe, forms=("peak", "quiet"))
    return replace(workload, probe=probe)


def _require_sound_declaration(workload: Workload) -> None:
    """Refuse mistakes that would keep a workload from ever failing."""
    if not workload.affected_by or not set(workload.affected_by) <= set(CHANGE_KINDS):
        raise BadInput(
            f"{workload.name}: affected_by must be a set of some of {', '.join(CHANGE_KINDS)}"
        )
    if not workload.can_be_chosen and workload.manner == "operation":
        raise BadInput(f"{workload.name}: an operation's figures must include its time")
    for metric in workload.metrics:
        for tolerance in (metric.tolerance, metric.unconstrained_tolerance):
            if tolerance is not None and not 0 <= tolerance < 1:
                raise BadInput(
                    f"{metric.name}: a tolerance must be a fraction, such as 0.05 for 5%, "
                    f"not {tolerance}"
                )


def _form_on_existing_network(workload: Workload) -> Form:
    if workload.traffic and workload.traffic.kind == "bulk":
        return "unconstrained"  # a single-core flow's small window would never fill a real link
    return workload.paired_forms[0]


def _require_subclass(value: object, *bases: type) -> None:
    if not (isinstance(value, type) and issubclass(value, bases)):
        wanted = " or ".join(base.__name__ for base in bases)
        raise BadInput(f"pytest_fabricbench_register: {value!r} is not a subclass of {wanted}")
