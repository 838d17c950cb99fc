"""What the engine asks of any node or link. A new kind overrides what differs."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

HOST = "host"
"""The sandbox's own network namespace, where bridges live unless they name another."""

FIRST_PORT = 5201
"""Probes listen on TCP and UDP ports from this one up."""

MOST_DELAY_MS = 100
"""Of a wire, each way. A probe takes a connection that needs much longer for a dead one."""


@dataclass(frozen=True)
class Port:
    """One end of a link: an interface of a node, with an address such as `10.0.0.1/24`."""

    node: str
    interface: str = "eth0"
    address: str | None = None
    mac: str | None = None
    mtu: int | None = None
    vlan: int | None = None
    """Makes a port of a switch an access port. Its other ports are trunks."""
    address6: str | None = None
    """Such as `2001:db8::1/64`. Traffic over IPv6 goes to it, in place of a derived address."""
    number: int | None = None
    """In OpenFlow, of a port of an OVS bridge."""


@dataclass(frozen=True)
class Wire:
    """What a link does to the packets that each of its ends sends."""

    mbit: float | None = None
    delay_ms: float = 0
    loss: float = 0
    """A fraction of the packets."""

    def problems(self) -> Iterator[str]:
        if self.mbit is not None and not 0.1 <= self.mbit <= 1e6:
            yield f"a wire's mbit must be from 0.1 to 1,000,000, and not {self.mbit}"
        if not 0 <= self.delay_ms <= MOST_DELAY_MS:
            yield f"a wire's delay_ms must be from 0 to {MOST_DELAY_MS}, and not {self.delay_ms}"
        if not 0 <= self.loss < 1:
            yield f"a wire's loss must be a fraction, such as 0.01 for 1%, and not {self.loss}"

    def __str__(self) -> str:
        figures = ((self.mbit, " Mbit/s"), (self.delay_ms, " ms"), (100 * self.loss, "% lost"))
        return ", ".join(f"{value:g}{unit}" for value, unit in figures if value)


class Part:
    """A node or a link."""

    label: ClassVar[str] = ""
    """What a diagram calls this kind; by default, the name of its class."""

    def drawn_as(self, nodes: Mapping[str, "Node"]) -> str:
        return self.label or type(self).__name__

    @property
    def resident(self) -> Hashable:
        """What it leaves running in a sandbox, for a later fabric with equal residents."""
        return None


@dataclass(frozen=True)
class Node(Part):
    name: str

    is_switch: ClassVar[bool] = False
    """A tune script's role is `switch` in its namespace."""
    addresses_its_ports: ClassVar[bool] = False
    """Otherwise the kernel gets the addresses of its ports."""
    is_slow_to_start: ClassVar[bool] = False
    """Its fabrics get a longer time budget, and more slices for each build."""
    has_own_kernel: ClassVar[bool] = False
    """Its flows get long slices, and its fabrics take turns as whole builds."""
    keeps_host_namespace: ClassVar[bool] = False
    """Its resident is bound to HOST, which therefore outlasts the fabric."""
    boot_seconds: ClassVar[float] = 0
    """Added to the deadline of a build."""
    answer_seconds: ClassVar[float] = 0
    """Added to the deadline of every request."""

    @property
    def network_namespace(self) -> str:
        """Where its ports are."""
        return self.name

    @property
    def own_port(self) -> Port | None:
        """A device that it has without any link, as a bridge does."""
        return None

    @property
    def reached_as(self) -> str | None:
        """The namespace whose address it shares."""
        return None

    @property
    def open_ports(self) -> int | None:
        """How many of the probes' ports reach it, if not all do."""
        return None

    def spins(self, is_endpoint: bool) -> bool:
        """Whether it polls while traffic flows, and so cannot share the sender's core."""
        return False

    def problems(self, links: Sequence["Link"]) -> Iterator[str]:
        """`links` has an entry for each of its ports."""
        yield from ()


@dataclass(frozen=True)
class Link(Part):
    a: Port
    b: Port
    wire: Wire | None = field(default=None, kw_only=True)

    takes_a_wire: ClassVar[bool] = True
    """Its ends are the kernel's devices, which have a queue."""
    has_devices: ClassVar[bool] = True
    """Otherwise its ends' names need not suit the kernel."""

    def interfaces(self, namespace_of: Callable[[Port], str]) -> list[tuple[str, str]]:
        """The namespace and name of each that it makes, and that nothing else may make."""
        return [(namespace_of(port), port.interface) for port in (self.a, self.b)]

    def queues(self, namespace_of: Callable[[Port], str]) -> list[tuple[str, str]]:
        """Those of its interfaces that a wire shapes."""
        return self.interfaces(namespace_of)

    @property
    def leased_ports(self) -> tuple[Port, ...]:
        """The ends that get an address from a daemon, and not from the topology."""
        return ()

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        yield from ()

    def must_join(
        self, nodes: Mapping[str, Node], near: type[Node], far: type[Node], what: str
    ) -> Iterator[str]:
        """The problem, unless `a` is on a node of the kind `near` and `b` on one of `far`."""
        a, b = nodes.get(self.a.node), nodes.get(self.b.node)
        if not (isinstance(a, near) and isinstance(b, far)):
            yield f"{type(self).__name__} {self.b.interface} must join {what}"
