"""What is measured: the metrics, their units, and the loads that produce them."""

from dataclasses import dataclass, field
from typing import Literal

Clock = Literal["wall", "instructions"]
Direction = Literal["forward", "reverse"]
Form = Literal["peak", "quiet", "unconstrained"]
"""`peak` is a plain run of the tool. The other two are long flows read in slices: `quiet` on one
core with a fixed window, `unconstrained` with the site's own settings on every core."""

YARDSTICK = "yardstick_us"
"""The count that says how fast the core itself was during a reading."""

DIRECTIONS: tuple[Direction, ...] = ("forward", "reverse")


@dataclass(frozen=True)
class Metric:
    name: str
    probe: str
    wall_unit: str
    # The same number on a clock that advances a nanosecond an instruction.
    instruction_unit: str
    higher_is_better: bool = True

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
    )
}
PROBE_NAMES = tuple(dict.fromkeys(metric.probe for metric in METRICS.values()))


@dataclass(frozen=True)
class Load:
    """One kind of traffic between a fabric's endpoints."""

    probe: str
    form: Form
    direction: Direction = "forward"
    streams: int = 1

    @property
    def metrics(self) -> list[Metric]:
        return [metric for metric in METRICS.values() if metric.probe == self.probe]


@dataclass
class Reading:
    """What one load yielded on one instance of a fabric."""

    values: dict[str, float]
    counts: dict[str, float] = field(default_factory=dict)
    """Figures that explain the values: CPU, loss, retransmits, drops, upcalls."""
    settings: dict[str, str] = field(default_factory=dict)
