"""Make a workload's probe."""

from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.probes.route import Route
from fabricbench.model.workloads import Load, Traffic, Workload


def generated_flow(route: Route, load: Load, workload: Workload, traffic: Traffic) -> FlowProbe:
    assert workload.probe
    flow: FlowProbe = workload.probe(route, load, workload)
    return flow
