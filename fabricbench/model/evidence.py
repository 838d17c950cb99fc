"""What the agent reads from a running fabric, so that a diagnosis can say why it is slower."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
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
"""The kinds of setting. `port` is a list of links or ports, and `other` is a suite's own."""

# A diagnosis recognises these things by identity. Drivers use the constants, so that the words
# can change without changing the diagnosed cause.
CONNTRACK_TABLE = "the conntrack table"
OVS_CONNTRACK_TABLE = "OVS's conntrack table"
OVS_FLOW_CACHE = "OVS's cache of datapath flows"
OVS_PORTS = "OVS ports"
FRAGMENT_HANDLING = "handling of fragments"


class Obstacle(Enum):
    """What can keep a diagnosis from seeing everything. Comments give a `Missing`'s detail."""

    PERF_DID_NOT_START = auto()  # the error
    PROFILE_UNREADABLE = auto()  # what perf said
    NO_DROP_TRACEPOINT = auto()
    KERNEL_SYMBOLS_HIDDEN = auto()
    NO_SYMBOLS = auto()  # the program or library
    SETTINGS_UNREADABLE = auto()  # the error
    NO_KERNEL_CONFIGURATION = auto()  # the file that was looked for
    OUT_OF_TIME = auto()
    CUT_SHORT = auto()  # the error


@dataclass(frozen=True)
class Missing:
    """Something that a diagnosis could not read."""

    obstacle: Obstacle
    detail: str = ""


@dataclass(frozen=True)
class Attributes:
    """The named values of one thing, such as an interface."""

    kind: Kind
    place: str
    """The namespace or bridge that holds the thing. It is empty for the whole sandbox."""
    name: str
    values: Mapping[str, str]


@dataclass(frozen=True)
class Entry:
    """One line of a listing, such as a rule, a route or a qdisc."""

    text: str
    """The line as its tool prints it, without the counts that traffic changes."""
    hits: int | None = None
    """How many packets have matched the entry, or None if it does not count them."""
    drops: int = 0
    note: str = ""
    """A remark that is shown beside the entry. Nothing is inferred from it."""
    is_full: bool = False
    """Whether the entry is a set that has reached its size."""


@dataclass(frozen=True)
class Listing:
    """A list of things that have no name but their text, such as a firewall's rules."""

    kind: Kind
    place: str
    name: str
    entries: Sequence[Entry]
    is_ordered: bool = False
    """Whether the same entries in another order are another configuration."""


Setting = Attributes | Listing


@dataclass
class Configuration:
    """Every setting of one repeat of a fabric."""

    settings: list[Setting] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)


class CounterName(NamedTuple):
    """The name of a counter or a table, with the namespace in which it was read."""

    place: str
    name: str
    source: Literal["kernel", "ovs", "interface"] = "kernel"
    """Where a counter comes from: nstat, OVS's coverage, or an interface's errors and drops."""


class Fill(NamedTuple):
    """How many entries a table holds, and how many it can hold if that is known."""

    entries: int
    capacity: int | None = None


@dataclass(frozen=True)
class Recording:
    """What `perf script` printed. The agent does not parse it, as an emulated guest is slow."""

    script: str = ""
    period_nanoseconds: int = 0
    """The CPU time that one sample stands for."""
    roles: Mapping[int, str | None] = field(default_factory=dict)
    """A role, such as `sender`, by process id. None marks a process that is not the fabric's."""
    missing: Sequence[Missing] = ()


@dataclass(frozen=True)
class Observation:
    """What was seen of one repeat of a fabric while it carried one load."""

    item: str
    """The unit of the load's work, such as `byte`, `packet` or `connection`."""
    items: float
    seconds: float
    counters: Mapping[CounterName, int]
    """Each counter rose by this much."""
    fills: Mapping[CounterName, Fill]
    recording: Recording


@dataclass(frozen=True)
class BridgeHits:
    """The OpenFlow rules of one bridge that traffic has hit."""

    bridge: str
    rules: list[Entry]
    selective: int
    """How many of all the bridge's rules single some traffic out, and do more than drop it."""
    uses_conntrack: bool
