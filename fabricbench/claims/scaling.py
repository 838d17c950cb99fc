"""A minimum that follows a bare veth pair, whose rate says how fast the machine is just then."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean

from fabricbench.claims.checks import PendingCheck
from fabricbench.model.details import Detail, ScaledMinimum
from fabricbench.model.limits import Limit, ScaledFloor
from fabricbench.model.workloads import Load
from fabricbench.sampling.protocol import Cell, Readings, Side
from fabricbench.topology import Namespace, Port, Topology, Veth


def bare_veth(offloads: bool) -> Topology:
    """Return the pair. It is never tuned, or a script that slows all would lower the minimums."""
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
    """The bare veth pair of a test, and the workloads whose minimums follow it."""

    side: Side
    workloads: frozenset[str]

    @property
    def cell(self) -> Cell:
        """The pair's TCP at full speed. nuttcp's own rate over veth rises on a busy machine."""
        return self.side, Load("tcp", "peak")

    def serves(self, load: Load) -> bool:
        """Tell whether a load's minimum follows the pair.

        That of several streams does not: they spread over the cores, which only some fabrics use.
        """
        return load.form == "peak" and load.streams == 1 and load.workload in self.workloads


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledCheck(PendingCheck):
    """A check whose minimum is a share of the veth pair's rate, and never below a backstop."""

    floor: ScaledFloor
    yardstick: Cell
    is_backstop: bool = False

    @property
    def cells(self) -> tuple[Cell, ...]:
        return *self.tops, self.yardstick

    def with_limit_for(self, rounds: Sequence[Readings]) -> PendingCheck:
        """Return the check with the minimum that the pair's rate in these rounds gives."""
        scaled = self.floor.share * geometric_mean(self._veth_rates(rounds))
        minimum = max(scaled, self.floor.backstop)
        # It keeps the plain minimum's source, so that `calibrate` writes an absolute one.
        limit = Limit(minimum, self.floor.source, self.floor.provisional)
        return replace(self, limit=limit, is_backstop=minimum != scaled)

    def logs(self, rounds: Sequence[Readings]) -> list[float]:
        """Correct each round as if the pair's rate were steady, so the interval is the share's."""
        logs = super().logs(rounds)
        if self.is_backstop:
            return logs
        veth_logs = [math.log(rate) for rate in self._veth_rates(rounds)]
        veth_mean = fmean(veth_logs)
        return [log + veth_mean - veth_log for log, veth_log in zip(logs, veth_logs, strict=True)]

    def details(self, rounds: Sequence[Readings]) -> Iterator[Detail]:
        yield from super().details(rounds)
        share = None if self.is_backstop else self.floor.share
        yield ScaledMinimum(geometric_mean(self._veth_rates(rounds)), self.unit, share)

    def _veth_rates(self, rounds: Sequence[Readings]) -> list[float]:
        return [readings[self.yardstick].values["tcp"] for readings in rounds]
