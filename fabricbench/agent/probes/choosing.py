"""Which class runs a flow of the generator's."""

from fabricbench.agent.probes import applications, under_load
from fabricbench.agent.probes.generated import GeneratedFlow
from fabricbench.agent.probes.route import Route
from fabricbench.model.workloads import Load, Traffic, Workload


def generated_flow(route: Route, load: Load, workload: Workload, traffic: Traffic) -> GeneratedFlow:
    kinds: dict[type[GeneratedFlow], object] = {
        under_load.Heartbeat: "late" in traffic.statistics,
        under_load.SustainedFlow: traffic.amount,
        under_load.BesideBulk: traffic.beside_bulk,
        applications.NumberedFlow: traffic.kind == "numbered",
        applications.HeldConnections: traffic.kind == "held",
        applications.IdleFlow: traffic.kind == "idle",
        applications.FirstPacket: traffic.is_cold,
        applications.OccasionalPacket: traffic.pause,
        applications.CountedFlow: traffic.per_turn,
    }
    chosen = next((kind for kind, suits in kinds.items() if suits), GeneratedFlow)
    return chosen(route, load, workload, traffic)
