"""Live hosts are captured, and their twins have the same rules and carry real traffic."""

import re
import subprocess
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from fabricbench.api import Bench, FabricError, twin_of_host
from fabricbench.errors import DeadTraffic
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.model.captured import Replay
from fabricbench.replay.reading import read_host
from fabricbench.report.stored_text import worded
from fabricbench.sampling.run import Run
from fabricbench.topology import Namespace, OvsBridge, Port, Topology, Veth
from selftests.hypervisor import files, flows, other_tenants, ports, save

pytestmark = pytest.mark.apart

OFCTL = "ovs-ofctl -OOpenFlow15 --no-stats"
DUMP_RULES = "; ".join(
    f"{OFCTL} dump-{kind} br-int" for kind in ("flows", "groups", "meters", "tlv-map")
)
# OVN chooses cookies and conntrack zones anew each time.
CHOSEN_BY_OVN = r"cookie[= ]\w+|set_field:\w+->reg1[123]"
PACKETS = {
    "ovs": "in_port=9,dl_src=02:16:3e:00:00:05,tcp,nw_src=10.20.0.5",
    "ovn": "in_port=11,dl_src=02:16:3e:00:00:01,dl_dst=02:16:3e:00:00:02,tcp,nw_dst=10.20.0.12",
}
PATHS = {
    "ovs": r"from tap-web \(10.20.0.5\) to gnv \(.*geneve key 77\), TCP to port 443; no way back",
    "ovn": r"from tap1 \(10.20.0.11\) to tap2 \(10.20.0.12\), TCP to port 8080; back, TCP",
}


@contextmanager
def live_host(kind):
    """Start a host in new namespaces, and yield the words that make a command run there."""
    script = Path(__file__).with_name("live_host.sh")
    command = ["unshare", "-nmpf", "--mount-proc", "--kill-child", "sh", script, kind]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        assert host.stdout.readline() == b"up\n"
        first_process = Path(f"/proc/{host.pid}/task/{host.pid}/children").read_text().strip()
        yield ["nsenter", f"--target={first_process}", "--net", "--mount", "--pid", "--wd"]


def behaviour(sh, kind):
    """Return the rules, and the steps of a permitted and a denied packet up to the underlay."""
    trace = f"ovs-appctl ofproto/trace br-int {PACKETS[kind]},tp_dst="
    printed = sh(f"{DUMP_RULES}; echo ===; {trace}443; {trace}8080")
    if kind == "ovn":
        printed = re.sub(CHOSEN_BY_OVN, "", printed)
    dumped, traces = printed.split("===", 1)
    rules = dumped.splitlines()
    if kind == "ovn":  # it also chooses the order in which it floods
        rules = [sorted(rule.split(",")) for rule in rules]
    return sorted(rules), re.findall(r"(?m)^[ \d]\d\. .*|^    \w.*", traces)


@pytest.mark.parametrize("kind", ["ovs", "ovn"])
def test_a_live_host_is_left_as_it_was_and_its_twin_is_like_it(suite, local_plan, kind):
    with live_host(kind) as there:

        def sh(script):
            return subprocess.check_output([*there, "sh", "-ec", script], text=True)

        state = "cat /run/nb.db || :; ovs-vsctl get Open_vSwitch . next_cfg; ovs-vsctl show; ip l"
        state_before = sh(state)
        expected = behaviour(sh, kind)
        archive = suite.folder / "my host.tar"
        done = suite.call("capture", archive, before=there)
        assert done.returncode == 0
        assert "my host.tar: 1 bridge" in done.stdout
        assert sh(state) == state_before
        assert behaviour(sh, kind) == expected
    assert b"hunter2" not in archive.read_bytes()
    plan = replace(local_plan, replay=Replay("host", read_host(archive)))
    with closing(Run(plan, suite.folder)) as run, closing(Bench(run, "replay")) as bench:
        twin = bench.fabric(twin_of_host(bench))
        of_twin = behaviour(lambda script: twin.run("host", "sh", "-ec", script), kind)
        assert of_twin == expected
        assert min(map(len, of_twin)) > 5
        assert twin.run("host", "ovs-vsctl", "list", "Controller") == ""
        bench.sample([])
    left_out, path = worded(run.results).notes
    assert re.search(PATHS[kind], path)
    assert ("controllers (br-int); IPsec (gnv)" in left_out) == (kind == "ovs")


@pytest.mark.parametrize(
    ("program", "body"),
    [("ssh", 'shift $(($# - 1)); exec {} sh -c "$1"'), ("docker", 'shift 4; exec {} "$@"')],
)
def test_a_remote_host_is_captured_together_with_a_local_clustered_database(suite, program, body):
    """`program` is a stand-in that hands its command on as the real one does."""
    schema = find_ovn(None).schemas["nb"]
    cluster = suite.folder / "cluster.db"
    subprocess.check_call(["ovsdb-tool", "create-cluster", cluster, schema, "unix:raft"])
    with live_host("ovs") as there:
        environment = suite.stand_in(program, body.format(" ".join(there)))
        options = f"--host={program}://hv1", f"--northbound={cluster}"
        done = suite.call("capture", "host.tar", *options, env=environment)
    assert "1 bridge, 7 flows, and OVN's northbound database" in done.stdout
    assert b"tp_dst=443" in (suite.folder / "host.tar").read_bytes()


def test_what_only_the_new_side_denies_is_red_with_the_rule(suite):
    """Only the source ports of `connect` are denied, so the check of reachability passes."""
    deny = "table=21,priority=9,ct_state=+new,tcp,tp_src=0/0x8000,actions=drop"
    tune = suite.script(f'[ "$FABRICBENCH_NODE" != host ] || ovs-ofctl add-flow br-int {deny}')
    crowded = flows("br-int", names=False, more=other_tenants(1000))
    dumps = save(suite.folder / "dumps", files(names=False) | {"br-int.flows": crowded})
    options = "--metrics=connect,udp", "--explain=never", "--tolerance=90%", "--ip=4"
    ran = suite.run(f"--replay={dumps}", f"--tune={tune}", *options, command="gate")
    failures = {(check["direction"], check["is_dead"]) for check in ran.failed_checks}
    assert failures == {("reverse", True)}
    assert "in table 21, by the rule ct_state=+new,tcp,tp_src=0x0/0x8000, priority 9" in ran.said
    notes = " ".join(ran.results["notes"])
    assert "to eth1 (10.20.0.4, VLAN 300), TCP and UDP to ports 5201-5208" in notes
    assert "udp, reverse" in ran.results["coverage"][0]["left_out"]["the rules deny it"]
    hit = {(entry["site"], entry["bridge"]): entry["tables"] for entry in ran.results["rules_hit"]}
    assert hit["subject", "br-int"] == [0, 10, 20, 21]


@pytest.mark.parametrize(
    ("more", "options", "complaint"),
    [
        ([(0, "tcp actions=frobnicate")], [], r"br-int.flows, line 12: unknown action frobnicate"),
        ([], ["--from=eth1", "--to=tap-web", "--dport=80"], r"(?s)--dport 80.*21\. priority 0"),
    ],
)
def test_a_rule_that_is_refused_or_that_denies_is_named(suite, more, options, complaint):
    dumps = save(suite.folder / "dumps", files() | {"br-int.flows": flows("br-int", more=more)})
    ran = suite.run(f"--replay={dumps}", *options)
    assert ran.status == 1, ran.output
    assert re.search(complaint, ran.said), ran.output


def test_a_twin_that_denies_udp_and_needs_openflow_1_0_is_restarted_under_connections(suite):
    old_style = flows("br-int", more=[(30, "priority=1 actions=strip_vlan,NORMAL")])
    dumps = save(suite.folder / "dumps", files() | {"br-int.flows": old_style})
    path = "--from=eth1", "--to=tap-web", "--dport=22"
    options = "--against=self", "--metrics=restart", "--tolerance=99%"
    ran = suite.run(f"--replay={dumps}", *path, *options, command="gate")
    assert ran.status == 0, ran.output
    assert "TCP to port 22" in ran.said, ran.output
    measurements = ran.results["measurements"]
    gaps = [figure["value"] for figure in measurements if figure["metric"] == "restart_gap"]
    is_userspace = ran.results["environment"]["subject"]["datapath"] == "userspace"
    assert len(gaps) == 2  # the new side's and the old side's
    assert min(gaps) > (20 if is_userspace else 0)


def test_a_stale_port_number_that_would_bypass_the_firewall_is_an_error(suite):
    stale = files(names=False) | {"br-int.ports": ports("br-int").replace(" 9(", " 8(")}
    ran = suite.run(f"--replay={save(suite.folder / 'dumps', stale)}", "--profile=smoke")
    assert ran.status == 1
    assert "none on br-int that use conntrack" in ran.said


def firewall(number, port):
    """Return a bridge whose port 5 may send TCP only to `port`. The sender is at `number`."""
    rules = (
        "priority=0,actions=NORMAL",
        "in_port=5,tcp,actions=goto_table:1",
        f"table=1,tcp,tp_dst={port},actions=NORMAL",
        "table=1,priority=1,actions=drop",
    )
    links = (
        Veth(Port("a", address="10.0.0.1/24"), Port("br", "to-a", number=number)),
        Veth(Port("b", address="10.0.0.2/24"), Port("br", "to-b")),
        Veth(Port("c"), Port("br", "to-c", number=11 - number)),
    )
    nodes = (*map(Namespace, "abc"), OvsBridge("br", flows="\n".join(rules)))
    return Topology(f"firewall-{number}-{port}", nodes, links, "a", "b")


def test_traffic_must_hit_a_suites_own_flows_and_a_drop_names_its_rule(workbench):
    def check(topology):
        workbench.fabrics.clear()
        workbench.fabric(topology)
        workbench.sample([])

    check(firewall(5, 5201))
    assert workbench.run.results.rules_hit[-1].tables == [0, 1]
    with pytest.raises(FabricError, match="bypasses the rules, since none of the 2 on br"):
        check(firewall(6, 5201))
    with pytest.raises(DeadTraffic, match="drops packets in table 1, by the rule priority 1"):
        check(firewall(5, 22))
