"""What is measured: workloads, their metrics, and the loads and readings that come of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Clock = Literal["wall", "instructions"]
Direction = str
"""`forward`, `reverse`, or one that a topology names."""
Form = Literal["peak", "quiet", "unconstrained"]
"""`peak` is a plain run of the tool. The other two are long flows read in slices: `quiet` on one
core with a fixed window, `unconstrained` with the target's own settings on every core."""

CPU_CALIBRATION = "yardstick_us"
"""The count that says how fast the core itself was during a reading. Format 1 fixes its name."""

SENDER_BOUND = "sender_bound"
"""The count that is 1 if the sender, and not the fabric, set the rate."""

LONGEST_FLOW_SECONDS = 600

DIRECTIONS: tuple[Direction, ...] = ("forward", "reverse")


@dataclass(frozen=True)
class Metric:
    name: str
    wall_unit: str
    instruction_unit: str = ""
    """Of the same number on a clock that advances a nanosecond an instruction."""
    higher_is_better: bool = True

    def unit(self, clock: Clock) -> str:
        if clock == "wall":
            return self.wall_unit
        return self.instruction_unit or f"{self.wall_unit} at 1 ns/instr"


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
    """Its flow is opened first and measured last."""
    needs_long_slices: bool = False

    @property
    def can_be_chosen(self) -> bool:
        return any(metric.name == self.name for metric in self.metrics)

    @property
    def paired_form(self) -> Form:
        """The form in which it is compared."""
        return "quiet" if "quiet" in self.forms else "peak"


def _rate(name: str) -> Metric:
    return Metric(name, "Gbit/s", "bit/instr")


def _round_trip(name: str) -> Metric:
    return Metric(name, "µs", "kinstr", higher_is_better=False)


def metrics_of(workloads: Iterable[Workload]) -> dict[str, Metric]:
    return {metric.name: metric for workload in workloads for metric in workload.metrics}


_FLOW: tuple[Form, ...] = ("peak", "quiet")
# Most faults barely show in one TCP stream, so the gate has the first four.
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("tcp", (_rate("tcp"),), (*_FLOW, "unconstrained"), has_streams=True),
        Workload("udp", (Metric("udp", "kpps", "packets/Minstr"),), _FLOW),
        Workload(
            "latency",
            (_round_trip("latency"), _round_trip("latency_p99")),
            _FLOW,
            starts_slowly=True,
            needs_long_slices=True,  # a pause disturbs the tail
        ),
        Workload("connect", (Metric("connect", "kconn/s", "conn/Minstr"),), _FLOW),
        Workload("nuttcp", (_rate("nuttcp"),), _FLOW, in_gate=False),
        Workload("pdr", (_rate("pdr"),), in_gate=False),
        Workload("offered", (_rate("udp_sent"), _rate("udp_received")), in_gate=False),
    )
}
"""The bundled ones. A run's registry also has its suite's."""
METRICS = metrics_of(WORKLOADS.values())
METRIC_CHOICES = tuple(name for name, each in WORKLOADS.items() if each.can_be_chosen)
GATE_WORKLOADS = tuple(name for name, each in WORKLOADS.items() if each.in_gate)


@dataclass(frozen=True)
class Load:
    """A workload, as it is run between two of a fabric's endpoints."""

    workload: str
    form: Form
    direction: Direction = "forward"
    streams: int = 1
    rate: float | None = None
    """In Gbit/s, for the `offered` workload. None is as fast as the sender can."""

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
    brief_seconds: float | None = None
    """In place of `seconds`, for one fast TCP stream between namespaces."""


@dataclass
class Reading:
    """What one load yielded on one build of a fabric."""

    values: dict[str, float]
    """By metric. Each is above 0."""
    counts: dict[str, float] = field(default_factory=dict)
    """Figures that explain the values: CPU, loss, retransmits, drops, upcalls."""
    settings: dict[str, str] = field(default_factory=dict)
