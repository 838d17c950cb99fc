"""What is measured: workloads, their metrics, and the loads and readings that come of them."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from fabricbench.model.changes import ANY_CHANGE, ChangeKind

Clock = Literal["wall", "instructions"]
Direction = str
"""`forward`, `reverse`, or one that a topology names."""
Form = Literal["peak", "quiet", "unconstrained", "operation"]
"""`peak` is a fabric's full speed. The other two compare builds of one fabric: `quiet` on one core
with a fixed window, `unconstrained` with the target's own settings on every core. An `operation`
is no flow, and is done beside one."""

Family = Literal[4, 6]
Stage = Literal["fresh", "aged", "soaked", "decay"]
"""When a load runs: on a new build, after the sustained workloads, or at the end of a soak. A
`decay` is that end over the soak's start."""
Manner = Literal["in_turns", "at_once", "sustained", "idle", "operation"]
"""How the builds of a round share the machine. `at_once`, they all feel the same hiccups. An `idle`
flow is silent while the round's others run."""

Statistic = Literal[
    "gigabits",  # a second
    "thousands",  # of its items a second
    "median",  # of its round trips, in µs
    "p99",
    "wait",  # their mean in ms, with a failure as a long one
    "late",  # or lost, of a thousand pings
    "misses",  # of the datapath's cache, for each item
    # Of ten thousand items:
    "faults",  # slow or failed
    "failed",
    "lost",
    "duplicated",
    "reordered",
    "corrupted",
    "misdelivered",  # those four together
    "remarked",
    "translated",  # to another source port
]
"""What is made of a flow."""
TrafficSource = Literal["tools", "generator"]
"""What sends the flows that take turns. Other peaks than TCP's are always the standard tools'."""
TRAFFIC_SOURCES: tuple[TrafficSource, ...] = ("tools", "generator")
FAMILIES: tuple[Family, ...] = (4, 6)

CPU_CALIBRATION = "yardstick_us"
"""The count that says how fast the core itself was during a reading. Format 1 fixes its name."""

CPU_POLICY = "cpu policy"
"""The setting that says how the core's clock is governed. A change of it is not divided out."""

MEGABYTES_OF = "megabytes_of_"
"""With a program's name after it, the count that is its share of `idle_memory`."""

SENDER_BOUND = "sender_bound"
"""The count that is 1 if the sender, and not the fabric, set the rate."""

WRITES = "writes"
"""The setting that a single-core TCP flow has if each write was one packet."""

NOT_OUTLASTED = "the old side forgets it too"
"""Why an idle flow is not covered."""

CONNECTIONS_HELD, SILENT_SECONDS, FORGOTTEN = "connections_held", "silent_seconds", "forgotten"
"""The counts that say how many were open at once, how long a flow was idle, and if it then hung."""

LONGEST_FLOW_SECONDS, LONGEST_FILL_SECONDS = 600, 300

DIRECTIONS: tuple[Direction, ...] = ("forward", "reverse")


@dataclass(frozen=True)
class Metric:
    name: str
    wall_unit: str
    instruction_unit: str = ""
    """Of the same number on a clock that advances a nanosecond an instruction."""
    higher_is_better: bool = True
    base: float = 0
    """Added to both sides of a ratio, for a cost that is about zero in a healthy fabric."""
    is_tail: bool = False
    """It rests on a few of a flow's items."""
    kind: str = ""
    """Of an operation's figure: the key of its tolerance, unless it has its own."""
    is_exact: bool = False
    """The metric must be the same on both sides, and one repeat shows that. It is a count in
    `Reading.values`, which may be 0, or a set of strings in `Reading.sets`."""

    def mean(self, values: Sequence[float]) -> float:
        if self.base:  # some may be 0
            return statistics.fmean(values)
        return statistics.geometric_mean(values)

    def unit(self, clock: Clock) -> str:
        if clock == "wall":
            return self.wall_unit
        return self.instruction_unit or f"{self.wall_unit} at 1 ns/instr"


@dataclass(frozen=True)
class Traffic:
    """A workload as our generator runs it. generator/generator.h has its kinds and options."""

    kind: Literal[
        "bulk", "datagrams", "requests", "connections", "pings", "numbered", "held", "idle"
    ]
    statistics: tuple[Statistic, ...]
    """One for each of the workload's metrics."""
    options: tuple[tuple[str, int], ...] = ()
    on_every_core: bool = False
    beside_bulk: bool = False
    """An unconstrained TCP flow goes the same way meanwhile."""
    amount: int = 0
    """The bytes or connections that a sustained workload carries."""
    per_turn: int = 0
    """A turn sends so many items, in place of lasting a set time."""
    is_cold: bool = False
    """Before each turn, the path forgets its neighbours, MACs and cached flows."""
    pause: float = 0
    """Seconds before each turn, in which the fabric carries nothing."""

    @property
    def flows(self) -> int:
        return dict(self.options).get("flows", 1)

    @property
    def is_udp(self) -> bool:
        return self.kind in ("datagrams", "pings", "numbered") or "udp" in dict(self.options)

    @property
    def is_unbroken(self) -> bool:
        return self.kind == "bulk" and self.amount > 0

    @property
    def parts(self) -> int:
        """Of the amount. Those that take turns are small, so that the machine's drift cancels."""
        return 10 if self.is_unbroken else 50


@dataclass(frozen=True)
class Workload:
    """One kind of traffic. --metrics can choose it if it is named after one of its metrics."""

    name: str
    metrics: tuple[Metric, ...]
    forms: tuple[Form, ...] = ("peak",)
    in_gate: bool = True
    """Whether --against judges it when --metrics is not given."""
    has_streams: bool = False
    starts_slowly: bool = False
    """Its flow is opened at the start of a round."""
    needs_long_slices: bool = False
    traffic: Traffic | None = None
    is_optional: bool = False
    """A healthy fabric may not carry it. If the reference does not, it is not covered."""
    manner: Manner = "in_turns"
    has_directions: bool = True
    """Otherwise one run along a path tries both ways."""
    repeats_on_ipv6: bool = False
    is_coarse: bool = False
    """Its tolerance is wide, so a gate gives it few slices at first."""
    is_special: bool = False
    """Only some fabrics have it, so it runs only in tests whose `metrics` marker names it."""
    is_gross: bool = False
    """What harms it harms it grossly, so it is judged on few builds."""
    turns: int = 1
    """On each build, of an operation or of a flow with `per_turn`."""
    affected_by: frozenset[ChangeKind] = ANY_CHANGE
    """The kinds of change that can move its metrics. A gate leaves it out for the others."""

    def sent_by(self, source: TrafficSource) -> "Workload | None":
        """None if that source cannot send it."""
        if not self.traffic and self.manner in ("in_turns", "operation"):
            return self
        if source == "generator":  # which starts at once, and pauses between two exchanges
            return replace(self, starts_slowly=False, needs_long_slices=False)
        return replace(self, traffic=None, is_optional=False) if "peak" in self.forms else None

    def is_noisy(self, form: Form, metric: Metric) -> bool:
        """Short bulk flows on all cores share those by chance."""
        is_bulk = self.has_streams or bool(self.traffic and self.traffic.on_every_core)
        return metric.is_tail or (is_bulk and form == "unconstrained")

    @property
    def can_be_chosen(self) -> bool:
        return any(metric.name == self.name for metric in self.metrics)

    @property
    def is_repeated_when_aged(self) -> bool:
        """The short ones are, and idling, which shows what the traffic has left behind."""
        return self.manner == "in_turns" or (self.manner == "at_once" and not self.traffic)

    @property
    def is_lasting(self) -> bool:
        """It takes seconds, so a gate gives it one pair of builds, if that looks well."""
        is_long = self.traffic and (self.traffic.kind == "held" or self.traffic.pause)
        return self.manner in ("sustained", "idle") or bool(is_long)

    @property
    def is_brief(self) -> bool:
        """A gate gives such workloads a few rounds of their own."""
        return self.is_gross and not self.is_lasting

    @property
    def paired_forms(self) -> list[Form]:
        """Those in which two targets are compared. Ratios and baselines take the first."""
        return [form for form in self.forms if form != "peak"] or ["peak"]


def metrics_of(workloads: Iterable[Workload]) -> dict[str, Metric]:
    return {metric.name: metric for workload in workloads for metric in workload.metrics}


@dataclass(frozen=True)
class Load:
    """A workload, as it is run between two of a fabric's endpoints."""

    workload: str
    form: Form
    direction: Direction = "forward"
    streams: int = 1
    rate: float | None = None
    """In Gbit/s, for the `offered` workload. None is as fast as the sender can."""
    ip: Family = 4
    stage: Stage = "fresh"

    @property
    def is_one_quiet_flow(self) -> bool:
        return self.form == "quiet" and self.streams == 1


@dataclass(frozen=True)
class Length:
    """How long a peak runs."""

    seconds: int = 1
    bytes: int | None = None
    """For a tool that was published with a size and not a time."""
    offer_seconds: float = 0.3
    """For each offered rate of a sweep or a search."""
    short_seconds: float | None = None
    """A tool that accepts fractions of a second runs for this long, and not for `seconds`."""


@dataclass(frozen=True)
class Timeline:
    """When a steady beat of packets did not get through, in seconds."""

    seconds: float
    outages: tuple[tuple[float, float], ...]
    """The start and the length of each."""

    @property
    def longest(self) -> float:
        return max((length for _, length in self.outages), default=0)


@dataclass
class Reading:
    """What one load yielded on one build of a fabric."""

    values: dict[str, float]
    """The figures by metric. Each is above 0, unless its metric has a base or is exact."""
    counts: dict[str, float] = field(default_factory=dict)
    """Figures that explain the values: CPU, loss, retransmits, drops, upcalls."""
    settings: dict[str, str] = field(default_factory=dict)
    carried: dict[str, float] = field(default_factory=dict)
    """The `seconds` that were measured, and each kind of item that arrived in them."""
    timeline: Timeline | None = None
    """The outages of the worst turn."""
    sets: dict[str, frozenset[str]] = field(default_factory=dict)
    """The values of the exact metrics that are sets of strings, by metric."""


@dataclass(frozen=True)
class Usage:
    """Of the processes in a sandbox, but for the agent and the generator."""

    seconds: float
    """The target's clock, as `cpu_seconds` is a running total."""
    cpu_seconds: float
    megabytes_by_program: dict[str, float]

    @property
    def megabytes(self) -> float:
        return sum(self.megabytes_by_program.values())

    def cores_since(self, before: "Usage") -> float:
        return max(0, self.cpu_seconds - before.cpu_seconds) / (self.seconds - before.seconds)
