"""Changes to the OpenFlow tables, and the revalidation that follows them."""

from collections.abc import Iterator
from ipaddress import IPv4Address

from fabricbench.agent.operations.frames import CLIENTS, frame
from fabricbench.agent.operations.on_switch import (
    COOKIE,
    COOKIE_VALUE,
    OUT,
    OrderedOperation,
    SwitchOperation,
)
from fabricbench.model.changes import ANY_CHANGE
from fabricbench.model.operation_figures import Count

_ABSENT = IPv4Address("172.16.0.0")  # no packet comes from here
_DENIED = 60_000  # the first of the clients that start out denied

# These operations send no packet and meet no cached flow, so their work never leaves the daemon.
_ANY_BUT_THE_KERNEL = ANY_CHANGE - {"kernel"}


def _rules(count: int, table: int, masks: int = 16) -> Iterator[str]:
    """Yield rules that match no packet, and that have so many different masks among them."""
    for number in range(count):
        mask = 0xFFFF0000 | number % masks
        match = f"ip,reg5={mask}/{mask},nw_src={_ABSENT + number}"
        yield f"table={table},priority=9,{match},actions=drop"


class FlowInstall(OrderedOperation):
    """Each rule is a message of its own, which is answered before the next is sent."""

    description = "adding OpenFlow rules one by one"
    affected_by = _ANY_BUT_THE_KERNEL
    turns = 4

    def prepare(self) -> None:
        self._rules_a_turn = self.sized(100)
        rules = _rules(self.turns * self._rules_a_turn, self.table + 1)
        lines = [f"{COOKIE},{rule}" for rule in rules]
        self._files = [
            self.file_of(lines[turn :: self.turns], str(turn)) for turn in range(self.turns)
        ]

    def run(self, turn: int) -> None:
        self.ofctl("add-flows", self._files[turn])

    def check(self, turn: int) -> None:
        self.expect_rules(self.table + 1, (turn + 1) * self._rules_a_turn)


class FlowBundle(OrderedOperation):
    """One bundle adds 20,000 rules that have 5,000 different masks."""

    description = "adding many OpenFlow rules in one bundle"
    affected_by = _ANY_BUT_THE_KERNEL

    def prepare(self) -> None:
        self._count = self.sized(20_000)
        rules = _rules(self._count, self.table + 1, masks=self.sized(5000))
        self._bundle = self.file_of(f"{COOKIE},{rule}" for rule in rules)

    def run(self, turn: int) -> None:
        self.ofctl("--bundle add-flows", self._bundle)

    def check(self, turn: int) -> None:
        self.expect_rules(self.table + 1, self._count)


class _OnTables(OrderedOperation):
    """Each turn has a table of its own to work on, which is filled beforehand."""

    affected_by = _ANY_BUT_THE_KERNEL
    turns = 4

    def prepare(self) -> None:
        self._rules_a_table = self.sized(2500)
        tables = range(self.table + 1, self.table + 1 + self.turns)
        self.install(rule for table in tables for rule in _rules(self._rules_a_table, table))


class FlowModify(_OnTables):
    """One command gives every rule of a table a new action."""

    description = "changing many OpenFlow rules"

    def run(self, turn: int) -> None:
        self.ofctl("mod-flows", f"table={self.table + 1 + turn},actions=output:{OUT}")

    def check(self, turn: int) -> None:
        changed = self.openflow.count_rules(self.table + 1 + turn, COOKIE_VALUE, output=OUT)
        self.expect("rules with the new action", changed, self._rules_a_table)


class FlowDelete(_OnTables):
    """One command empties a table."""

    description = "deleting many OpenFlow rules"

    def run(self, turn: int) -> None:
        self.ofctl("del-flows", f"table={self.table + 1 + turn}")

    def check(self, turn: int) -> None:
        self.expect_rules(self.table + 1 + turn, 0)


class FlowDump(SwitchOperation):
    """ovs-ofctl lists all rules that the bridge has."""

    description = "listing the OpenFlow rules"
    affected_by = _ANY_BUT_THE_KERNEL
    turns = 2

    def prepare(self) -> None:
        self._rules = self.lasting_rules()
        self._listing = ""

    def run(self, turn: int) -> None:
        self._listing = self.ofctl("dump-flows")

    def check(self, turn: int) -> None:
        self.expect_at_least("rules listed", self._listing.count("actions="), self._rules)
        self._listing = ""  # or it would pass for the next turn's


class _WithCachedFlows(OrderedOperation):
    """Each client has a rule of its own, and so a flow in the datapath."""

    turns = 4

    def prepare(self) -> None:
        self._clients = self.sized(2000)
        self.install(self._rule(number, f"output:{OUT}") for number in range(self._clients))
        self.settle()
        self.deliver(list(map(frame, range(self._clients))))

    def _rule(self, client: int, actions: str) -> str:
        return f"table={self.table},priority=5,ip,nw_src={CLIENTS + client},actions={actions}"


class FlowEffect(_WithCachedFlows):
    """A rule that dropped a client now admits it. The turn lasts until its packet gets through."""

    description = "waiting for a changed rule to take effect"

    def prepare(self) -> None:
        super().prepare()
        self.install(self._rule(_DENIED + turn, "drop") for turn in range(self.turns))
        self.settle()
        self.offer([frame(_DENIED + turn) for turn in range(self.turns)])

    def run(self, turn: int) -> None:
        self.add_flows([self._rule(_DENIED + turn, f"output:{OUT}")])
        self.wait_for_delivery(frame(_DENIED + turn))

    def check(self, turn: int) -> None:
        admitting = self.openflow.count_rules(self.table, COOKIE_VALUE, output=OUT)
        self.expect("rules that let a client through", admitting, self._clients + turn + 1)


class Revalidation(_WithCachedFlows):
    """All cached flows are checked against a new rule, and one of them must change."""

    description = "revalidating the datapath's flows"

    def run(self, turn: int) -> None:
        self.add_flows([self._rule(turn, "drop")])
        self.settle()

    def check(self, turn: int) -> None:
        admitting = self.openflow.count_rules(self.table, COOKIE_VALUE, output=OUT)
        self.expect("rules that let a client through", admitting, self._clients - turn - 1)
        self.expect_soon(
            lambda: not self.offer([frame(turn)]), "a cached flow outlasts the rule that allowed it"
        )


class UnrelatedSetting(_WithCachedFlows):
    """The bridge's description changes. No cached flow need be translated again for that."""

    description = "changing a setting that no flow depends on"
    counted = (Count("translations", "flows", 100, "the number of flows translated after"),)

    def run(self, turn: int) -> None:
        # Revalidators report their translations only once a second, so count their rounds instead.
        rounds_before = self.coverage("rev_reconfigure")
        flows = self.switch.datapath_count("flows")
        self.vsctl("set", "bridge", self.bridge, f"other_config:dp-desc=turn{turn}")
        self.settle()
        rounds = self.coverage("rev_reconfigure") - rounds_before
        self.counts["translations"] = self.counts.get("translations", 0) + rounds * flows

    def check(self, turn: int) -> None:
        self.expect("the bridge's description", self.openflow.description(), f"turn{turn}")


# This area comes late, since the heap that flow_bundle frees would hide a later growth of memory.
WORKLOADS = [
    FlowBundle.declare("flow_bundle", area="flows", order=5010),
    FlowInstall.declare("flow_install", area="flows", order=5020),
    FlowModify.declare("flow_modify", area="flows", order=5030),
    FlowDelete.declare("flow_delete", area="flows", order=5040),
    FlowDump.declare("flow_dump", area="flows", order=5050),
    FlowEffect.declare("flow_effect", area="flows", order=5060),
    Revalidation.declare("revalidation", area="flows", order=5070),
    UnrelatedSetting.declare("unrelated_setting", area="flows", order=5080),
]
