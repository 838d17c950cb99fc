"""The Linux node, its policy files, and what gets through it and through a switch."""

from dataclasses import replace

import pytest

from fabricbench.claims.bench import Bench
from fabricbench.errors import FabricError
from fabricbench.model.messages import TryAttempts
from fabricbench.model.reachability import Attempt
from fabricbench.plugin.policy_options import read_policy
from fabricbench.reachability.attempts import paths_of
from fabricbench.sampling.run import Run
from selftests.hypervisor import files, save
from topologies.linux_node import Interfaces, linux_node
from topologies.loaded_switch import loaded_switch

pytestmark = pytest.mark.apart

NODE = linux_node(20, Interfaces())
WEB_SERVER = """#!/usr/sbin/nft -f
flush ruleset
table inet host {
    chain input {
        type filter hook input priority filter; policy drop;
        ct state vmap { established : accept, related : accept, invalid : drop }
        iifname "lo" accept
        meta l4proto { icmp, ipv6-icmp } accept
        iif ens5 ip saddr 203.0.113.0/24 tcp dport 2222 accept
        tcp dport https accept
        udp dport domain accept
    }
}
"""


def dropping(chain, rule, family="inet"):
    """Return a tune script's line that drops what the rule matches, in the node's namespace."""
    table = (
        f"table {family} t {{ chain c {{ type filter hook {chain} priority 0; {rule} drop; }}; }}"
    )
    return f"[ $FABRICBENCH_NODE != host ] || echo '{table}' | nft -f -"


def closed_attempts(ipv6_bench, topology, wanted):
    """Return the attempts that do not get through, of those that `wanted` gives for each path."""
    whole = topology.with_all_paths()
    paths = paths_of(whole)
    attempts = [attempt for name in paths for attempt in wanted(name)]
    timeout = ipv6_bench.plan.target.timeout
    side = ipv6_bench.fabric(whole).side
    build = ipv6_bench.sampler.next_build(side)
    got_through = build.send(TryAttempts(paths, attempts, timeout / 10, timeout), timeout).result()
    return set(attempts) - got_through


def reached_in(ran):
    (reached,) = (check["reached"] for check in ran.results["checks"] if check["reached"])
    return reached


@pytest.fixture(scope="module")
def run_with_ipv6(local_plan, tmp_path_factory):
    """Only a comparison gives its fabrics IPv6."""
    run = Run(replace(local_plan, reference=local_plan.target), tmp_path_factory.mktemp("logs"))
    yield run
    run.close()


@pytest.fixture
def ipv6_bench(run_with_ipv6):
    ipv6_bench = Bench(run_with_ipv6, "selftest")
    yield ipv6_bench
    ipv6_bench.close()


@pytest.fixture
def node_with(suite, local_plan):
    """Return a function that builds the node with one policy file, and gives the fabric."""
    runs = []

    def build(kind, text):
        policy = read_policy(kind, "--it", str(suite.file(text, ".conf")))
        plan = replace(local_plan, target=replace(local_plan.target, **{kind: policy}))
        runs.append(Run(plan, suite.folder / "logs"))
        fabric = Bench(runs[-1], "selftest").fabric(NODE)
        fabric.bench.build()
        return fabric

    yield build
    for run in runs:
        run.close()


@pytest.mark.parametrize("protocols", [("tcp", "udp"), ("transfer", "fragments")])
def test_every_path_of_a_healthy_node_is_open(ipv6_bench, protocols):
    """A path that was closed on both sides would pass, and show nothing."""

    def wanted(path):
        families = [4] if "new_" in path else [4, 6]
        return (Attempt(path, protocol, 443, ip) for protocol in protocols for ip in families)

    assert closed_attempts(ipv6_bench, NODE, wanted) == set()


def test_tagged_frames_pings_and_other_protocols_reach_the_node(ipv6_bench):
    def wanted(path):
        if path in ("to_node", "between_pods"):
            yield from (Attempt(path, "vlan", 100), Attempt(path, "icmp"))
            yield from (Attempt(path, "icmp", ip=6), Attempt(path, "proto", 50))
        if path == "to_node":
            yield from (Attempt(path, "udp", 4789), Attempt(path, "tcp", 22, source="192.0.2.9"))

    assert closed_attempts(ipv6_bench, NODE, wanted) == set()


def test_every_path_of_the_loaded_switch_is_open_but_that_of_a_forged_source(ipv6_bench):
    switch = loaded_switch(100, 20)
    closed = closed_attempts(ipv6_bench, switch, lambda path: [Attempt(path, "tcp", 443)])
    assert closed == {Attempt("forged_source", "tcp", 443)}


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("sysctl -qw net.ipv4.ip_forward=0", {"masqueraded:ipv4", "service:ipv4", "new_pod"}),
        ("sysctl -qw net.ipv4.conf.all.rp_filter=1", {"asymmetric:ipv4"}),
        ("sysctl -qw net.ipv4.conf.default.forwarding=0", {"new_pod"}),
        (dropping("input", "icmp type destination-unreachable"), {"small_mtu:transfer4"}),
        (dropping("ingress device eth0", "vlan id 100", "netdev"), {"to_node:vlan/100"}),
        (dropping("input", "tcp dport 7777"), {"to_node:tcp/7777", "loopback:tcp/7777"}),
    ],
    ids=["forwarding", "rp_filter", "new_pods", "black_hole", "vlan", "one_port"],
)
def test_a_script_that_closes_a_path_ends_the_gate_with_one_message(suite, script, names):
    options = ("--metrics=reachability,connect", "--explain=never")
    ran = suite.run(f"--tune={suite.script(script)}", *options, command="gate")
    assert (ran.status, ran.outcomes) == (1, ["failed"]), ran.output
    assert names <= set(reached_in(ran)["closed"])
    assert "FAIL: on node-100, the new side closes " in ran.said


def test_a_firewall_is_measured_on_dport_and_what_else_it_closes_is_listed(suite):
    options = ("--dport=tcp/443,udp/53", "--metrics=udp,udp_multicast,connect", "--tolerance=99%")
    policy = f"--nftables={suite.file(WEB_SERVER, '.nft')}"
    ran = suite.run(policy, *options, "--directions=forward", "--ip=4", command="gate")
    assert "closed, and not in --dport: overlay" in ran.said
    assert "to_node:tcp/22" in reached_in(ran)["closed_beside_dport"]
    passed = {
        (c["metric"], c["direction"]) for c in ran.results["checks"] if c["verdict"] == "pass"
    }
    assert {("udp", "to_node"), ("connect", "to_node"), ("connect", "node_port")} <= passed
    assert ran.failed_checks == []
    assert "--metrics names udp_multicast, which was never compared" in ran.said


def test_a_firewall_that_passes_has_its_cost_printed(suite):
    options = ("--dport=tcp/443", "--metrics=connect", "--tolerance=99%", "--directions=forward")
    ran = suite.run(f"--nftables={suite.file(WEB_SERVER, '.nft')}", *options, command="gate")
    assert ran.status == 0, ran.output
    assert "The firewall's cost on its worst path: connect " in ran.said


def test_a_tracker_that_forgets_an_idle_flow_behind_nat_is_red(suite):
    policy = suite.file("net.netfilter.nf_conntrack_tcp_timeout_established = 2\n", ".conf")
    options = ("--metrics=idle_tcp", "--directions=forward", "--explain=never")
    ran = suite.run(f"--sysctl={policy}", *options, command="gate")
    failed = {check["direction"] for check in ran.results["checks"] if check["verdict"] == "fail"}
    assert (ran.status, failed) == (1, {"masqueraded"}), ran.output


def test_a_firewall_that_admits_more_is_red_until_that_is_declared(suite):
    old, new = (suite.file(text, ".nft") for text in (WEB_SERVER, WEB_SERVER.replace("2222", "22")))
    options = (f"--nftables={new}", f"--against=nftables={old}", "--metrics=reachability")
    ran = suite.run(*options, command="gate")
    advice = "--expect-closed=to_node:tcp/2222 --expect-open=to_node:tcp/22@listed"
    assert (ran.status, advice in ran.said) == (1, True), ran.output
    assert suite.run(*options, *advice.split(), command="gate").status == 0
    mistyped = suite.run(*options, *advice.split(), "--expect-closed=to_nod", command="gate")
    assert (mistyped.status, "no selected fabric has it" in mistyped.said) == (1, True)


def test_a_twins_closed_port_is_red_whatever_is_measured(suite):
    rule = "priority=9999,tcp,tp_dst=993,actions=drop"
    closing = f"ovs-vsctl br-exists br-int || exit 0; ovs-ofctl add-flow br-int {rule}"
    dumps = save(suite.folder / "dumps", files())
    options = (f"--replay={dumps}", f"--tune={suite.script(closing)}", "--metrics=connect")
    ran = suite.run(*options, command="gate")
    assert ran.status == 1, ran.output
    assert "993" in "".join(reached_in(ran)["closed"])


def test_settings_reach_the_node_alone_and_machine_wide_ones_are_listed(node_with):
    fabric = node_with(
        "sysctl",
        "kernel.kptr_restrict = 2\nnet.core.netdev_max_backlog = 9\nnet.core.rmem_max = 9999\n"
        "net.ipv4.conf.cni0.arp_ignore = 2\nnet.ipv4.conf.*.arp_ignore = 1\n"
        "-net.ipv4.conf.lo.arp_ignore\n-net.ipv4.no_such_key = 1\n"
        "net.ipv4.conf.default.arp_announce = 2\n",
    )

    def value(node, key):
        return fabric.run(node, "cat", f"/proc/sys/net/ipv4/conf/{key}").strip()

    assert [value("host", f"{each}/arp_ignore") for each in ("eth0", "cni0")] == ["1", "2"]
    assert value("host", "veth-pod3/arp_announce") == "2"
    assert value("pod1", "eth0/arp_ignore") == "0"
    skipped = [line.name for line in fabric.side.connection.settings_not_applied]
    assert skipped == ["kernel.kptr_restrict", "net.core.netdev_max_backlog", "net.core.rmem_max"]


def test_a_change_of_machine_wide_settings_alone_does_not_pass(suite):
    policy = suite.file("vm.swappiness = 1\nnet.core.default_qdisc = fq\n", ".conf")
    ran = suite.run(f"--sysctl={policy}", "--metrics=reachability", command="gate")
    assert (ran.status, "so nothing was compared" in ran.said) == (1, True), ran.output


@pytest.mark.parametrize(
    ("kind", "text", "complaint"),
    [
        ("sysctl", "\nnet.ipv4.tcp_syncookie = 1", "line 2: this kernel has no such key"),
        ("sysctl", "net.ipv4.tcp_sack = 0\nnet.ipv4.tcp_ecn = on", "line 2: .*Invalid argument"),
        ("sysctl", "net.ipv4.conf.wg0.rp_filter = 1", "line 1: the node has no interface wg0"),
        ("nftables", "table ip t {\n chain c {\n  tcp dprot 1\n }\n}", "line 3: syntax error"),
        ("iptables", "*filter\n# c\n-A INPUT --dprot 1 -j DROP\nCOMMIT", "line 3: .*--dprot"),
        ("iptables", "*filter\n-A INPUT\xa0-j DROP\nCOMMIT", "line 2: .*no-break space"),
        ("iptables", "*filter\n-A INPUT -j DROP", "line 2: .*COMMIT"),
    ],
)
def test_a_bad_line_is_an_error_with_its_file_and_number(node_with, kind, text, complaint):
    with pytest.raises(FabricError, match=rf"fichier é 0\.conf, {complaint}"):
        node_with(kind, text)


def test_a_firewall_may_include_files_and_leaves_the_nodes_own_rules(suite, node_with):
    (suite.folder / "more.nft").write_text("table inet included {\n}\n")
    fabric = node_with("nftables", 'flush ruleset\ninclude "./more.nft"\ninclude "more.nft"')
    tables = fabric.run("host", "nft", "list", "tables")
    assert "inet included" in tables
    assert "ip fabricbench-proxy" in tables


def test_a_file_of_ip6tables_is_loaded_for_ipv6(node_with):
    saved = "# Generated by ip6tables-save\n*filter\n-A INPUT -s 2001:db8::/32 -j DROP\nCOMMIT"
    assert "2001:db8::/32" in node_with("iptables", saved).run("host", "ip6tables-save")


def test_policy_files_are_ranked_on_the_node(suite):
    firewall = suite.file("*filter\n-A INPUT -p tcp --dport 22 -j DROP\nCOMMIT", ".rules")
    options = ("--metrics=latency", "--directions=forward", "--ip=4", "--tolerance=99%")
    ran = suite.run("--iptables", "none", firewall, *options, "--dport=443", command="compare")
    (ranking,) = ran.results["rankings"]
    assert (ranking["fabric"], len(ranking["standings"])) == ("node-100", 2)
    assert "closes to_node:tcp/22" in ran.said
