"""The walks, and their declarations as workloads."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pkgutil import resolve_name
from random import Random
from typing import Any

from fabricbench.model.captured import Host
from fabricbench.model.changes import ChangeKind
from fabricbench.model.findings import LeftOut
from fabricbench.model.operation_figures import USUAL_FIGURES
from fabricbench.model.scripts import Script
from fabricbench.model.workloads import Metric, Workload
from fabricbench.walks.counters import with_counters
from fabricbench.walks.declared import Declarations
from fabricbench.walks.switch.packets import KNOWN_FIELDS


@dataclass(frozen=True)
class Walk:
    """A walk makes scripts for one area of the daemons.

    Its modules are only named here, and imported when it runs, since few runs walk.
    """

    module: str
    """The module of this package whose function `scripts` makes them."""
    description: str
    seconds: float
    """How long it takes on a usual machine."""
    names_walked: Callable[[Any], Collection[str]] = lambda declared: ()
    """The names that it takes from a side's declarations."""
    known_names: Collection[str] | None = None
    """The names for which it has work, unless it can make work for any."""
    asks: str = "declared:Declared"
    """The module and the class of what it asks the daemons, before it makes its scripts."""
    needs_a_host: bool = False
    """Its scripts are made from the host of --replay, and not from the daemons' declarations."""
    replaces: Mapping[str, str] = field(default_factory=dict)
    """The operations of earlier releases whose work it does, each with its description. Stored
    results and limits files have their names, and --metrics takes those for this walk's."""

    @property
    def product(self) -> ChangeKind:
        return "ovn" if self.module.startswith("ovn.") else "ovs"

    @property
    def declarations(self) -> type[Declarations]:
        found: type[Declarations] = resolve_name(f"{__package__}.{self.asks}")
        return found

    def scripts(self, source: Declarations | Host, random: Random) -> Iterator[Script]:
        module = import_module(f".{self.module}", __package__)
        return map(with_counters, module.scripts(source, random))

    def left_out(self, of_new: Declarations, of_old: Declarations) -> Iterator[LeftOut]:
        """Yield what a side declares, and the walk cannot run on both."""
        new, old = set(self.names_walked(of_new)), set(self.names_walked(of_old))
        yield from (LeftOut(name, "only_new") for name in sorted(new - old))
        yield from (LeftOut(name, "only_old") for name in sorted(old - new))
        if self.known_names is not None:
            unknown = (new & old).difference(self.known_names)
            yield from (LeftOut(name, "unknown") for name in sorted(unknown))

    def declare(self, name: str) -> Workload:
        """Return the workload by which a schedule and --metrics know this walk."""
        metric = Metric(
            name, "finding", is_exact=True, description=self.description, group="Operations"
        )
        replaced = (
            figure.metric_of(operation, work)
            for operation, work in self.replaces.items()
            for figure in USUAL_FIGURES.values()
        )
        return Workload(
            name,
            (metric,),
            omitted_metrics=tuple(replaced),
            forms=("operation",),
            affected_by=frozenset([self.product]),
            manner="walk",
            has_directions=False,
            is_special=True,
        )


_OF_OVN = "ovn.declared:OvnDeclared"

WALKS = {
    "pipelines": Walk(
        "switch.pipelines",
        "rules with every field, action, group and tunnel",
        seconds=9,
        names_walked=lambda declared: declared.fields,
        known_names=KNOWN_FIELDS,
    ),
    "settings": Walk(
        "switch.settings",
        "every setting of the switch, on and off",
        seconds=9,
        names_walked=lambda declared: [".".join(column) for column in declared.columns],
    ),
    "commands": Walk(
        "switch.commands",
        "every command of ovs-appctl",
        seconds=2,
        names_walked=lambda declared: declared.switch_commands,
    ),
    "openflow": Walk("switch.openflow", "the OpenFlow messages, beside a controller", seconds=5),
    "tables": Walk("switch.tables", "the switch's tables, filled and emptied", seconds=12),
    "connections": Walk(
        "switch.connections", "conversations through the connection tracker", seconds=2
    ),
    "devices": Walk(
        "switch.devices", "Linux devices, their QoS and the kernel's routes", seconds=2
    ),
    "kernel_datapath": Walk(
        "switch.kernel_datapath",
        "pipelines, connections and commands on the kernel datapath",
        seconds=10,
    ),
    "databases": Walk(
        "database.deployments",
        "OVSDB alone, clustered, relayed and backed up",
        seconds=7,
        names_walked=lambda declared: declared.server_commands,
    ),
    "database_sizes": Walk(
        "database.sizes",
        "each part of a database that can grow, made large",
        seconds=9,
        replaces={
            "ovsdb_sets": "changing a large set in OVSDB",
            "ovsdb_references": "changing many references in OVSDB",
            "ovsdb_small_changes": "making small changes to a large OVSDB row",
            "ovsdb_queries": "finding a row in OVSDB",
            "ovsdb_counts": "counting rows in OVSDB",
            "ovsdb_fetches": "serving all of OVSDB to new clients",
            "ovsdb_monitors": "updating many OVSDB clients",
            "ovsdb_relay": "updating an OVSDB relay",
            "ovsdb_compaction": "compacting OVSDB",
            "ovsdb_start": "starting OVSDB",
        },
    ),
    "mistakes": Walk("mistakes", "commands, settings and transactions with mistakes", seconds=7),
    "malformed": Walk(
        "switch.malformed",
        "OpenFlow messages with a wrong byte",
        seconds=2,
        asks="switch.malformed:Encodings",
    ),
    "own_pipelines": Walk(
        "switch.own_rules", "a packet for each rule of your host", seconds=3, needs_a_host=True
    ),
    "ovn_changes": Walk(
        "ovn.incremental",
        "each change to each northbound table, by itself",
        seconds=70,
        names_walked=lambda declared: [".".join(column) for column in declared.columns],
        asks=_OF_OVN,
    ),
    "ovn_traffic": Walk(
        "ovn.traffic",
        "packets through OVN, and every command of its daemons",
        seconds=3,
        names_walked=lambda declared: [*declared.northd_commands, *declared.controller_commands],
        asks=_OF_OVN,
    ),
    "ovn_upsets": Walk(
        "ovn.upsets",
        "changes that pile up, wrong values, and rows that others delete",
        seconds=15,
        asks=_OF_OVN,
    ),
    "ovn_sizes": Walk(
        "ovn.sizes",
        "changes beside many rows, again and again",
        seconds=9,
        asks=_OF_OVN,
    ),
}
