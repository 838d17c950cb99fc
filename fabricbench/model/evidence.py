"""What the agent reads from a build, to say why it is slower than another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Kind = Literal[
    "link",
    "offload",
    "route",
    "qdisc",
    "sysctl",
    "rule",
    "chain",
    "flow",
    "meter",
    "ovs",
    "cni",
    "port",
    "program",
    "kernel",
    "other",
]


@dataclass(frozen=True)
class Attributes:
    """The named values of one thing, such as an interface."""

    kind: Kind
    place: str
    name: str
    values: Mapping[str, str]


@dataclass(frozen=True)
class Entry:
    text: str
    """Without whatever traffic changes."""
    hits: int | None = None
    """The packets that it has met, if it counts them."""
    drops: int = 0
    note: str = ""


@dataclass(frozen=True)
class Listing:
    """Things that have no name but their text, such as rules."""

    kind: Kind
    place: str
    name: str
    entries: Sequence[Entry]
    is_ordered: bool = False


Setting = Attributes | Listing


@dataclass
class Configuration:
    settings: list[Setting] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """What could not be read, and how to get it."""

    def as_facts(self) -> dict[str, str]:
        """Each key is a place, a space, and a name."""
        facts = {}
        for each in self.settings:
            values = each.values if isinstance(each, Attributes) else {"": str(len(each.entries))}
            for key, value in values.items():
                facts[" ".join(filter(None, (each.place, each.name, key)))] = value
        return facts


class Named(NamedTuple):
    place: str
    name: str


class Fill(NamedTuple):
    entries: int
    capacity: int | None = None


@dataclass(frozen=True)
class Recording:
    """What `perf script` printed. An emulated guest would take long to parse it."""

    script: str = ""
    period_nanoseconds: int = 0
    roles: Mapping[int, str | None] = field(default_factory=dict)
    """By process. One whose role is None does not belong to the fabric."""
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class Observation:
    """Of one build, while it ran one load."""

    item: str
    items: float
    seconds: float
    counters: Mapping[Named, int]
    """By how much each rose."""
    fills: Mapping[Named, Fill]
    recording: Recording


@dataclass(frozen=True)
class BridgeHits:
    """What traffic has hit of one bridge's own flows."""

    bridge: str
    rules: list[Entry]
    selective: int
    """How many of all its rules single some traffic out, and do more than drop it."""
    uses_conntrack: bool
