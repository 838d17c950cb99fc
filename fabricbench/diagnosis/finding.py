"""One thing that was observed to differ between the sides, with how much it tells."""

from dataclasses import dataclass

from fabricbench.model.causes import MemoryOf, Observed
from fabricbench.model.topics import Topic


@dataclass(frozen=True)
class Finding:
    """An observation, with what the ranking needs to know of it."""

    observed: Observed
    weight: float
    """How likely it is to be the cause, or to lead there. Weights run from 0 to about 20."""
    topic: Topic | MemoryOf | None = None
    """Where the observation points, if it points anywhere."""
