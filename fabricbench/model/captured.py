"""A host's switch as it was captured, and what a replay of it is asked to do."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fabricbench.topology.parts import Origin

TUNNELS = ("vxlan", "geneve", "gre", "stt", "lisp", "erspan", "ip6gre", "ip6erspan", "gtpu", "srv6")


class Key(NamedTuple):
    """A key of a map in one of the host's databases."""

    table: str
    column: str
    name: str

    def __str__(self) -> str:
        return f"{self.column}:{self.name}"


@dataclass(eq=False)
class Interface:
    name: str
    type: str = ""
    number: int = 0
    """In OpenFlow."""
    options: dict[str, str] = field(default_factory=dict)
    external_ids: dict[str, str] = field(default_factory=dict)
    mtu: int | None = None
    settings: list[str] = field(default_factory=list)
    """Of its port, as `ovs-vsctl set` takes them."""

    @property
    def is_device(self) -> bool:
        return self.type not in ("patch", *TUNNELS)


class Rules(NamedTuple):
    """One on each line."""

    text: str = ""
    origin: Origin = ("", ())


@dataclass(eq=False)
class HostBridge:
    name: str
    interfaces: list[Interface] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    is_secure: bool = False
    rules: dict[str, Rules] = field(default_factory=dict)
    """Its `flows`, `groups` and `meters`, as far as they were dumped. Ports are numbers."""
    tlv_map: str = ""
    absent: list[str] = field(default_factory=list)
    """Its interfaces that were in error, and the members of its bonds but one."""
    gone: list[int] = field(default_factory=list)
    """The numbers that its rules name, and that no interface has."""

    def text(self, kind: str) -> str:
        return self.rules.get(kind, Rules()).text


@dataclass
class Northbound:
    """In the JSON of RFC 7047. Each table has its rows by UUID."""

    schema: dict[str, Any]
    tables: dict[str, dict[str, dict[str, Any]]]
    withheld: set[Key] = field(default_factory=set)
    """The keys that were taken out of its maps."""


@dataclass(eq=False)
class Host:
    bridges: list[HostBridge] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    external_ids: dict[str, str] = field(default_factory=dict)
    northbound: Northbound | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """What a twin cannot reproduce, and where the host has it."""
    withheld: set[Key] = field(default_factory=set)
    """The keys of its databases that a twin does not take."""
    inferred: dict[str, list[str]] = field(default_factory=dict)
    """What was not dumped and had to be worked out, and for which bridges."""

    def leave_out(self, what: str, *where: str) -> None:
        self.left_out.setdefault(what, []).extend(where)

    def interfaces(self) -> Iterator[tuple[HostBridge, Interface]]:
        return ((bridge, each) for bridge in self.bridges for each in bridge.interfaces)

    @property
    def ovn_bridge(self) -> str | None:
        """The bridge whose flows OVN makes anew."""
        return self.external_ids.get("ovn-bridge", "br-int") if self.northbound else None


class NamedPort(NamedTuple):
    """The value of --from or --to."""

    name: str
    address: str = ""
    mac: str = ""


@dataclass(frozen=True, eq=False)
class Replay:
    name: str
    host: Host = field(repr=False)
    sender: NamedPort | None = None
    receiver: NamedPort | None = None

    @property
    def has_ovn(self) -> bool:
        return bool(self.host.northbound)
