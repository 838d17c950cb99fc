"""The generator's workloads inside containers and VMs."""

import pytest

from fabricbench.model.workloads import Load
from topologies.docker_network import published
from topologies.vm_wiring import WIRINGS


@pytest.mark.parametrize(
    ("topology", "direction"),
    [(published("nat"), "host_to_container"), (WIRINGS["neutron_veth"]("vm"), "vm_to_vm")],
    ids=["container", "vm"],
)
def test_every_workload_runs_in_containers_and_vms(workbench, topology, direction):
    workbench.fabric(topology)
    workloads = workbench.run.registry.workloads.values()
    of_the_gate = [
        workload for workload in workloads if workload.in_gate and not workload.is_special
    ]
    loads = [Load(workload.name, workload.paired_forms[0], direction) for workload in of_the_gate]
    taken = workbench.sampler.sample(workbench.protocol(loads))
    # The userspace datapath of OVS 3.1 drops a UDP GSO batch.
    assert {load.workload for _, load in taken.deaths} <= {"udp_gso"}
    assert len(taken.readings) >= len(loads) - 1 >= 14
