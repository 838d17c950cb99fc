"""A real, private Docker engine."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from traffic import A_FLOW, TCP_PAYLOAD_SHARE, assert_reads, bytes_in, one_reading, shape

from fabricbench.errors import FabricError
from fabricbench.host.cgroups import Janitor
from fabricbench.host.programs import require
from fabricbench.model.workloads import Load
from topologies.docker_network import bridge, host, ovs, published

pytestmark = pytest.mark.apart
INBOUND = "host_to_container"
ONE_TEST = ("-k", "docker_network and floor and tcp-bridge-host_to", "--metrics=tcp")


def docker(build, expression):
    """Evaluate an expression with `api`, a client of the private engine, as a tune script could."""
    code = f"import docker; api = docker.from_env().api; print({expression})"
    return build.run("host", sys.executable, "-c", code).strip()


def network_namespace_of(build, container):
    pid = docker(build, f"api.inspect_container('{container}')['State']['Pid']")
    return build.run("host", "readlink", f"/proc/{pid}/ns/net")


def test_only_a_host_network_container_shares_the_sandboxs_namespace(workbench):
    on_host_network = workbench.fabric(host())
    on_bridge = workbench.fabric(bridge())
    machines_namespace = str(Path("/proc/self/ns/net").readlink())
    for fabric, is_shared in ((on_host_network, True), (on_bridge, False)):
        sandboxs_namespace = fabric.run("host", "readlink", "/proc/self/ns/net")
        assert sandboxs_namespace.strip() != machines_namespace
        assert (network_namespace_of(fabric, "c1") == sandboxs_namespace) == is_shared


def test_the_tools_run_from_the_image(workbench):
    fabric = workbench.fabric(host())
    with pytest.raises(FabricError, match="cannot start ls"):
        fabric.run("c1", "ls")
    assert fabric.run("c1", "iperf3", "--version").startswith("iperf 3")


def test_the_ovs_networks_bytes_appear_on_the_ovs_ports(workbench):
    fabric = workbench.fabric(ovs())
    build = workbench.sampler.next_build(fabric.side)
    assert docker(build, "api.inspect_container('c1')['HostConfig']['NetworkMode']") == "none"
    one_reading(fabric, Load("tcp", "quiet", "container_to_container"))
    senders_port = build.run("host", "ovs-ofctl", "dump-ports", "br1", "to-c1")
    receivers_port = build.run("host", "ovs-ofctl", "dump-ports", "br1", "to-c2")
    taken_in = int(re.search(r"rx pkts=\d+, bytes=(\d+)", senders_port)[1])
    given_out = int(re.search(r"tx pkts=\d+, bytes=(\d+)", receivers_port)[1])
    assert min(taken_in, given_out) > A_FLOW


@pytest.mark.parametrize("through", ["nat", "proxy"])
def test_a_published_port_goes_the_way_that_it_claims(workbench, through):
    fabric = workbench.fabric(published(through))
    build = workbench.sampler.next_build(fabric.side)
    loads = [
        Load(probe, "quiet", INBOUND) for probe in ("tcp", "udp", "latency", "connect", "nuttcp")
    ]
    readings = workbench.sample([*loads, Load("nuttcp", "peak", INBOUND)])
    for load in loads:
        assert min(readings[fabric.side, load].values.values()) > 0
    translated = re.findall(r"\[(\d+):\d+\].*DNAT", build.run("host", "iptables-save", "-c"))
    assert (sum(map(int, translated)) > 0) == (through == "nat")
    assert (bytes_in(build, "host", "lo") > A_FLOW) == (through == "proxy")


def test_a_rate_into_a_container_is_that_of_a_known_cap(workbench):
    fabric = workbench.fabric(ovs())
    cap = partial(shape, fabric, "host", "to-c1", 100)
    assert_reads(0.1 * TCP_PAYLOAD_SHARE, 0.04, fabric, Load("tcp", "quiet", INBOUND), cap)


def test_one_engine_serves_fabric_after_fabric(workbench):
    workbench.run.close()
    engine_sockets = set()
    for network in (ovs, bridge, ovs):
        workbench.fabrics.clear()
        fabric = workbench.fabric(network())
        engine_sockets.add(fabric.run("host", "stat", "--format=%i %y", "/run/docker.sock"))
        devices = set(fabric.run("host", "ls", "/sys/class/net").split())
        assert ("to-c1" in devices) == (network is ovs)
        workbench.sample([])
    assert len(engine_sockets) == 1


def test_a_container_that_dies_is_an_error_with_its_status(workbench):
    fabric = workbench.fabric(bridge())
    docker(fabric, "api.kill('c2')")
    with pytest.raises(FabricError, match="container c2 died with status 137"):
        workbench.sample([])


def test_an_engine_that_cannot_start_is_an_error_with_its_log(suite):
    ran = suite.run(*ONE_TEST, env=suite.stand_in("dockerd", "echo out of luck; exit 3"))
    assert (ran.status, ran.outcomes) == (1, ["error"])
    assert re.search(r"(?s)dockerd died.*out of luck", ran.output)


def test_no_docker_is_a_skip_that_says_what_to_install(suite):
    ran = suite.run(*ONE_TEST, before=suite.without("dockerd"))
    assert ran.outcomes == ["skipped"]
    assert "apt-get install docker.io" in ran.said


def test_a_killed_run_leaves_nothing_and_spares_the_users_own_engine(suite):
    machine = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    driver = [sys.executable, Path(__file__).with_name("users_engine.py"), require("dockerd")]
    command = [*machine, *driver, *suite.command("run", *ONE_TEST, suite.lax_limits)]
    with closing(Janitor()) as janitor:  # It removes the cgroup of the user's engine.
        done = subprocess.run(
            command,
            cwd=suite.folder,
            env=os.environ | {"USERS_CGROUP": janitor.cgroup},
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert done.returncode == 0, done.stderr
    states = json.loads(done.stdout)
    assert "running" in states["before"]["container"]
    assert states["status of a whole run"] == 0
    assert len(states["during"]["cgroups"]) > len(states["before"]["cgroups"])
    assert states["before"] == states["after a whole run"] == states["after kill -9"]
