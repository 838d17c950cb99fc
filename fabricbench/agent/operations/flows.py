"""Changes to the OpenFlow tables, and the revalidation that follows them."""

from collections.abc import Iterator
from ipaddress import IPv4Address

from fabricbench.agent.operations.frames import CLIENTS, frame
from fabricbench.agent.operations.on_switch import COOKIE, OUT, OrderedOperation, SwitchOperation

_ABSENT = IPv4Address("172.16.0.0")


def _rules(count: int, table: int, masks: int = 16) -> Iterator[str]:
    for n in range(count):
        mask = 0xFFFF0000 | n % masks
        yield f"table={table},priority=9,ip,reg5={mask}/{mask},nw_src={_ABSENT + n},actions=drop"


class FlowInstall(OrderedOperation):
    """One message for each, and an answer before the next."""

    turns = 4

    def prepare(self) -> None:
        rules = [f"{COOKIE},{each}" for each in _rules(self.sized(400), self.table + 1)]
        self._parts = [self.file_of(rules[n :: self.turns], str(n)) for n in range(self.turns)]

    def run(self, turn: int) -> None:
        self.ofctl("add-flows", self._parts[turn])


class FlowBundle(OrderedOperation):
    def prepare(self) -> None:
        rules = _rules(self.sized(20_000), self.table + 1, masks=self.sized(5000))
        self._bundle = self.file_of(f"{COOKIE},{each}" for each in rules)

    def run(self, turn: int) -> None:
        self.ofctl("--bundle add-flows", self._bundle)


class _OnTables(OrderedOperation):
    turns = 4

    def prepare(self) -> None:
        tables = range(self.table + 1, self.table + 1 + self.turns)
        self.add_flows(k for table in tables for k in _rules(self.sized(2500), table))


class FlowModify(_OnTables):
    def run(self, turn: int) -> None:
        self.ofctl("mod-flows", f"table={self.table + 1 + turn},actions=output:{OUT}")


class FlowDelete(_OnTables):
    def run(self, turn: int) -> None:
        self.ofctl("del-flows", f"table={self.table + 1 + turn}")


class FlowDump(SwitchOperation):
    """Of all that the bridge has."""

    turns = 2

    def run(self, turn: int) -> None:
        self.ofctl("dump-flows")


class _WithCachedFlows(OrderedOperation):
    """Each client has a rule of its own, and so a flow in the datapath."""

    turns = 4

    def prepare(self) -> None:
        clients = range(self.sized(2000))
        self.add_flows(
            f"table={self.table},priority=5,ip,nw_src={CLIENTS + n},actions=output:{OUT}"
            for n in clients
        )
        self.settle()
        self.deliver(list(map(frame, clients)))


class FlowEffect(_WithCachedFlows):
    """From the change of a rule until a cached flow that it dropped gets through."""

    def prepare(self) -> None:
        super().prepare()
        self.add_flows(self._rule(turn, "drop") for turn in range(self.turns))
        self.settle()
        self.offer([frame(60_000 + turn) for turn in range(self.turns)])

    def run(self, turn: int) -> None:
        self.add_flows([self._rule(turn, f"output:{OUT}")])
        self.wait_for_delivery(frame(60_000 + turn))

    def _rule(self, turn: int, actions: str) -> str:
        return (
            f"table={self.table},priority=5,ip,nw_src={CLIENTS + 60_000 + turn},actions={actions}"
        )


class Revalidation(_WithCachedFlows):
    def run(self, turn: int) -> None:
        self.add_flows([f"table={self.table},priority=1,arp,arp_op={turn},actions=drop"])
        self.settle()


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
