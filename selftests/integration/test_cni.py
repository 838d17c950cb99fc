"""Real CNI plugins, and users' own files."""

import json

import pytest
from traffic import A_FLOW, TCP_PAYLOAD_SHARE, assert_reads, bytes_crossing

from fabricbench.model.workloads import Load
from topologies import cni_network
from topologies.cni_network import pods

IPAM = {"type": "host-local", "subnet": "10.9.0.0/24"}
BRIDGE = {"type": "bridge", "isGateway": True, "ipam": IPAM}
SMOKE = ("-k", "cni_network", "--profile=smoke")


def conflist(suite, *plugins):
    """Write a CNI file with this chain of plugins, and return its path."""
    network = {"cniVersion": "0.4.0", "name": "fabricbench-selftest", "plugins": plugins}
    return suite.file(json.dumps(network), ".conflist")


@pytest.mark.apart
@pytest.mark.parametrize(
    ("plugins", "device", "veths"),
    [("bridge", "veth", 2), ("ptp", "veth", 2), ("macvlan", "macvlan", 0)],
)
def test_each_plugin_makes_its_device_and_carries_tcp(workbench, plugins, device, veths):
    fabric = workbench.fabric(pods(plugins))
    assert f"\n    {device} " in fabric.run("left", "ip", "-details", "link", "show", "eth0")
    moved = bytes_crossing(fabric, "forward")
    assert moved["right", "eth0"] > A_FLOW
    busy_interfaces = [interface for (_, interface), count in moved.items() if count > A_FLOW]
    assert sum(interface.startswith("veth") for interface in busy_interfaces) == veths


@pytest.mark.apart
def test_a_host_port_is_reached_through_portmaps_rules(workbench):
    fabric = workbench.fabric(pods("host_port"))
    moved = bytes_crossing(fabric, "from_outside")
    assert min(moved["client", "eth0"], moved["right", "eth0"]) > A_FLOW
    rules = fabric.run("host", "iptables-save", "--counters").splitlines()
    rules_hit = [rule for rule in rules if not rule.startswith("[0:")]
    assert any("-j DNAT" in rule for rule in rules_hit)


def test_the_bandwidth_plugins_cap_is_read(workbench, monkeypatch):
    cap = {"type": "bandwidth", "ingressRate": 40_000_000, "ingressBurst": 8 * 16384}
    monkeypatch.setitem(cni_network.PLUGINS, "capped", [BRIDGE, cap])
    fabric = workbench.fabric(pods("capped"))
    load = Load("tcp", "quiet")
    assert_reads(0.04 * TCP_PAYLOAD_SHARE, 0.1, fabric, load, lambda: fabric.run("left", "true"))


@pytest.mark.apart
def test_a_users_plugin_is_found_and_gets_the_result_before_it(suite):
    failing_plugin = f"cd '{suite.folder}'; cat > asked; echo '{{\"msg\": \"no room\"}}'; exit 1"
    suite.script(failing_plugin).rename(suite.folder / "mine")
    file = conflist(suite, BRIDGE, {"type": "mine"})
    ran = suite.run(*SMOKE, f"--cni={file}", f"--cni-path={suite.folder}")
    assert ran.outcomes == ["error"]
    assert f"{file}: the plugin mine failed: no room" in ran.said
    asked = json.loads((suite.folder / "asked").read_text())
    assert asked["prevResult"]["ips"][0]["address"] == "10.9.0.2/24"


@pytest.mark.apart
def test_a_file_that_gives_no_address_is_named(suite):
    file = conflist(suite, {"type": "bridge"})
    ran = suite.run(*SMOKE, f"--cni={file}")
    assert (ran.status, ran.outcomes) == (1, ["error"])
    assert f"{file}: its plugins give a pod no IPv4 address" in ran.said


@pytest.mark.apart
def test_a_cni_network_is_skipped_without_root(suite):
    plain_user = ["unshare", "--map-user=1000", "--map-group=1000"]
    ran = suite.run("-k", "cni_network and floor and ptp", "--profile=smoke", before=plain_user)
    assert ran.outcomes == ["skipped"], ran.output
    assert "need root" in ran.said
