"""A floor that follows a bare veth pair, whose peak says how fast the machine is just then."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fabricbench.claims.checks import PendingCheck
from fabricbench.model.limits import Limit, ScaledFloor
from fabricbench.model.workloads import Load
from fabricbench.report.wording import number, with_unit
from fabricbench.sampling.protocol import Cell, Readings, Side
from fabricbench.topology import Namespace, Port, Topology, Veth


def bare_veth(offloads: bool) -> Topology:
    """It is never tuned, or a script that slows every fabric would lower their floors too."""
    ends = Port("left", address="10.77.0.1/24"), Port("right", address="10.77.0.2/24")
    return Topology(
        name="bare-veth",
        nodes=tuple(Namespace(end.node) for end in ends),
        links=(Veth(*ends),),
        sender="left",
        receiver="right",
        offloads=offloads,
        takes_tune=False,
    )


@dataclass(frozen=True)
class Yardstick:
    side: Side
    workloads: frozenset[str]

    @property
    def cell(self) -> Cell:
        """Also for nuttcp, whose own rate over veth rises on a busy machine."""
        return self.side, Load("tcp", "peak")

    def serves(self, load: Load) -> bool:
        """Several streams spread over the cores, which some fabrics can use and others cannot."""
        return load.form == "peak" and load.streams == 1 and load.workload in self.workloads


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledCheck(PendingCheck):
    floor: ScaledFloor
    yardstick: Cell
    is_backstop: bool = False

    def given(self, rounds: Sequence[Readings]) -> PendingCheck:
        floor = self.floor
        scaled = floor.share * statistics.geometric_mean(self._of_pair(rounds))
        limit = max(scaled, floor.backstop)
        # With the plain floor's source, so that `calibrate` writes an absolute one.
        known = Limit(limit, floor.source, floor.provisional)
        return replace(self, limit=known, is_backstop=limit != scaled)

    @property
    def cells(self) -> tuple[Cell, ...]:
        return *self.tops, self.yardstick

    def logs(self, rounds: Sequence[Readings]) -> list[float]:
        """As if the pair's speed had been steady, so that the interval is that of the share."""
        own, pair = super().logs(rounds), [math.log(each) for each in self._of_pair(rounds)]
        mean = statistics.fmean(pair)
        return own if self.is_backstop else [a + mean - b for a, b in zip(own, pair, strict=True)]

    def details(self, rounds: Sequence[Readings]) -> Iterator[str]:
        yield from super().details(rounds)
        pair = with_unit(statistics.geometric_mean(self._of_pair(rounds)), self.unit)
        pair += " of tcp" * (self.metric.name != "tcp")
        if self.is_backstop:
            yield f"the minimum is the least for any machine, as a bare veth pair gave only {pair}"
        else:
            yield f"the minimum is {number(self.floor.share)} times a bare veth pair's {pair}"

    def _of_pair(self, rounds: Sequence[Readings]) -> list[float]:
        return [each[self.yardstick].values["tcp"] for each in rounds]
