"""What is tried along a fabric's paths, the names for it, and how two sides differ in it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from fabricbench.model.workloads import Family

Protocol = Literal["tcp", "udp", "icmp", "proto", "vlan", "transfer", "fragments"]
"""`proto` is another IP protocol, and `vlan` a tagged frame. `transfer` is a long exchange over
TCP, and `fragments` a datagram that is larger than the MTU."""
PROTOCOLS: tuple[Protocol, ...] = get_args(Protocol)
NUMBERED: tuple[Protocol, ...] = ("tcp", "udp", "proto", "vlan")
"""The names of these protocols may have a number."""

WORKLOAD = "reachability"
USUAL_SOURCE, LISTED_SOURCES = "others", "listed"
"""In a name, these stand for a path's own sender, and for all addresses that rules name."""


class Attempt(NamedTuple):
    """One thing that gets through or does not."""

    path: str
    protocol: Protocol
    number: int = 0
    """The port, the number of the IP protocol, or the VLAN."""
    ip: Family = 4
    source: str = ""
    """An address that a rule names, which the sender takes for this attempt."""


class Name(NamedTuple):
    """A name stands for some attempts, as `to_node:tcp/22` does. An empty field matches all."""

    path: str = ""
    protocol: Protocol | None = None
    numbers: range | None = None
    ip: Family | None = None
    source: str = ""

    def matches(self, attempt: Attempt) -> bool:
        sources = (attempt.source, LISTED_SOURCES) if attempt.source else (USUAL_SOURCE,)
        return (
            self.path in ("", attempt.path)
            and self.protocol in (None, attempt.protocol)
            and (self.numbers is None or attempt.number in self.numbers)
            and self.ip in (None, attempt.ip)
            and self.source in ("", *sources)
        )

    @property
    def narrowness(self) -> int:
        return sum(map(bool, self))

    def __str__(self) -> str:
        traffic = f"{self.protocol or 'ipv'}{self.ip}" if self.ip else self.protocol or ""
        if self.numbers:
            ends = dict.fromkeys((self.numbers[0], self.numbers[-1]))
            traffic += "/" + "-".join(map(str, ends))
        text = ":".join(filter(None, (self.path, traffic)))
        return f"{text}@{self.source}" if self.source else text


@dataclass(frozen=True)
class Expectations:
    """What --expect-open and --expect-closed declare of the new side."""

    open: tuple[Name, ...] = ()
    closed: tuple[Name, ...] = ()

    @property
    def names(self) -> tuple[Name, ...]:
        return *self.open, *self.closed

    def should_be_open(self, attempt: Attempt) -> bool | None:
        """Return what the narrowest name that matches declares, or None if none matches."""
        matching = [name for name in self.names if name.matches(attempt)]
        if not matching:
            return None
        return max(matching, key=lambda name: name.narrowness) in self.open


@dataclass(frozen=True)
class Reached:
    """How the new side differs from the old in what gets through. Each list holds names."""

    tried: int
    open_on_new: int
    open_on_old: int
    ports_not_tried: int
    """The rules name so many more ports than can be tried."""
    closed: tuple[str, ...] = ()
    opened: tuple[str, ...] = ()
    """Nothing declares these two, so each is a failure."""
    not_closed: tuple[str, ...] = ()
    not_opened: tuple[str, ...] = ()
    """These two were declared, and the new side does not do that."""
    closed_as_declared: tuple[str, ...] = ()
    opened_as_declared: tuple[str, ...] = ()
    closed_beside_dport: tuple[str, ...] = ()
    """--dport does not ask for these, so they are only listed."""

    @property
    def holds(self) -> bool:
        return not (self.closed or self.opened or self.not_closed or self.not_opened)
