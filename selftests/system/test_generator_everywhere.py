"""`--traffic generator` inside containers and VMs."""

from contextlib import closing
from dataclasses import replace

import pytest

from fabricbench.claims.bench import Bench
from fabricbench.model.workloads import Load
from fabricbench.sampling.run import Run
from topologies.docker_network import published
from topologies.vm_wiring import WIRINGS


@pytest.fixture
def workbench(local_plan, tmp_path):
    with closing(Run(replace(local_plan, traffic="generator"), tmp_path)) as run:
        yield Bench(run, "selftest")


@pytest.mark.parametrize(
    ("topology", "direction"),
    [(published("nat"), "host_to_container"), (WIRINGS["neutron_veth"]("vm"), "vm_to_vm")],
    ids=["container", "vm"],
)
def test_every_workload_runs_in_containers_and_vms(workbench, topology, direction):
    fabric, workloads = workbench.fabric(topology), workbench.run.registry.workloads.values()
    loads = [Load(k.name, k.paired_forms[0], direction) for k in workloads if k.in_gate]
    # The userspace datapath of OVS 3.1 drops a UDP GSO batch.
    assert {each.workload for each in workbench.sampler.survey(fabric.side, loads)} <= {"udp_gso"}
    measured = [load for load in loads if workbench.sampler.readings(fabric.side, load)]
    assert len(measured) >= len(loads) - 1 >= 9
