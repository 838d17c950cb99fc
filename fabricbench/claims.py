"""What a test asserts: `throughput(a).reaches(2)`, `throughput(a) / throughput(b) >= 0.9`.

A claim samples when it is compared. It is true if it passes, and raises otherwise.
"""

from dataclasses import dataclass, replace

from fabricbench import wording
from fabricbench.bench import Bench, Fabric, Question
from fabricbench.errors import ClaimFailed, Inconclusive
from fabricbench.judge import PEAK_LOOKS, estimate_peak
from fabricbench.metrics import METRICS, Direction, Form, Load
from fabricbench.results import Check


@dataclass(frozen=True)
class Figure:
    fabric: Fabric
    metric: str
    direction: Direction

    def load(self, form: Form) -> Load:
        probe = METRICS[self.metric].probe
        return Load(probe, form, self.direction, self.fabric.streams if probe == "tcp" else 1)

    def reaches(self, limit: float) -> bool:
        """The peak is no worse than `limit`: no lower for a rate, no higher for a latency."""
        fabric, bench = self.fabric, self.fabric.bench
        question = Question(
            kind="floor",
            subject=fabric.name,
            metric=self.metric,
            load=self.load("quiet"),
            side=fabric.side,
            limit=limit,
            at_most=not METRICS[self.metric].higher_is_better,
        )
        if bench.lab.plan.site.clock == "instructions":  # where only the quiet form repeats
            return uphold(bench, bench.decide([question]))
        peak = replace(question, load=self.load("peak"), estimator=estimate_peak)
        # The quiet form is what a later --baseline run compares with.
        return uphold(bench, bench.decide([peak], also=[question.load], looks=PEAK_LOOKS))

    def __truediv__(self, other: "Figure") -> "Ratio":
        if (self.metric, self.load("quiet")) != (other.metric, other.load("quiet")):
            raise ValueError("a ratio needs the same metric, direction and streams on both sides")
        return Ratio(self, other)


@dataclass(frozen=True)
class Ratio:
    top: Figure
    bottom: Figure

    def __ge__(self, limit: float) -> bool:
        return self._holds(limit, at_most=False)

    def __le__(self, limit: float) -> bool:
        return self._holds(limit, at_most=True)

    def _holds(self, limit: float, at_most: bool) -> bool:
        top, bottom = self.top.fabric, self.bottom.fabric
        question = Question(
            kind="ratio",
            subject=f"{top.name} / {bottom.topology.name}",
            metric=self.top.metric,
            load=self.top.load("quiet"),
            side=top.side,
            limit=limit,
            over=bottom.side,
            at_most=at_most,
        )
        return uphold(top.bench, top.bench.decide([question]))


def measure(fabric: Fabric, metric: str, direction: Direction = "forward") -> Figure:
    if metric not in METRICS:
        raise ValueError(f"there is no metric {metric!r}; the metrics are {', '.join(METRICS)}")
    return Figure(fabric, metric, direction)


def throughput(fabric: Fabric, direction: Direction = "forward") -> Figure:
    return measure(fabric, "tcp", direction)


def uphold(bench: Bench, checks: list[Check]) -> bool:
    """Raise unless every check has passed."""
    datapath = bench.lab.plan.site.datapath
    lines = []
    for check in sorted(checks, key=lambda check: check.verdict):
        if check.verdict != "pass":
            undecided = "inconclusive: " if check.verdict == "inconclusive" else ""
            lines.append(f"{undecided}{wording.sentence(check)}; {datapath} datapath")
            lines += [f"    {reason}" for reason in check.reasons]
    if any(check.verdict == "fail" for check in checks):
        raise ClaimFailed("\n".join(lines))
    if lines:
        raise Inconclusive("\n".join(lines))
    return True
