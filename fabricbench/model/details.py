"""What a check has to say beside its figure. `report/stored_text.py` puts these into words."""

from dataclasses import dataclass
from typing import Literal

from fabricbench.stats.sequential import Verdict


@dataclass(frozen=True)
class BothFigures:
    """The two figures behind a ratio, in the metric's own unit."""

    top: float
    bottom: float
    unit: str


@dataclass(frozen=True)
class StoredFigures:
    """This run's figure, and that of each baseline."""

    new: float
    stored: tuple[float, ...]
    unit: str
    core_speed_change: float | None
    """The share by which the core is faster now, if the check was corrected for that."""


@dataclass(frozen=True)
class AsSpeed:
    """A ratio of latencies was turned over, so that below 1 is worse."""


@dataclass(frozen=True)
class Silence:
    """The shortest time for which a workload's flow was idle before it was used again."""

    workload: str
    seconds: float


@dataclass(frozen=True)
class ConnectionsHeld:
    """The fewest connections that were open at once."""

    count: float


@dataclass(frozen=True)
class HeldBackByMaxRate:
    """--max-rate set the rate on this side, and the network did not."""

    side: str


@dataclass(frozen=True)
class SenderAtItsLimit:
    """The sender set the rate on this fabric, and the fabric did not."""

    fabric: str


@dataclass(frozen=True)
class ScaledMinimum:
    """The minimum follows the TCP rate of a bare veth pair."""

    veth_rate: float
    unit: str
    share: float | None
    """None if the pair was so slow that the least minimum for any machine applies."""


@dataclass(frozen=True)
class Death:
    """The traffic did not get through."""

    symptom: str
    """The message of the error that showed it."""


Detail = (
    BothFigures
    | StoredFigures
    | AsSpeed
    | Silence
    | ConnectionsHeld
    | HeldBackByMaxRate
    | SenderAtItsLimit
    | ScaledMinimum
    | Death
)


@dataclass(frozen=True)
class Remedy:
    """What would decide an inconclusive check. The other fields are those of `more_time`."""

    kind: Literal["more_time", "more_baselines", "none"]
    likely_verdict: Verdict = "inconclusive"
    further_seconds: float = 0
    budget_minutes: int | None = None
    """The --budget that gives this check alone enough time."""
    precision_percent: float | None = None
    """The --precision to ask for instead, if it needs more repeats than a run usually takes."""


@dataclass(frozen=True)
class Sustained:
    """What one repeat of a sustained workload carried, on average."""

    direction: str
    item: str
    """What is counted, such as `byte` or `connection`."""
    amount: float
    seconds: float
    short_of: float | None = None
    """The amount that it should have carried, if it fell well short of that."""
