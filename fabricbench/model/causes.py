"""What a diagnosis observes and infers, as values. report/causes.py puts them into words.

`new` is the side under test, and `old` is the side or the stored run that it is compared with.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fabricbench.model.evidence import CounterName, Entry, Kind, Missing
from fabricbench.model.results import Flame
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Direction, Family, Form

# What was sent, and where its time can go


@dataclass(frozen=True)
class Measured:
    """The traffic, or the operation, that one check measures."""

    metric: str
    form: Form = "quiet"
    direction: Direction = "forward"
    ip: Family = 4


@dataclass(frozen=True)
class TrafficCheck:
    """The few packets that show, before anything is measured, that a fabric carries traffic."""


Sent = Measured | TrafficCheck


@dataclass(frozen=True)
class Program:
    """The CPU time of a program that belongs to no part of the network stack."""

    name: str


@dataclass(frozen=True)
class MemoryOf:
    """The memory that one program holds."""

    program: str


# What every run records of a side


@dataclass(frozen=True)
class ChangedFact:
    """A fact of the environment that differs, such as the kernel's version."""

    key: str
    new: str
    old: str


@dataclass(frozen=True)
class ChangedCount:
    """A count of the measurements that differs. `name` is its key in `Measurement.counts`."""

    name: str
    new: float
    old: float


@dataclass(frozen=True)
class ChangedCpuCost:
    """The nanoseconds of CPU that each item costs, where they differ."""

    item: str
    role: str
    """`sender`, `receiver` or `switch`. It is empty for all of them together."""
    new: float
    old: float


@dataclass(frozen=True)
class GrownProgram:
    """A program of both sides that holds more memory on the new one."""

    name: str
    new_megabytes: float
    old_megabytes: float


CountReason = ChangedCount | ChangedCpuCost | GrownProgram
Reason = ChangedFact | CountReason


@dataclass(frozen=True)
class ChangedCounts:
    """All the counts that differ in the measurements of one check."""

    sent: Sent
    counts: tuple[CountReason, ...]


# Settings


@dataclass(frozen=True)
class ChangedValue:
    """One setting with another value. None stands for a side that lacks the setting."""

    key: str
    new: str | None
    old: str | None


@dataclass(frozen=True)
class ChangedLength:
    """The numbers of entries in a listing, where they differ."""

    new: int
    old: int


@dataclass(frozen=True)
class NewActions:
    """OpenFlow actions that no flow of the old side has."""

    actions: tuple[str, ...]


@dataclass(frozen=True)
class ChangedOrder:
    """The first entries at which two orders of the same listing part."""

    new: str
    old: str


Change = ChangedValue | ChangedLength | NewActions | ChangedOrder


@dataclass(frozen=True)
class ChangedSetting:
    """How one thing, such as an interface or a firewall, is set differently on the two sides."""

    kind: Kind
    name: str
    places: tuple[str, ...]
    """The namespaces or bridges that all have this same difference."""
    changes: tuple[Change, ...] = ()
    added: tuple[Entry, ...] = ()
    """The entries that only the new side has. Those with most drops, then most hits, are first."""
    removed: tuple[Entry, ...] = ()


# Drops, counters and tables


class DropSite(NamedTuple):
    """Why and where the kernel dropped packets."""

    reason: str | int | None
    """The kernel's name for the reason, a module's number for it, or None if neither is given."""
    function: str | None
    """None if the kernel hides its symbols."""


@dataclass(frozen=True)
class ChangedDrops:
    """The packets that were dropped at one site, where the sides differ."""

    sent: Sent
    item: str
    """The figures are for each such item, such as a `packet`. If it is empty they are totals."""
    site: DropSite
    new: float
    old: float


class CounterRise(NamedTuple):
    """One counter rose by these amounts on the two sides."""

    counter: CounterName
    new: float
    old: float


@dataclass(frozen=True)
class ChangedCounters:
    """Related counters that rose by different amounts on the two sides."""

    sent: Sent
    item: str
    """The rises are for each such item, such as a `packet`. If it is empty they are totals."""
    rises: tuple[CounterRise, ...]


@dataclass(frozen=True)
class FullerTable:
    """A table, such as conntrack's, that held more on the new side after the traffic."""

    sent: Sent
    table: CounterName
    entries: int
    old_entries: int
    capacity: int | None
    connections: tuple[float, float] | None
    """How many connections the new and the old side made, if the traffic was connections."""


# Profiles


@dataclass(frozen=True)
class CpuCost:
    """The nanoseconds of CPU that each item took on each side while it was profiled."""

    item: str
    """The item is empty for a suite's own probe, whose figures mean something only as a ratio."""
    new: float
    old: float


@dataclass(frozen=True)
class BlamedFunction:
    """A function that costs more on the new side, with its share of the slowdown."""

    name: str
    file: str
    """`kernel`, or the module, program or library that holds the function."""
    has_symbol: bool
    share: float
    caller: str = ""
    """For a helper such as a hash, this is the function of the blamed part that uses it most."""


@dataclass(frozen=True)
class BlamedPart:
    """A part of the stack that costs more on the new side, with its share of the slowdown."""

    sent: Sent
    cost: CpuCost | None
    """The cost of the whole flow. Only the first part that a profile blames carries it."""
    part: Topic | Program
    share: float
    functions: tuple[BlamedFunction, ...]


@dataclass(frozen=True)
class NothingBlamed:
    """A profile in which no function stands out from the noise."""

    sent: Sent
    cost: CpuCost
    is_mostly_waiting: bool
    """Whether the fabric's own processes account for little of the time that was lost."""


@dataclass(frozen=True)
class Flames:
    """The boxes of one differential flame graph."""

    sent: Sent
    boxes: Sequence[Flame]
    files: Mapping[str, str]
    """The file of each target's folded stacks, in the folder of the results."""


CounterObservation = ChangedDrops | ChangedCounters | FullerTable
Observed = (
    ChangedFact
    | ChangedSetting
    | CounterObservation
    | BlamedPart
    | NothingBlamed
    | GrownProgram
    | ChangedCounts
)


# What is inferred


@dataclass(frozen=True)
class SettingCause:
    """A setting is the likely cause. If no field speaks for it, it is a guess."""

    setting: ChangedSetting
    drops_packets: bool = False
    measured_topic: Topic | None = None
    """The part of the stack that both the setting and the measurements are about."""
    fits_failed_traffic: bool = False
    """Whether the traffic that failed is of the kind that feels such a setting."""
    is_only_difference: bool = False


@dataclass(frozen=True)
class MeasuredCause:
    """The measurements point to a part of the stack, and no setting explains that."""

    topic: Topic | MemoryOf
    versions: tuple[ChangedFact, ...]


@dataclass(frozen=True)
class UnlocatedCause:
    """Nothing points anywhere, so the cause is in the versions that differ, if any do."""

    versions: tuple[ChangedFact, ...]


Cause = SettingCause | MeasuredCause | UnlocatedCause


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Why a fabric is slower on the new side. It is stored, in words, as a `Diagnosis`."""

    test: str
    fabric: str
    cause: Cause | None
    """None if no check has failed."""
    observed: Sequence[Observed]
    """What stands out, the most telling first."""
    versions: Sequence[ChangedFact]
    settings: Sequence[ChangedSetting]
    were_settings_compared: bool
    counters: Sequence[CounterObservation]
    """Every drop, counter and table that differs, whether or not it stands out."""
    flames: Sequence[Flames]
    missing: Sequence[Missing]
    seconds: float


@dataclass(frozen=True)
class SideDifferences:
    """A note on how the sides of a comparison that did not fail differ, if they do at all."""

    fabric: str
    versions: tuple[ChangedFact, ...]
    settings: tuple[ChangedSetting, ...]
    missing: tuple[Missing, ...]
