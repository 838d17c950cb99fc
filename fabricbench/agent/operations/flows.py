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

_ABSENT = IPv4Address("172.16.0.0")
_DENIED = 60_000  # the first of the clients that start out denied


def _rules(count: int, table: int, masks: int = 16) -> Iterator[str]:
    for n in range(count):
        mask = 0xFFFF0000 | n % masks
        yield f"table={table},priority=9,ip,reg5={mask}/{mask},nw_src={_ABSENT + n},actions=drop"


class FlowInstall(OrderedOperation):
    """One message for each, and an answer before the next."""

    turns = 4

    def prepare(self) -> None:
        self._a_turn = self.sized(100)
        rules = [f"{COOKIE},{each}" for each in _rules(self.turns * self._a_turn, self.table + 1)]
        self._parts = [self.file_of(rules[n :: self.turns], str(n)) for n in range(self.turns)]

    def run(self, turn: int) -> None:
        self.ofctl("add-flows", self._parts[turn])

    def check(self, turn: int) -> None:
        self.expect_rules(self.table + 1, (turn + 1) * self._a_turn)


class FlowBundle(OrderedOperation):
    def prepare(self) -> None:
        self._count = self.sized(20_000)
        rules = _rules(self._count, self.table + 1, masks=self.sized(5000))
        self._bundle = self.file_of(f"{COOKIE},{each}" for each in rules)

    def run(self, turn: int) -> None:
        self.ofctl("--bundle add-flows", self._bundle)

    def check(self, turn: int) -> None:
        self.expect_rules(self.table + 1, self._count)


class _OnTables(OrderedOperation):
    turns = 4

    def prepare(self) -> None:
        self._a_table = self.sized(2500)
        tables = range(self.table + 1, self.table + 1 + self.turns)
        self.install(rule for table in tables for rule in _rules(self._a_table, table))


class FlowModify(_OnTables):
    def run(self, turn: int) -> None:
        self.ofctl("mod-flows", f"table={self.table + 1 + turn},actions=output:{OUT}")

    def check(self, turn: int) -> None:
        found = self.openflow.count_rules(self.table + 1 + turn, COOKIE_VALUE, output=OUT)
        self.expect("rules with the new action", found, self._a_table)


class FlowDelete(_OnTables):
    def run(self, turn: int) -> None:
        self.ofctl("del-flows", f"table={self.table + 1 + turn}")

    def check(self, turn: int) -> None:
        self.expect_rules(self.table + 1 + turn, 0)


class FlowDump(SwitchOperation):
    """Of all that the bridge has."""

    turns = 2

    def prepare(self) -> None:
        self._rules, self._listing = self.lasting_rules(), ""

    def run(self, turn: int) -> None:
        self._listing = self.ofctl("dump-flows")

    def check(self, turn: int) -> None:
        listing, self._listing = self._listing, ""
        self.expect_at_least("rules listed", listing.count("actions="), self._rules)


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
    """From the change of a rule until a cached flow that it dropped gets through."""

    def prepare(self) -> None:
        super().prepare()
        self.install(self._rule(_DENIED + turn, "drop") for turn in range(self.turns))
        self.settle()
        self.offer([frame(_DENIED + turn) for turn in range(self.turns)])

    def run(self, turn: int) -> None:
        self.add_flows([self._rule(_DENIED + turn, f"output:{OUT}")])
        self.wait_for_delivery(frame(_DENIED + turn))

    def check(self, turn: int) -> None:
        found = self.openflow.count_rules(self.table, COOKIE_VALUE, output=OUT)
        self.expect("rules that let a client through", found, self._clients + turn + 1)


class Revalidation(_WithCachedFlows):
    """All cached flows are checked against a new rule, and one of them must change."""

    def run(self, turn: int) -> None:
        self.add_flows([self._rule(turn, "drop")])
        self.settle()

    def check(self, turn: int) -> None:
        found = self.openflow.count_rules(self.table, COOKIE_VALUE, output=OUT)
        self.expect("rules that let a client through", found, self._clients - turn - 1)
        self.expect_soon(
            lambda: not self.offer([frame(turn)]), "a cached flow outlasts the rule that allowed it"
        )


class UnrelatedSetting(_WithCachedFlows):
    """No cached flow depends on it, so none need be translated again."""

    counted = (("translations", "flows", 100),)

    def run(self, turn: int) -> None:
        # The revalidators hand their own counts in only once a second.
        before, flows = self.coverage("rev_reconfigure"), self.switch.datapath("flows")
        self.vsctl("set", "bridge", self.bridge, f"other_config:dp-desc=turn{turn}")
        self.settle()
        rounds = self.coverage("rev_reconfigure") - before
        self.counts["translations"] = self.counts.get("translations", 0) + rounds * flows

    def check(self, turn: int) -> None:
        self.expect("the bridge's description", self.openflow.description(), f"turn{turn}")
