"""Tell a script that hangs from one that a busy machine does not let run."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

# A script has ten times the time that it needs, so milder starving does not make it late.
_MOST_QUEUING_FOR_EACH_SECOND_RUN = 4
_LEAST_SHARE_OF_TIME_QUEUED = 0.5


class Scheduled(NamedTuple):
    """The seconds for which some threads have run, and have queued for a core."""

    running: float = 0
    queued: float = 0

    def since(self, earlier: "Scheduled") -> "Scheduled":
        return Scheduled(self.running - earlier.running, self.queued - earlier.queued)


def scheduled(thread: int) -> Scheduled:
    """Return what the scheduler has counted for a thread, as sched-stats.rst describes it."""
    try:
        running, queued, _ = Path(f"/proc/{thread}/schedstat").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return Scheduled()
    return Scheduled(int(running) / 1e9, int(queued) / 1e9)


def were_starved(threads: Iterable[Scheduled], seconds: float) -> bool:
    """Tell whether these threads spent that time queuing. Deadlocked or spinning ones do not."""
    running, queued = map(sum, zip(*threads, strict=True))
    return bool(
        queued > _MOST_QUEUING_FOR_EACH_SECOND_RUN * running
        and queued > _LEAST_SHARE_OF_TIME_QUEUED * seconds
    )
