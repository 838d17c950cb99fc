"""What is measured: the metrics, their units, and the loads that produce them."""

from dataclasses import dataclass, field
from typing import Literal

Clock = Literal["wall", "instructions"]
Direction = str
"""`forward`, `reverse`, or one that a topology names."""
Form = Literal["peak", "quiet", "unconstrained"]
"""`peak` is a plain run of the tool. The other two are long flows read in slices: `quiet` on one
core with a fixed window, `unconstrained` with the site's own settings on every core."""

YARDSTICK = "yardstick_us"
"""The count that says how fast the core itself was during a reading."""

SENDER_BOUND = "sender_bound"
"""The count that is 1 if the sender, and not the fabric, set the rate."""

FIRST_PORT = 5201
LONGEST_FLOW_SECONDS = 600

DIRECTIONS: tuple[Direction, ...] = ("forward", "reverse")


@dataclass(frozen=True)
class Metric:
    name: str
    probe: str
    wall_unit: str
    # The same number on a clock that advances a nanosecond an instruction.
    instruction_unit: str
    higher_is_better: bool = True
    has_flow: bool = True
    """Otherwise it has only the peak form."""

    def unit(self, clock: Clock) -> str:
        return self.wall_unit if clock == "wall" else self.instruction_unit


METRICS = {
    metric.name: metric
    for metric in (
        Metric("tcp", "tcp", "Gbit/s", "bit/instr"),
        Metric("udp", "udp", "kpps", "packets/Minstr"),
        Metric("latency", "latency", "µs", "kinstr", higher_is_better=False),
        Metric("latency_p99", "latency", "µs", "kinstr", higher_is_better=False),
        Metric("connect", "connect", "kconn/s", "conn/Minstr"),
        Metric("nuttcp", "nuttcp", "Gbit/s", "bit/instr"),
        Metric("pdr", "pdr", "Gbit/s", "bit/instr", has_flow=False),
        Metric("udp_sent", "offered", "Gbit/s", "bit/instr", has_flow=False),
        Metric("udp_received", "offered", "Gbit/s", "bit/instr", has_flow=False),
    )
}
PROBE_NAMES = tuple(name for name, metric in METRICS.items() if metric.probe == name)
"""What --metrics chooses from."""
GATE_PROBES = ("tcp", "udp", "latency", "connect")
"""Most faults barely show in one TCP stream, so a change is judged on all of these."""


@dataclass(frozen=True)
class Load:
    """One kind of traffic between a fabric's endpoints."""

    probe: str
    form: Form
    direction: Direction = "forward"
    streams: int = 1
    rate: float | None = None
    """In Gbit/s, for the `offered` probe. None is as fast as the sender can."""

    @property
    def is_one_quiet_flow(self) -> bool:
        return self.form == "quiet" and self.streams == 1

    @property
    def metrics(self) -> list[Metric]:
        return [metric for metric in METRICS.values() if metric.probe == self.probe]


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
    """What one load yielded on one instance of a fabric."""

    values: dict[str, float]
    counts: dict[str, float] = field(default_factory=dict)
    """Figures that explain the values: CPU, loss, retransmits, drops, upcalls."""
    settings: dict[str, str] = field(default_factory=dict)
