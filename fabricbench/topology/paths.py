"""The ways that traffic takes through a topology, and what may pass along them.

Baselines find a fabric by a digest of its classes' and fields' names, so those must stay.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from fabricbench.topology.base import Link, Node
from fabricbench.topology.parts import Command, IpRoute, Veth

Transport = Literal["tcp", "udp"]
TRANSPORTS: tuple[Transport, ...] = ("tcp", "udp")


@dataclass(frozen=True)
class TrafficPath:
    """This is a named way for traffic, in a fabric that has more ways than there and back."""

    name: str
    sender: str
    receiver: str
    dialled: str | None = None
    """The sender connects to this address, if it is not the receiver's own."""
    through: tuple[str, ...] = ()
    """The diagram leads through these nodes, such as a router that the shortest way would miss."""
    _: KW_ONLY
    workloads: tuple[str, ...] = ()
    """If any are named, a comparison sends only these here, on a single core and over IPv4."""
    source: str | None = None
    """Reachability is tried from this address of the sender, and not from the one it would use."""
    is_from_anywhere: bool = False
    """The sender stands for the world, so it also tries from each address that a rule names."""
    rides_on: tuple[str, int] | None = None
    """This path is a tunnel, whose packets take that other path to that UDP port."""


@dataclass(frozen=True)
class Reachability:
    """What a topology gains while its reachability is tried. None of it is ever measured."""

    paths: tuple[TrafficPath, ...] = ()
    nodes: tuple[Node, ...] = ()
    links: tuple[Link, ...] = ()
    routes: tuple[IpRoute, ...] = ()
    commands: tuple[Command, ...] = ()
    late_links: tuple[Veth, ...] = ()
    """These add a port or a pod, after a tune script and the policy files have had their effect."""
    late_commands: tuple[Command, ...] = ()
    """These plug the late links into their bridges, and add their routes."""
    late_paths: tuple[TrafficPath, ...] = ()
    """These paths lead to what was added late. Each has an address to dial, and only IPv4."""


@dataclass(frozen=True)
class Permit:
    """A permit says which connections a fabric's rules let a sender start in one direction."""

    direction: str
    ports: tuple[int, ...]
    """TCP may go to these ports."""
    has_udp: bool = False
    has_ipv6: bool = False
    udp_ports: tuple[int, ...] = ()
    """UDP may go to these ports, if they are not the same as TCP's."""
    has_only_those: bool = False
    """If true, multicast, broadcast and SCTP are not even tried."""

    def ports_for(self, protocol: Transport) -> tuple[int, ...]:
        if protocol == "tcp":
            return self.ports
        return self.udp_ports or self.ports if self.has_udp else ()
