"""Upcalls, and the flows that the datapath caches for thousands of clients."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from fabricbench.agent.operations.frames import CLIENTS, CLIENTS6, frame, frame6
from fabricbench.agent.operations.on_switch import COOKIE, COOKIE_VALUE, IN, OUT, OrderedOperation
from fabricbench.model.operation_figures import Count


class Upcalls(OrderedOperation):
    """Each packet is the first of its flow."""

    description = "forwarding packets that each need an upcall"
    turns = 4

    def prepare(self) -> None:
        self.install([f"table={self.table},ip,actions=move:ip_src->reg5,output:{OUT}"])
        self._frames = list(map(frame, range(self.sized(4000))))

    def run(self, turn: int) -> None:
        self.deliver(self._frames[turn :: self.turns])

    def check(self, turn: int) -> None:
        self.expect_delivered(self._frames[turn :: self.turns])


class _Clients(OrderedOperation, ABC):
    """Thousands of clients each send a packet, and then another after a revalidation.

    The only rule that tells clients apart is about none of them, so a few cached flows could serve
    them all.
    """

    counted = (
        Count("flows", "datapath flows", 100, "the number of datapath flows for"),
        Count("misses", "packets", 100, "the number of datapath misses when"),
    )

    @abstractmethod
    def rules(self) -> Iterable[str]:
        """Return the rules that the clients' packets go through."""

    @abstractmethod
    def frame_from(self, client: int) -> bytes:
        """Return the packet of the client with that number."""

    def all_but(self, match: str) -> Iterable[str]:
        """Yield the rules that drop what matches, and forward the rest."""
        yield f"table={self.table},priority=1,actions=output:{OUT}"
        yield f"table={self.table},priority=5,{match},actions=drop"

    def prepare(self) -> None:
        self.install(self.rules())
        self._frames = list(map(self.frame_from, range(self.sized(2000))))

    def run(self, turn: int) -> None:
        flows_before = self.switch.datapath_count("flows")
        self.deliver(self._frames)
        self.counts["flows"] = max(0, self.switch.datapath_count("flows") - flows_before)

        # Any new rule starts a revalidation. Misses after it show that flows have been lost.
        self.add_flows([f"table={self.table + 2},actions=drop"])
        self.settle()
        misses_before = self.switch.datapath_count("missed")
        self.deliver(self._frames)
        self.counts["misses"] = self.switch.datapath_count("missed") - misses_before

    def check(self, turn: int) -> None:
        self.expect_delivered(2 * self._frames)
        self.expect_rules(self.table + 2, 1)


class Ipv4Clients(_Clients):
    """The clients differ in their IPv4 addresses."""

    description = "serving many IPv4 clients"

    def rules(self) -> Iterable[str]:
        return self.all_but(f"ip,nw_src={CLIENTS + 0x8000}")

    def frame_from(self, client: int) -> bytes:
        return frame(client)


class Ipv6Clients(_Clients):
    """The clients differ in their IPv6 addresses."""

    description = "serving many IPv6 clients"

    def rules(self) -> Iterable[str]:
        return self.all_but(f"ipv6,ipv6_src={CLIENTS6 + 0x8000}")

    def frame_from(self, client: int) -> bytes:
        return frame6(client)


class ClientPorts(_Clients):
    """The clients differ in their source ports."""

    description = "serving many source ports"

    def rules(self) -> Iterable[str]:
        return self.all_but("udp,udp_src=53")

    def frame_from(self, client: int) -> bytes:
        return frame(port=1024 + client)


class ClientMacs(_Clients):
    """The clients differ in their MACs. A rule learns those, so here each does need a flow."""

    description = "serving many source MACs"

    def rules(self) -> Iterable[str]:
        learn = f"learn(table={self.table + 1},{COOKIE},eth_dst=eth_src,output:in_port)"
        return (f"table={self.table},actions={learn},output:{OUT}",)

    def frame_from(self, client: int) -> bytes:
        return frame(mac=client)

    def check(self, turn: int) -> None:
        super().check(turn)
        learned = self.openflow.count_rules(self.table + 1, COOKIE_VALUE)
        self.expect_at_least("rules learned", learned, len(self._frames))


class Flooding(OrderedOperation):
    """Frames from new MACs go to a MAC that the bridge has not learned, so it floods them."""

    description = "flooding the frames of new MACs"
    turns = 2

    def prepare(self) -> None:
        self.install([f"table={self.table},in_port={IN},actions=normal"])

    def run(self, turn: int) -> None:
        self.deliver(self._frames(turn))

    def check(self, turn: int) -> None:
        self.expect_delivered(self._frames(turn))

    def _frames(self, turn: int) -> list[bytes]:
        """Return frames from MACs that no other turn uses."""
        return [frame(mac=number * self.turns + turn) for number in range(self.sized(100))]


WORKLOADS = [
    Upcalls.declare("upcalls", area="caches", order=1010),
    Ipv4Clients.declare("ipv4_clients", area="caches", order=1020),
    Ipv6Clients.declare("ipv6_clients", area="caches", order=1030),
    ClientPorts.declare("client_ports", area="caches", order=1040),
    ClientMacs.declare("client_macs", area="caches", order=1050),
    Flooding.declare("flooding", area="caches", order=1060),
]
