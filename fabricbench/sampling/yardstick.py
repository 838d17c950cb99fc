"""A bare veth pair, whose peak in each round says how fast the machine is just then."""

from collections.abc import Mapping
from dataclasses import dataclass

from fabricbench.model.workloads import Load, Workload
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.rounds import Cell, Round, Side, Turns
from fabricbench.sampling.schedule import Schedule
from fabricbench.target.builds import build_all, kill
from fabricbench.topology import Namespace, Port, Topology, Veth

# Also for nuttcp, whose own rate over veth rises on a busy machine, where its writes get batched.
_LOAD = Load("tcp", "peak")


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
        return self.side, _LOAD

    def serves(self, load: Load) -> bool:
        """Several streams spread over the cores, which some fabrics can use and others cannot."""
        return load.form == "peak" and load.streams == 1 and load.workload in self.workloads

    def measure(
        self, schedule: Schedule, workloads: Mapping[str, Workload], budget: Budget
    ) -> Round:
        build = self.side.new_build()
        try:
            build_all([build])
            turns = Turns({self.side: build}, [self.side], schedule, workloads, budget=budget)
            return turns.measure([_LOAD], {})
        finally:
            kill([build])
