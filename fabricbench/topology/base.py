"""These classes declare what the engine asks of any node or link.

A new kind overrides what differs. Baselines find a fabric by a digest of its classes' and fields'
names, so those must stay.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

HOST = "host"
"""This is the sandbox's own network namespace, where bridges live unless they name another."""

FIRST_PORT = 5201
"""Probes listen on TCP and UDP ports from this one up."""

MOST_DELAY_MS = 100
"""This limits a wire's delay each way, since probes take a much slower connection for dead."""


@dataclass(frozen=True)
class Port:
    """A port is one end of a link: an interface of a node, with an address like `10.0.0.1/24`."""

    node: str
    interface: str = "eth0"
    address: str | None = None
    mac: str | None = None
    mtu: int | None = None
    vlan: int | None = None
    """A VLAN makes a switch's port an access port. The switch's other ports are then trunks."""
    address6: str | None = None
    """IPv6 traffic goes to this address, such as `2001:db8::1/64`, in place of a derived one."""
    number: int | None = None
    """This is the OpenFlow port number, for a port of an OVS bridge."""


@dataclass(frozen=True)
class Wire:
    """A wire limits, delays or drops the packets that each end of a link sends."""

    mbit: float | None = None
    delay_ms: float = 0
    loss: float = 0
    """This fraction of the packets is dropped."""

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
    """A part is a node or a link."""

    label: ClassVar[str] = ""
    """A diagram calls this kind by this label, or else by the name of its class."""

    def drawn_as(self, nodes: Mapping[str, "Node"]) -> str:
        """Return what a diagram calls this part. `nodes` has the topology's nodes by name."""
        return self.label or type(self).__name__

    @property
    def resident(self) -> Hashable:
        """Return a key for what this part leaves running in its sandbox, such as a Docker engine.

        A later fabric reuses the sandbox if its parts return the same keys.
        """
        return None


@dataclass(frozen=True)
class Node(Part):
    """A node is a namespace, a switch, or anything else that has ports."""

    name: str

    is_switch: ClassVar[bool] = False
    """If true, a tune script has the role `switch` in this node's namespace."""
    addresses_its_ports: ClassVar[bool] = False
    """If true, the node sets its ports' addresses itself. Otherwise the kernel gets them."""
    is_slow_to_start: ClassVar[bool] = False
    """If true, its fabrics get a longer time budget, and more slices in each repeat."""
    has_own_kernel: ClassVar[bool] = False
    """If true, its flows get long slices, and its fabrics take turns for whole repeats."""
    keeps_host_namespace: ClassVar[bool] = False
    """If true, what the node leaves running is bound to HOST, which outlasts the fabric."""
    boot_seconds: ClassVar[float] = 0
    """These seconds are added to the deadline for building the fabric."""
    answer_seconds: ClassVar[float] = 0
    """These seconds are added to the deadline of every request to the fabric."""

    @property
    def network_namespace(self) -> str:
        """Return the name of the namespace that holds this node's ports."""
        return self.name

    @property
    def own_port(self) -> Port | None:
        """Return the device that this node has without any link, as a bridge does."""
        return None

    @property
    def reached_as(self) -> str | None:
        """Return the name of the namespace whose address this node shares, if any."""
        return None

    @property
    def open_ports(self) -> int | None:
        """Return how many of the probes' ports reach this node, or None if all do."""
        return None

    def spins(self, is_endpoint: bool) -> bool:
        """Tell whether it polls while traffic flows, and so cannot share the sender's core."""
        return False

    def problems(self, links: Sequence["Link"]) -> Iterator[str]:
        """Yield a message for each fault of this node. `links` has an entry for each port."""
        yield from ()


@dataclass(frozen=True)
class Link(Part):
    """A link joins the ports `a` and `b`."""

    a: Port
    b: Port
    wire: Wire | None = field(default=None, kw_only=True)

    takes_a_wire: ClassVar[bool] = True
    """If true, its ends are kernel devices with a queue, which a wire can shape."""
    has_devices: ClassVar[bool] = True
    """If false, its ends are no kernel devices, so their names need not suit the kernel."""

    def interfaces(self, namespace_of: Callable[[Port], str]) -> list[tuple[str, str]]:
        """Return the namespace and name of each interface that this link, and no other, makes."""
        return [(namespace_of(port), port.interface) for port in (self.a, self.b)]

    def queues(self, namespace_of: Callable[[Port], str]) -> list[tuple[str, str]]:
        """Return the namespace and name of each interface that a wire on this link shapes."""
        return self.interfaces(namespace_of)

    @property
    def leased_ports(self) -> tuple[Port, ...]:
        """Return the ends that get their address from a daemon, and not from the topology."""
        return ()

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        """Yield a message for each fault of this link. `nodes` has the topology's nodes by name."""
        yield from ()

    def must_join(
        self, nodes: Mapping[str, Node], near: type[Node], far: type[Node], what: str
    ) -> Iterator[str]:
        """Yield a problem unless `a` is on a node of the kind `near`, and `b` on one of `far`."""
        near_node = nodes.get(self.a.node)
        far_node = nodes.get(self.b.node)
        if not (isinstance(near_node, near) and isinstance(far_node, far)):
            yield f"{type(self).__name__} {self.b.interface} must join {what}"
