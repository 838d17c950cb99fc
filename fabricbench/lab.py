"""What a whole run shares: its sites, its samples and its results."""

from pathlib import Path

from fabricbench.pace import Pace, pace_for
from fabricbench.plan import Plan
from fabricbench.results import REFERENCE, SUBJECT, Results
from fabricbench.station import Station
from fabricbench.trial import Side, Trial


class Lab:
    def __init__(self, plan: Plan, logs: Path, tests: int = 1) -> None:
        self.plan = plan
        self.tests = tests
        """How many tests share the run's false-alarm rate."""
        self.pace = pace_for(plan.profile, plan.site)
        self.results = Results(profile=plan.profile)
        # What is reused is not replicated, and would keep what a tune script did to it.
        self.subject = Station(
            SUBJECT, plan.site, logs, reuses=not (plan.reference or plan.site.tune)
        )
        self.reference = Station(REFERENCE, plan.reference, logs) if plan.reference else None
        self.stations = [station for station in (self.subject, self.reference) if station]
        for station in self.stations:
            self.results.environment[station.name] = station.environment
        self._trials: dict[tuple[Side, ...], Trial] = {}

    def trial(self, sides: tuple[Side, ...], pace: Pace) -> Trial:
        """Tests about the same fabrics share their samples."""
        return self._trials.setdefault(sides, Trial(sides, pace))

    def forget_samples(self) -> None:
        self._trials.clear()

    def close(self) -> None:
        for station in self.stations:
            station.close()
