"""These classes describe a host's captured switch, and what a replay of it is asked to do."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fabricbench.topology.parts import Origin

TUNNELS = ("vxlan", "geneve", "gre", "stt", "lisp", "erspan", "ip6gre", "ip6erspan", "gtpu", "srv6")


class Key(NamedTuple):
    """This names one key of a map column in one of the host's databases."""

    table: str
    column: str
    name: str

    def __str__(self) -> str:
        return f"{self.column}:{self.name}"


@dataclass(eq=False)
class Interface:
    """This is an interface of one of the host's bridges."""

    name: str
    type: str = ""
    number: int = 0
    """This is its OpenFlow port number, or 0 while that is unknown."""
    options: dict[str, str] = field(default_factory=dict)
    external_ids: dict[str, str] = field(default_factory=dict)
    mtu: int | None = None
    settings: list[str] = field(default_factory=list)
    """These are the settings of its port, as `ovs-vsctl set` takes them."""

    @property
    def is_device(self) -> bool:
        """Tell whether it is a network device, and neither a patch port nor a tunnel."""
        return self.type not in ("patch", *TUNNELS)


class Rules(NamedTuple):
    """This holds flows, groups or meters, one on each line, and says where they were read."""

    text: str = ""
    origin: Origin = ("", ())


@dataclass(eq=False)
class HostBridge:
    """This is one of the host's OVS bridges, with its interfaces and its rules."""

    name: str
    interfaces: list[Interface] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    is_secure: bool = False
    rules: dict[str, Rules] = field(default_factory=dict)
    """This has the keys `flows`, `groups` and `meters`, as far as they were dumped.

    The rules refer to ports by number.
    """
    tlv_map: str = ""
    absent: list[str] = field(default_factory=list)
    """A twin lacks these interfaces: those in error, and all but one member of each bond."""
    gone: list[int] = field(default_factory=list)
    """The rules name these port numbers, but no interface has them."""

    def text(self, kind: str) -> str:
        """Return the bridge's `flows`, `groups` or `meters`, which are empty if not dumped."""
        return self.rules.get(kind, Rules()).text


@dataclass
class Northbound:
    """This is OVN's northbound database in the JSON of RFC 7047. Tables hold rows by UUID."""

    schema: dict[str, Any]
    tables: dict[str, dict[str, dict[str, Any]]]
    withheld: set[Key] = field(default_factory=set)
    """These keys were taken out of its maps."""


@dataclass(eq=False)
class Host:
    """This is all that is known of a user's host, from which its twin is made."""

    bridges: list[HostBridge] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    external_ids: dict[str, str] = field(default_factory=dict)
    northbound: Northbound | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """This maps each thing that a twin cannot reproduce to the places where the host has it."""
    withheld: set[Key] = field(default_factory=set)
    """A twin does not take these keys of the host's databases."""
    inferred: dict[str, list[str]] = field(default_factory=dict)
    """This maps each thing that was not dumped, and had to be worked out, to its bridges."""

    def leave_out(self, what: str, *where: str) -> None:
        """Note a thing that a twin cannot reproduce, and the places where the host has it."""
        self.left_out.setdefault(what, []).extend(where)

    def interfaces(self) -> Iterator[tuple[HostBridge, Interface]]:
        for bridge in self.bridges:
            for interface in bridge.interfaces:
                yield bridge, interface

    @property
    def ovn_bridge(self) -> str | None:
        """Return the name of the bridge whose flows OVN makes anew, or None without OVN."""
        return self.external_ids.get("ovn-bridge", "br-int") if self.northbound else None


class NamedPort(NamedTuple):
    """This is the value of --from or --to."""

    name: str
    address: str = ""
    mac: str = ""


@dataclass(frozen=True, eq=False)
class Replay:
    """This is the host of --replay, with the ports that --from and --to name."""

    name: str
    host: Host = field(repr=False)
    sender: NamedPort | None = None
    receiver: NamedPort | None = None

    @property
    def has_ovn(self) -> bool:
        return bool(self.host.northbound)
