"""Put the candidates of `fabricbench compare` in order, from the gaps between them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations

from fabricbench.claims.bench import Fabric
from fabricbench.model.results import Gap, LoadMetric, Neighbours, RankedRow, Ranking, Standing
from fabricbench.model.workloads import Load, Metric
from fabricbench.sampling.protocol import Side
from fabricbench.stats.ranking import Difference, places


@dataclass(frozen=True)
class Gaps:
    """One metric of one load, between every two of the candidates that carry it."""

    load: Load
    metric: Metric
    repeats: int
    values: dict[Side, float]
    gaps: dict[tuple[Side, Side], Gap]
    is_coarse: bool
    """A noisy or sustained load can show a gross difference, but seldom that there is none."""
    is_required: bool
    """The first candidate carries the load, so any other that does not has killed it."""

    def between(self, side: Side, other: Side) -> Gap:
        """Return one candidate's speed over another's. Not to carry the load is to be slower."""
        if (side, other) in self.gaps:
            return self.gaps[side, other]
        if side in self.values and other not in self.values:
            return Gap(math.inf, (1, 1), "faster")
        if other in self.values and side not in self.values:
            return Gap(0, (0, 0), "slower")
        return Gap(1, (1, 1), "same")


def are_in_order(side: Side, other: Side, rows: Sequence[Gaps]) -> bool:
    """Tell whether one is behind the other, wherever in their intervals the undecided rows lie."""
    if _kills(side, rows) != _kills(other, rows):
        return True
    return _is_behind(side, other, rows) or _is_behind(other, side, rows)


def ranking_of(
    fabric: Fabric, rows: Sequence[Gaps], broken: Mapping[Side, str], uncarried: Sequence[Load]
) -> Ranking:
    """Rank the candidates. `broken` has the error of each one that cannot be ranked."""
    bench = fabric.bench
    names = {
        Side(connection, fabric.topology): candidate.name
        for connection, candidate in zip(bench.run.connections, bench.plan.candidates, strict=True)
    }
    whole = [side for side in names if side not in broken]
    best_first = sorted(whole, key=lambda side: _handicap(side, whole, rows))

    differences: dict[tuple[str, str], list[Difference]] = {}
    for side, other in permutations(best_first, 2):
        gaps = [row.between(side, other) for row in rows]
        differences[names[side], names[other]] = [gap.difference for gap in gaps]
    place = places([names[side] for side in best_first], differences)
    standings = [
        Standing(names[side], side.connection.name, place.get(names[side]), broken.get(side, ""))
        for side in (*best_first, *broken)
    ]

    ranking = Ranking(bench.test, fabric.name, standings, list(_stored_rows(rows, names)))
    for upper, lower in pairwise(best_first):
        by_row = {LoadMetric(row.load, row.metric.name): row.between(lower, upper) for row in rows}
        ranking.neighbours.append(Neighbours(names[upper], names[lower], by_row))
    if whole:
        ranking.uncarried += uncarried
    return ranking


def _kills(side: Side, rows: Sequence[Gaps]) -> int:
    """Count the rows that the first candidate carries and this one does not."""
    return sum(row.is_required and side not in row.values for row in rows)


def _is_behind(side: Side, other: Side, rows: Sequence[Gaps]) -> bool:
    """Tell whether a candidate surely ranks below another that kills as many loads.

    It must lose more rows than it wins. If undecided rows could still even that count, it must
    also lose by more than those rows could gain.
    """
    lost, won, may_win = [], [], []
    for row in rows:
        gap = row.between(side, other)
        if gap.difference == "slower":
            lost.append(gap.ratio)
        elif gap.difference == "faster":
            won.append(gap.ratio)
        elif gap.difference == "undecided" and gap.interval[1] > 1 and not row.is_coarse:
            may_win.append(gap.interval[1])
    if len(lost) <= len(won):
        return False
    if len(lost) > len(won) + len(may_win):
        return True
    return math.prod(filter(_is_measured, [*lost, *won, *may_win])) < 1


def _handicap(side: Side, sides: Sequence[Side], rows: Sequence[Gaps]) -> tuple[int, int, float]:
    """Return what ranks a candidate: its kills first, then real differences, then mere figures."""
    gaps = [row.between(side, other) for row in rows for other in sides if other != side]
    losses = sum(gap.difference == "slower" for gap in gaps)
    wins = sum(gap.difference == "faster" for gap in gaps)
    speed = sum(math.log(gap.ratio) for gap in gaps if _is_measured(gap.ratio))
    return _kills(side, rows), losses - wins, -speed


def _is_measured(ratio: float) -> bool:
    """Tell whether both candidates carry the load. If one does not, the gap has no size."""
    return 0 < ratio < math.inf


def _stored_rows(rows: Sequence[Gaps], names: Mapping[Side, str]) -> Iterator[RankedRow]:
    for row in rows:
        base, *others = row.values
        yield RankedRow(
            traffic="",
            form=row.load.form,
            instances=row.repeats,
            base=names[base],
            value=row.values[base],
            unit=row.metric.unit(base.connection.target.clock),
            gaps={names[side]: row.gaps[side, base] for side in others},
            metric=row.metric.name,
            direction=row.load.direction,
            ip=row.load.ip,
        )
