"""A floor that follows the peak of a bare veth pair in the same rounds."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fabricbench.claims.checks import PendingCheck
from fabricbench.model.limits import Limit, ScaledFloor
from fabricbench.report.wording import number, with_unit
from fabricbench.sampling.rounds import Cell, Round


def following(check: PendingCheck, floor: ScaledFloor, yardstick: Cell) -> PendingCheck:
    return _ScaledCheck(**vars(check), floor=floor, yardstick=yardstick)


@dataclass(frozen=True, kw_only=True)
class _ScaledCheck(PendingCheck):
    floor: ScaledFloor
    yardstick: Cell
    is_backstop: bool = False

    def given(self, rounds: Sequence[Round]) -> PendingCheck:
        floor = self.floor
        scaled = floor.share * statistics.geometric_mean(self._of_pair(rounds))
        limit = max(scaled, floor.backstop)
        # With the plain floor's source, so that `calibrate` writes an absolute one.
        known = Limit(limit, floor.source, floor.provisional)
        return replace(self, limit=known, is_backstop=limit != scaled)

    def samples(self, rounds: Sequence[Round]) -> list[float]:
        """As if the pair's speed had been steady, so that the interval is that of the share."""
        own, pair = super().samples(rounds), self._of_pair(rounds)
        if self.is_backstop:
            return own
        mean = statistics.geometric_mean(pair)
        return [ours * mean / theirs for ours, theirs in zip(own, pair, strict=True)]

    def _of_pair(self, rounds: Sequence[Round]) -> list[float]:
        return [each[self.yardstick].values["tcp"] for each in rounds]

    def _details(self, rounds: Sequence[Round]) -> Iterator[str]:
        yield from super()._details(rounds)
        pair = with_unit(statistics.geometric_mean(self._of_pair(rounds)), self._unit)
        pair += " of tcp" * (self.metric.name != "tcp")
        if self.is_backstop:
            yield f"the limit is the least for any machine, since bare veth gave only {pair}"
        else:
            yield f"the limit is {number(self.floor.share)} times bare veth's {pair}"
