"""Upcalls, and the flows that the datapath caches for thousands of clients."""

from collections.abc import Iterable

from fabricbench.agent.operations.frames import CLIENTS, CLIENTS6, frame, frame6
from fabricbench.agent.operations.on_switch import COOKIE, COOKIE_VALUE, IN, OUT, OrderedOperation


class Upcalls(OrderedOperation):
    """Each packet is the first of its flow."""

    turns = 4

    def prepare(self) -> None:
        self.install([f"table={self.table},ip,actions=move:ip_src->reg5,output:{OUT}"])
        self._frames = list(map(frame, range(self.sized(4000))))

    def run(self, turn: int) -> None:
        self.deliver(self._frames[turn :: self.turns])

    def check(self, turn: int) -> None:
        self.expect_delivered(self._frames[turn :: self.turns])


class _Clients(OrderedOperation):
    """They pass a rule that is about another, so that a few cached flows could serve them all."""

    counted = ("flows", "datapath flows", 100), ("misses", "packets", 100)

    def rules(self) -> Iterable[str]:
        raise NotImplementedError

    def client(self, number: int) -> bytes:
        raise NotImplementedError

    def all_but(self, match: str) -> Iterable[str]:
        yield f"table={self.table},priority=1,actions=output:{OUT}"
        yield f"table={self.table},priority=5,{match},actions=drop"

    def prepare(self) -> None:
        self.install(self.rules())
        self._frames = list(map(self.client, range(self.sized(2000))))

    def run(self, turn: int) -> None:
        flows = self.switch.datapath("flows")
        self.deliver(self._frames)
        self.counts["flows"] = max(0, self.switch.datapath("flows") - flows)
        self.add_flows([f"table={self.table + 2},actions=drop"])  # which has them revalidated
        self.settle()
        missed = self.switch.datapath("missed")
        self.deliver(self._frames)  # which shows whether they have stayed
        self.counts["misses"] = self.switch.datapath("missed") - missed

    def check(self, turn: int) -> None:
        self.expect_delivered(2 * self._frames)
        self.expect_rules(self.table + 2, 1)


class Ipv4Clients(_Clients):
    def rules(self) -> Iterable[str]:
        return self.all_but(f"ip,nw_src={CLIENTS + 0x8000}")

    def client(self, number: int) -> bytes:
        return frame(number)


class Ipv6Clients(_Clients):
    def rules(self) -> Iterable[str]:
        return self.all_but(f"ipv6,ipv6_src={CLIENTS6 + 0x8000}")

    def client(self, number: int) -> bytes:
        return frame6(number)


class ClientPorts(_Clients):
    def rules(self) -> Iterable[str]:
        return self.all_but("udp,udp_src=53")

    def client(self, number: int) -> bytes:
        return frame(port=1024 + number)


class ClientMacs(_Clients):
    """A learning switch takes a flow for each."""

    def rules(self) -> Iterable[str]:
        learn = f"learn(table={self.table + 1},{COOKIE},eth_dst=eth_src,output:in_port)"
        return (f"table={self.table},actions={learn},output:{OUT}",)

    def client(self, number: int) -> bytes:
        return frame(mac=number)

    def check(self, turn: int) -> None:
        super().check(turn)
        learned = self.openflow.count_rules(self.table + 1, COOKIE_VALUE)
        self.expect_at_least("rules learned", learned, len(self._frames))


class Flooding(OrderedOperation):
    """From MACs that the bridge has yet to learn."""

    turns = 2

    def prepare(self) -> None:
        self.install([f"table={self.table},in_port={IN},actions=normal"])

    def run(self, turn: int) -> None:
        self.deliver(self._frames(turn))

    def check(self, turn: int) -> None:
        self.expect_delivered(self._frames(turn))

    def _frames(self, turn: int) -> list[bytes]:
        return [frame(mac=n * self.turns + turn) for n in range(self.sized(100))]
