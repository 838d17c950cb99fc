"""The generator's workloads inside containers and VMs."""

import pytest

from fabricbench.model.workloads import Load
from topologies.docker_network import published
from topologies.vm_wiring import WIRINGS

KERNEL_WITHOUT_SCTP = "no socket (Protocol not supported)"
# The receiver of idle_multicast sends to a port that the security group has not opened.
# The userspace datapath of OVS 3.1 drops a UDP GSO batch.
NOT_THROUGH_NEUTRON = {"idle_multicast", "udp_gso"}


@pytest.mark.parametrize(
    ("topology", "direction", "not_carried"),
    [
        (published("nat"), "host_to_container", set()),
        (WIRINGS["neutron_veth"]("vm"), "vm_to_vm", NOT_THROUGH_NEUTRON),
    ],
    ids=["container", "vm"],
)
def test_every_workload_runs_in_containers_and_vms(workbench, topology, direction, not_carried):
    workbench.fabric(topology)
    workloads = workbench.run.registry.workloads.values()
    of_the_gate = [
        workload for workload in workloads if workload.in_gate and not workload.is_special
    ]
    loads = [Load(workload.name, workload.paired_forms[0], direction) for workload in of_the_gate]
    taken = workbench.sampler.sample(workbench.protocol(loads))
    dead = {
        load.workload
        for (_, load), symptom in taken.deaths.items()
        if not (load.workload == "sctp_latency" and KERNEL_WITHOUT_SCTP in symptom)
    }
    assert dead <= not_carried
    assert len(taken.readings) == len(loads) - len(taken.deaths) >= 14
