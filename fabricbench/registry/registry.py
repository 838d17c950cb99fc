"""The table that `pytest_fabricbench_register` fills."""

import re
from copy import copy
from dataclasses import dataclass, replace

from fabricbench.agent.driver import Driver
from fabricbench.agent.operations.base import Operation
from fabricbench.agent.probes.base import Probe
from fabricbench.errors import BadDeclaration, BadInput, FabricError
from fabricbench.model.recipe import Preparer, Recipe
from fabricbench.model.workloads import Form, Metric, TrafficSource, Workload, metrics_of
from fabricbench.topology import Link, Node, Topology

# A metric's name is typed after --metrics, and is a key of [tolerance].
_METRIC_NAME = re.compile(
    r"(?!(all|default|baseline|provisional|ipv6|aged|soaked|decay"
    r"|operation_(time|cpu|memory|gap|count))$)[a-z][a-z0-9_]*"
)
# The end of the name, the unit on each clock, the base, and the kind.
_OF_EVERY_OPERATION = (
    ("", "ms", "Minstr", 20, "time"),
    ("_cpu", "ms of CPU", "Minstr", 10, "cpu"),
    ("_memory", "MB", "MB", 20, "memory"),
    ("_gap", "ms", "Minstr", 20, "gap"),
)


@dataclass(frozen=True)
class _Entry:
    driver: type[Driver]
    kinds: tuple[type[Node | Link], ...]
    preparer: type[Preparer] | None


class Registry:
    def __init__(self) -> None:
        self.workloads: dict[str, Workload] = {}
        self.metrics: dict[str, Metric] = {}
        self._probes: dict[str, type[Probe]] = {}
        self._drivers: list[_Entry] = []

    def add_driver(
        self,
        driver: type[Driver],
        *kinds: type[Node | Link],
        preparer: type[Preparer] | None = None,
    ) -> None:
        """It works in each fabric that has one of `kinds`, or with none given, in every fabric.

        Within a step, drivers work in the order in which they were added.
        """
        _require_subclass(driver, Driver)
        for kind in kinds:
            _require_subclass(kind, Node, Link)
        self._drivers.append(_Entry(driver, kinds, preparer))

    def add_metric(self, metric: Metric, probe: type[Probe]) -> None:
        """A workload that has this one metric, and its name."""
        self.add_workload(Workload(metric.name, (metric,)), probe)

    def add_operation(
        self,
        name: str,
        operation: type[Operation],
        is_special: bool = False,
        is_optional: bool = True,
    ) -> None:
        """Its metrics are `name`, its time, and that with `_cpu`, `_memory`, `_gap` or a count."""
        _require_subclass(operation, Operation)
        figures = [
            *_OF_EVERY_OPERATION,
            *((f"_{k}", unit, unit, base, "count") for k, unit, base in operation.counted),
        ]
        metrics = tuple(
            Metric(name + end, unit, counted, False, base, kind=f"operation_{kind}")
            for end, unit, counted, base, kind in figures
        )
        workload = Workload(
            name, metrics, ("operation",), manner="operation", has_directions=False, is_gross=True
        )
        self.add_workload(
            replace(
                workload,
                is_special=is_special,
                is_optional=is_optional,
                turns=operation.turns,
                affected_by=operation.affected_by,
            ),
            operation,
        )

    def add_workload(self, workload: Workload, probe: type[Probe] | None = None) -> None:
        """One that has no peak, and whose flows the generator sends, needs no probe."""
        if probe or "peak" in workload.forms or not workload.traffic:
            _require_subclass(probe, Probe)
        for name in (workload.name, *(metric.name for metric in workload.metrics)):
            if not _METRIC_NAME.fullmatch(name):
                raise BadInput(f"{name!r} cannot name a metric: write one such as ping_p99")
            if name in self.workloads or name in self.metrics:
                raise BadInput(f"there is a metric called {name!r} already")
        self.workloads[workload.name] = workload
        self._probes |= {workload.name: probe} if probe else {}
        self.metrics |= metrics_of([workload])

    def sent_by(self, source: TrafficSource) -> "Registry":
        """With the workloads as that source of traffic has them."""
        sent = (each.sent_by(source) for each in self.workloads.values())
        narrowed = copy(self)
        narrowed.workloads = {each.name: each for each in sent if each}
        narrowed.metrics = metrics_of(narrowed.workloads.values())
        return narrowed

    def for_existing_networks(self) -> "Registry":
        """Only the generator runs there, so nothing has a peak."""
        narrowed = copy(self)
        narrowed.workloads = {
            name: replace(each, forms=_forms_without_a_sandbox(each))
            for name, each in self.workloads.items()
            if each.traffic
        }
        return narrowed

    def workload_of(self, metric: str) -> Workload:
        if metric not in self.metrics:
            known = ", ".join(self.metrics)
            raise BadDeclaration(f"there is no metric {metric!r}; the metrics are {known}")
        return next(w for w in self.workloads.values() if self.metrics[metric] in w.metrics)

    def recipe_for(self, topology: Topology) -> Recipe:
        present = dict.fromkeys(type(part) for part in (*topology.nodes, *topology.links))
        for kind in present:
            # Left out, or built as its base class, it might not be missed.
            if not any(kind in each.kinds for each in self._drivers):
                raise FabricError(
                    f"{topology.name}: no driver builds a {kind.__name__}. Add one in the hook "
                    "pytest_fabricbench_register of your conftest.py."
                )
        needed = [
            each
            for each in self._drivers
            if not each.kinds or any(issubclass(kind, each.kinds) for kind in present)
        ]
        preparers = dict.fromkeys(each.preparer for each in needed if each.preparer)
        drivers = dict.fromkeys(each.driver for each in needed)
        return Recipe(tuple(preparers), tuple(drivers), self.workloads, self._probes)


def _forms_without_a_sandbox(workload: Workload) -> tuple[Form, ...]:
    """A quiet bulk flow's small window would never fill a real link."""
    is_bulk = workload.traffic and workload.traffic.kind == "bulk"
    return ("unconstrained",) if is_bulk else (workload.paired_forms[0],)


def _require_subclass(given: object, *bases: type) -> None:
    if not (isinstance(given, type) and issubclass(given, bases)):
        wanted = " or ".join(base.__name__ for base in bases)
        raise BadInput(f"pytest_fabricbench_register: {given!r} is not a subclass of {wanted}")
