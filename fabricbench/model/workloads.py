"""What is measured: workloads, their metrics, and the loads and readings that come of them.

A *workload* is one kind of traffic, or one operation. A *load* is a workload as it runs along one
path, and a *reading* holds the figures of one load in one repeat. The bundled workloads are
declared in agent/workloads/.
"""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from fabricbench.model.changes import ANY_CHANGE, ChangeKind
from fabricbench.model.topics import Topic

Clock = Literal["wall", "instructions"]

Direction = str
"""A direction is `forward`, `reverse`, or the name of one of a topology's paths."""
DIRECTIONS: tuple[Direction, ...] = ("forward", "reverse")

Family = Literal[4, 6]
FAMILIES: tuple[Family, ...] = (4, 6)

Form = Literal["peak", "quiet", "unconstrained", "operation"]
"""The conditions under which a workload runs. Results store these names.

- `peak` is a fabric's full speed, with the machine to itself.
- `quiet` is a single-core flow, with a fixed window. It compares two sides most exactly.
- `unconstrained` compares two sides at full speed, on every core and with their own settings.
- `operation` is work that is done to the fabric, with a little traffic beside it.
"""

Stage = Literal["fresh", "aged", "soaked", "decay"]
"""When a load runs: on a new build, after the sustained workloads, or at the end of a soak.
`decay` compares the end of a soak with its start."""

Manner = Literal["in_turns", "at_once", "sustained", "idle", "operation", "walk", "reach"]
"""How the sides of a repeat share the machine.

- `in_turns`: they alternate in short slices.
- `at_once`: they run together, so that all feel the same hiccups.
- `sustained`: each carries a set amount, which takes seconds.
- `idle`: the flow is opened early, and is silent while other workloads run.
- `operation`: they work in lockstep where the machine allows it, and otherwise in turns.
- `walk`: both run the scripts of `walks/` at once, on daemons of their own. It has no probe.
- `reach`: both try what gets through. That has no probe either.
"""

Statistic = Literal[
    "gigabits",  # Gbit/s
    "thousands",  # thousands of items a second
    "median",  # the median round trip, in µs
    "p99",  # the 99th percentile of round trips, in µs
    "wait",  # the mean round trip in ms, where a failure counts as a long one
    "late",  # the late or lost pings in a thousand
    "misses",  # misses of the datapath's cache for each item
    # Each of the following is a number of items in ten thousand.
    "faults",  # slow or failed
    "failed",
    "lost",
    "duplicated",
    "reordered",
    "corrupted",
    "misdelivered",  # lost, duplicated, reordered or corrupted
    "remarked",  # with a changed DSCP or ECN mark
    "translated",  # with a changed source port
]
"""A figure that is worked out from the generator's counts."""

TrafficSource = Literal["tools", "generator"]
"""What sends the flows that take turns. Full speed, except TCP's, is always measured by a tool."""
TRAFFIC_SOURCES: tuple[TrafficSource, ...] = ("tools", "generator")

Group = Literal[
    "Throughput", "Latency", "Connections", "Delivery", "Operations", "Resources", "Your own"
]
"""The heading under which a report lists a metric."""

CPU_CALIBRATION = "yardstick_us"
"""The count that says how fast the core itself was during a reading. Results store this name."""

CPU_POLICY = "cpu policy"
"""The setting that says how the core's clock is governed. A change of it is not divided out."""

MEGABYTES_OF = "megabytes_of_"
"""This prefix and a program's name make the count that is that program's part of `idle_memory`."""

SENDER_BOUND = "sender_bound"
"""The count that is 1 if the sender, and not the fabric, set the rate."""

WRITES = "writes"
"""The setting that a single-core TCP flow has if each write was one packet."""

CONNECTIONS_HELD = "connections_held"
"""The count that says how many connections were open at once."""

SILENT_SECONDS = "silent_seconds"
"""The count that says for how long an idle flow was silent."""

FORGOTTEN = "forgotten"
"""The count that is 1 if an idle flow hung after its silence."""

LONGEST_FLOW_SECONDS = 600
"""A traffic tool ends by itself after this long."""

LONGEST_FILL_SECONDS = 300
"""Opening or closing thousands of connections may take this long."""

LAST = 1_000_000
"""The `order` of a workload that states none."""


@dataclass(frozen=True)
class Metric:
    """One figure that a workload gives, with all that is needed to judge and to show it."""

    name: str
    wall_unit: str
    instruction_unit: str = ""
    """The unit of the same number on a clock that advances a nanosecond for each instruction."""
    higher_is_better: bool = True
    base: float = 0
    """This is added to both sides of a ratio, for a cost that is about zero in a healthy fabric."""
    is_tail: bool = False
    """The figure rests on only a few of a flow's items, and so is noisy."""
    is_sum_of_programs: bool = False
    """The figure is memory, and a reading's counts hold each program's part of it."""
    kind: str = ""
    """A key of [tolerance] that covers this figure of every operation, such as `operation_gap`."""
    is_exact: bool = False
    """The metric must be the same on both sides, and one repeat shows that. It is a count in
    `Reading.values`, which may be 0, or a set of strings in `Reading.sets`."""
    description: str = ""
    """What it measures, for a reader who has not seen the manual: "the median round trip"."""
    group: Group = "Your own"
    tolerance: float | None = None
    """How much worse the new side may be, as a fraction. None leaves that to the key `default`.
    A user's limits file overrides it by the metric's name."""
    unconstrained_tolerance: float | None = None
    """This replaces `tolerance` in the unconstrained form. Its key is `NAME_unconstrained`."""
    tolerance_if_counted: float | None = None
    """This replaces `tolerance` on the instruction clock, where the figure repeats closely."""
    noise_factor: float = 1
    """The figure is so many times as noisy as others of its `kind`."""
    is_projected: bool = False
    """The figure is worked out from others, so a verdict names those first."""
    needs_own_kernel: bool = False
    """The figure is the whole kernel's, so it is read and judged only in a guest."""
    feels: Topic | None = None
    """Trouble with this part of the stack is likely to show in the figure, as a diagnosis knows."""
    feels_if_unconstrained: Topic | None = None
    """This replaces `feels` in the unconstrained form."""

    def mean(self, values: Sequence[float]) -> float:
        """Return the geometric mean, or the arithmetic one if some values may be 0."""
        if self.base or self.is_exact:
            return statistics.fmean(values)
        return statistics.geometric_mean(values)

    def unit(self, clock: Clock) -> str:
        if clock == "wall":
            return self.wall_unit
        return self.instruction_unit or f"{self.wall_unit} at 1 ns/instr"


@dataclass(frozen=True)
class Traffic:
    """What our generator sends for a workload. generator/generator.h has its kinds and options."""

    kind: Literal[
        "bulk", "datagrams", "requests", "connections", "pings", "numbered", "held", "idle"
    ]
    statistics: tuple[Statistic, ...]
    """There is one for each of the workload's metrics, in the same order."""
    options: tuple[tuple[str, int], ...] = ()
    on_every_core: bool = False
    """There is one stream for each core."""
    beside_bulk: bool = False
    """An unconstrained TCP flow goes the same way meanwhile."""
    amount: int = 0
    """The bytes or connections that a sustained workload carries."""
    per_turn: int = 0
    """A turn sends this many items, and does not last a set time."""
    pause: float = 0
    """The seconds before each turn in which the fabric carries nothing."""

    @property
    def flows(self) -> int:
        """The number of source ports in use, or of connections that are held open."""
        return dict(self.options).get("flows", 1)

    @property
    def is_udp(self) -> bool:
        return self.kind in ("datagrams", "pings", "numbered") or "udp" in dict(self.options)

    @property
    def is_tcp(self) -> bool:
        """Whether any of it is TCP, which includes a bulk flow beside it."""
        return self.beside_bulk or not (self.is_udp or "sctp" in dict(self.options))

    @property
    def is_plain(self) -> bool:
        """Whether it is TCP or UDP to one host, which an open port is enough for."""
        return {"multicast", "broadcast", "sctp"}.isdisjoint(dict(self.options))

    @property
    def is_unbroken(self) -> bool:
        """Whether this is a sustained bulk flow, which must not pause for the other side."""
        return self.kind == "bulk" and self.amount > 0

    @property
    def parts(self) -> int:
        """The number of parts in which `amount` is sent.

        Parts that take turns with the other side's are small, so that the machine's drift cancels.
        """
        return 10 if self.is_unbroken else 50


@dataclass(frozen=True)
class Workload:
    """The declaration of one kind of traffic, or of one operation.

    --metrics can choose a workload that is named after one of its metrics.
    """

    name: str
    metrics: tuple[Metric, ...]
    forms: tuple[Form, ...] = ("peak",)
    in_gate: bool = True
    """Whether --against judges it when --metrics is not given."""
    probe: type | None = None
    """The agent's `Probe` that measures it."""
    tool_probe: type | None = None
    """A second `Probe`, which runs a standard tool, for a workload that the generator sends. It
    measures full speed, and everything under `--traffic tools`."""
    traffic: Traffic | None = None
    """What the generator sends, if the probe uses it."""
    affected_by: frozenset[ChangeKind] = ANY_CHANGE
    """The kinds of change that can move its metrics. A gate leaves it out for the others."""
    order: int = LAST
    """Bundled workloads follow one another on a build by this number, and then by name."""
    area: str = ""
    """The bundled operations of one area make one test."""
    manner: Manner = "in_turns"
    turns: int = 1
    """The number of turns in each repeat, for an operation or for traffic with `per_turn`."""
    has_streams: bool = False
    """--streams applies to it."""
    has_directions: bool = True
    """If it has none, one run along a path tries both ways."""
    repeats_on_ipv6: bool = False
    """A gate runs it over IPv6 as well as over IPv4."""
    starts_slowly: bool = False
    """The tool takes seconds to start, so the flow is opened at the start of a repeat."""
    needs_long_slices: bool = False
    """The tool's figures are disturbed by each pause."""
    is_optional: bool = False
    """A healthy fabric may not carry it. If the old side does not, it is not covered."""
    is_coarse: bool = False
    """The tolerance is wide, so a gate gives the workload few slices at first."""
    is_special: bool = False
    """Only some fabrics have it, so it runs only in tests whose `metrics` marker names it."""
    needs_cold_path: bool = False
    """The probe flushes what the path has learned, which cannot be done to an existing network."""
    writes_single_packets: bool = False
    """On a single core, each write of this bulk flow is sized to make one GSO packet."""
    is_about_outages: bool = False
    """The outages are what it is run for, so a report draws them even if its checks pass."""
    is_gross: bool = False
    """The workload fails badly or not at all, so a few repeats are enough to judge it."""
    needs_own_builds: bool = False
    """It must not follow another test's workloads on a build. One with no `order` never does."""
    stands_alone: bool = False
    """It shares no state with the workloads before it, so it is repeated without them."""
    omitted_metrics: tuple[Metric, ...] = ()
    """The usual figures that an operation does not give, or those that a walk has replaced.
    Limits files may still name them, and older results hold them."""

    def sent_by(self, source: TrafficSource) -> "Workload | None":
        """Return the workload as that source of traffic runs it, or None if it cannot."""
        if not self.has_probe or (not self.traffic and self.manner in ("in_turns", "operation")):
            return self
        if source == "generator":
            # The generator starts at once, and pauses only between two exchanges.
            return replace(self, starts_slowly=False, needs_long_slices=False)
        if self.tool_probe:
            return replace(self, probe=self.tool_probe, traffic=None, is_optional=False)
        return None

    def is_noisy(self, form: Form, metric: Metric) -> bool:
        """Return whether that figure differs widely from one repeat to the next."""
        is_bulk = self.has_streams or bool(self.traffic and self.traffic.on_every_core)
        # Short bulk flows on all cores share those cores by chance.
        return metric.is_tail or (is_bulk and form == "unconstrained")

    def metrics_on(self, has_own_kernel: bool) -> list[Metric]:
        """Return the metrics that it gives on a guest, or else on the machine's own kernel."""
        return [metric for metric in self.metrics if has_own_kernel or not metric.needs_own_kernel]

    def has_metric(self, name: str) -> bool:
        return any(metric.name == name for metric in self.metrics)

    def nearest_form(self, form: Form) -> Form:
        """Return that form if the workload has it, and otherwise its first paired form."""
        return form if form in self.forms else self.paired_forms[0]

    def feeling(self, topic: Topic, *names: str) -> "Workload":
        """Return the workload with those metrics, or else all of them, feeling that topic."""
        metrics = []
        for metric in self.metrics:
            is_chosen = metric.name in names or not names
            metrics.append(replace(metric, feels=topic) if is_chosen else metric)
        return replace(self, metrics=tuple(metrics))

    @property
    def has_probe(self) -> bool:
        return self.manner not in ("walk", "reach")

    @property
    def can_be_chosen(self) -> bool:
        """Whether --metrics can name it."""
        return self.has_metric(self.name)

    @property
    def is_repeated_when_aged(self) -> bool:
        """Whether it runs again after the sustained traffic.

        Short flows do. So does the fabric at rest, which shows what the traffic has left behind.
        """
        return self.manner == "in_turns" or self.is_at_rest

    @property
    def is_at_rest(self) -> bool:
        """Whether it sends nothing, and only watches what the fabric does by itself."""
        return self.manner == "at_once" and not self.traffic

    @property
    def is_lasting(self) -> bool:
        """Whether it takes seconds. A gate then gives it one repeat, if that one looks well."""
        if self.manner in ("sustained", "idle"):
            return True
        return bool(self.traffic and (self.traffic.kind == "held" or self.traffic.pause))

    @property
    def is_brief(self) -> bool:
        """Whether it is both gross and quick. A gate gives those a few repeats of their own."""
        return self.is_gross and not self.is_lasting

    @property
    def paired_forms(self) -> list[Form]:
        """The forms in which two sides are compared. Ratios and baselines take the first."""
        return [form for form in self.forms if form != "peak"] or ["peak"]


def metrics_of(workloads: Iterable[Workload]) -> dict[str, Metric]:
    """Return all metrics of those workloads, by name."""
    return {metric.name: metric for workload in workloads for metric in workload.metrics}


@dataclass(frozen=True)
class Load:
    """A workload, as it is run between two of a fabric's endpoints."""

    workload: str
    form: Form
    direction: Direction = "forward"
    streams: int = 1
    rate: float | None = None
    """The Gbit/s that the `offered` workload sends. With None, it sends as fast as it can."""
    ip: Family = 4
    stage: Stage = "fresh"
    only_metric: str = ""
    """A diagnosis looks into this metric, so the probe may leave out the work for its others."""

    @property
    def is_single_core_flow(self) -> bool:
        """Whether it is one stream on a single core."""
        return self.form == "quiet" and self.streams == 1


@dataclass(frozen=True)
class Length:
    """How long a run at full speed lasts."""

    seconds: int = 1
    bytes: int | None = None
    """The amount to send, for a tool whose published figures used a size and not a time."""
    offer_seconds: float = 0.3
    """The time for each offered rate of a sweep or a search."""
    short_seconds: float | None = None
    """A tool that accepts fractions of a second runs for this long, and not for `seconds`."""


@dataclass(frozen=True)
class Timeline:
    """The times at which a steady beat of packets did not get through, in seconds."""

    seconds: float
    """The length of the whole timeline."""
    outages: tuple[tuple[float, float], ...]
    """The start and the length of each outage."""

    @property
    def longest(self) -> float:
        return max((length for _, length in self.outages), default=0)


@dataclass
class Reading:
    """The figures of one load in one repeat."""

    values: dict[str, float]
    """The figures by metric. Each is above 0, unless its metric has a base or is exact."""
    counts: dict[str, float] = field(default_factory=dict)
    """Figures that explain the values: CPU, loss, retransmits, drops, upcalls."""
    settings: dict[str, str] = field(default_factory=dict)
    """The conditions of the measurement, such as the congestion control."""
    carried: dict[str, float] = field(default_factory=dict)
    """The `seconds` that were measured, and the number of each kind of item that arrived."""
    timeline: Timeline | None = None
    """The outages of the worst turn."""
    sets: dict[str, frozenset[str]] = field(default_factory=dict)
    """The values of the exact metrics that are sets of strings, by metric."""


@dataclass(frozen=True)
class Usage:
    """The CPU time and memory of a sandbox's processes, other than the agent and the generator."""

    seconds: float
    """The time on the target's clock at which this was read."""
    cpu_seconds: float
    """The running total of CPU time."""
    megabytes_by_program: dict[str, float]

    @property
    def megabytes(self) -> float:
        return sum(self.megabytes_by_program.values())

    def cores_since(self, before: "Usage") -> float:
        """Return the mean number of cores in use since that earlier reading."""
        return max(0, self.cpu_seconds - before.cpu_seconds) / (self.seconds - before.seconds)
