"""Put candidates in order from the gaps between them, and say in words what sets each apart."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations

from fabricbench.claims.bench import Fabric
from fabricbench.model.results import Gap, RankedRow, Ranking, Standing
from fabricbench.model.workloads import Load, Metric
from fabricbench.report import wording
from fabricbench.sampling.protocol import Side
from fabricbench.stats.ranking import Difference, places

_MOST_NAMED = 3


@dataclass(frozen=True)
class Gaps:
    """One metric of one load, between every two of the sides that carry it."""

    load: Load
    metric: Metric
    builds: int
    values: dict[Side, float]
    gaps: dict[tuple[Side, Side], Gap]
    is_coarse: bool
    """A noisy or sustained load can show a gross difference, but seldom that there is none."""

    @property
    def traffic(self) -> str:
        return wording.of_load(self.load, self.metric.name)

    def between(self, ours: Side, theirs: Side) -> Gap:
        """One that does not carry it is slower than one that does."""
        if gap := self.gaps.get((ours, theirs)):
            return gap
        if (ours in self.values) == (theirs in self.values):
            return Gap(1, (1, 1), "same")
        return Gap(math.inf, (1, 1), "faster") if ours in self.values else Gap(0, (0, 0), "slower")


def are_in_order(ours: Side, theirs: Side, rows: Sequence[Gaps]) -> bool:
    """Whether one is behind the other, wherever in their intervals the undecided rows lie."""
    return _is_behind(ours, theirs, rows) or _is_behind(theirs, ours, rows)


def _is_behind(ours: Side, theirs: Side, rows: Sequence[Gaps]) -> bool:
    """Tell whether our candidate surely ranks below theirs.

    It must lose more rows than it wins. If undecided rows could still even that count, it must
    also lose by more than those rows could gain.
    """
    gaps = [(row.between(ours, theirs), row.is_coarse) for row in rows]
    lost = [gap.ratio for gap, _ in gaps if gap.difference == "slower"]
    won = [gap.ratio for gap, _ in gaps if gap.difference == "faster"]
    may_win = [
        gap.interval[1]
        for gap, is_coarse in gaps
        if gap.difference == "undecided" and gap.interval[1] > 1 and not is_coarse
    ]
    if len(lost) <= len(won):
        return False
    return len(lost) > len(won) + len(may_win) or math.prod([*lost, *won, *may_win]) < 1


def ranking_of(
    fabric: Fabric, rows: Sequence[Gaps], broken: Mapping[Side, str], uncarried: Sequence[str]
) -> Ranking:
    bench = fabric.bench
    entered = zip(bench.run.connections, bench.plan.candidates, strict=True)
    names = {Side(connection, fabric.topology): each.name for connection, each in entered}
    sides = [side for side in names if side not in broken]
    sides = sorted(sides, key=lambda side: _handicap(side, sides, rows))
    differences: dict[tuple[str, str], list[Difference]] = {
        (names[ours], names[theirs]): [each.between(ours, theirs).difference for each in rows]
        for ours, theirs in permutations(sides, 2)
    }
    place = places([names[side] for side in sides], differences)
    standings = [
        Standing(names[side], side.connection.name, place.get(names[side]), broken.get(side, ""))
        for side in (*sides, *broken)
    ]
    findings = [_finding(worse, better, names, rows) for better, worse in pairwise(sides)]
    findings += [f"{names[side]} broke, and is not ranked." for side in broken]
    if uncarried and sides:
        findings.append(f"No candidate carries {'; '.join(uncarried)}.")
    return Ranking(bench.test, fabric.name, standings, list(_rows(rows, names)), findings)


def _handicap(side: Side, sides: Sequence[Side], rows: Sequence[Gaps]) -> tuple[int, int, float]:
    """Dead loads count first, then real differences, and the mere figures last."""
    gaps = [each.between(side, other) for each in rows for other in sides if other != side]
    losses = sum((gap.difference == "slower") - (gap.difference == "faster") for gap in gaps)
    speed = sum(math.log(gap.ratio) for gap in gaps if 0 < gap.ratio < math.inf)
    return sum(side not in each.values for each in rows), losses, -speed


def _finding(ours: Side, theirs: Side, names: Mapping[Side, str], rows: Sequence[Gaps]) -> str:
    gaps = [(each.traffic, each.between(ours, theirs)) for each in rows]
    gaps.sort(key=lambda each: each[1].ratio)
    parts = []
    for kind, ordered in (("slower", gaps), ("faster", gaps[::-1])):
        if real := [(traffic, gap) for traffic, gap in ordered if gap.difference == kind]:
            most = "; ".join(f"{name} ({_size(gap)})" for name, gap in real[:_MOST_NAMED])
            parts.append(f"{kind} on {len(real)} of {len(gaps)}, most on {most}")
    undecided = sum(gap.difference == "undecided" for _, gap in gaps)
    rest = f" {undecided} of {len(gaps)} are undecided." if undecided else ""
    if not parts:
        return f"{names[theirs]} and {names[ours]} tie: no difference is real.{rest}"
    return f"Beside {names[theirs]}, {names[ours]} is {'. It is '.join(parts)}.{rest}"


def _size(gap: Gap) -> str:
    dead = {0: "dead", math.inf: "dead on the other"}
    return dead.get(gap.ratio) or f"by {wording.percent(abs(gap.ratio - 1))}"


def _rows(rows: Sequence[Gaps], names: Mapping[Side, str]) -> Iterator[RankedRow]:
    for each in rows:
        base, *others = each.values
        yield RankedRow(
            traffic=each.traffic,
            form=each.load.form,
            instances=each.builds,
            base=names[base],
            value=each.values[base],
            unit=each.metric.unit(base.connection.target.clock),
            gaps={names[side]: each.gaps[side, base] for side in others},
        )
