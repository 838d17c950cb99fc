"""A twin copes with ports that its switch cannot add, and with settings that would stall it."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from fabricbench.api import Bench, twin_of_host
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.programs import require
from fabricbench.model.captured import Northbound, Replay
from fabricbench.replay import northbound
from fabricbench.replay.reading import read_host
from fabricbench.report.stored_text import worded
from fabricbench.sampling.run import Run
from fabricbench.topology import Namespace, OvsBridge, Port, Topology, Veth
from selftests.hypervisor import SHOW, files, save

pytestmark = pytest.mark.apart

# From OVS 3.6, this warning comes with the exit status 65.
STRICT_VSCTL = """\
{ said=$(%s "$@" 2>&1 >&3); status=$?; } 3>&1
echo "$said" >&2
case $said in *"Error detected while setting up"*) exit 65 ;; esac
exit $status"""


@pytest.fixture
def strict_ovs(suite):
    """Give an OVS whose ovs-vsctl fails when a port cannot be added, as it does from 3.6."""
    prefix = suite.copy_of_ovs("strict")
    suite.script(STRICT_VSCTL % require("ovs-vsctl")).rename(prefix / "bin/ovs-vsctl")
    return prefix


def with_tunnel(kind, remote):
    """Return the dumps with a tunnel, which is on a bridge of its own so that no path takes it."""
    port = f"Port idle\nInterface idle\ntype: {kind}\noptions: {{remote_ip={remote}}}\n"
    return files() | {"show.txt": f"{SHOW}Bridge spare\n{port}"}


def test_a_tunnel_that_the_switch_cannot_add_is_listed(suite, strict_ovs):
    dumps = save(suite.folder / "dumps", with_tunnel("gre", "nowhere"))
    ran = suite.run(f"--replay={dumps}", f"--ovs={strict_ovs}", "--profile=smoke")
    assert ran.status == 0, ran.output
    assert "gre ports, which this switch cannot add (idle)" in " ".join(ran.results["notes"])


def test_a_port_that_only_the_new_side_cannot_add_is_red(suite):
    dumps = save(suite.folder / "dumps", with_tunnel("geneve", "192.0.2.7"))
    tune = suite.script('[ "$FABRICBENCH_NODE" != host ] || ovs-vsctl set Interface idle type=gone')
    options = "--metrics=connect", "--explain=never", "--tolerance=90%", "--ip=4"
    ran = suite.run(f"--replay={dumps}", f"--tune={tune}", *options, command="gate")
    assert ran.status == 1, ran.output
    assert "cannot add these ports of the host: idle (gone)" in ran.said


def test_a_batch_of_commands_may_end_between_adding_a_port_and_setting_its_type(
    suite, local_plan, strict_ovs
):
    commands = [("set", "Bridge", "br", f"external_ids:step={step}") for step in range(999)]
    commands += [("add-port", "br", "own"), ("set", "Interface", "own", "type=internal")]
    links = (
        Veth(Port("a", address="10.0.0.1/24"), Port("br", "to-a")),
        Veth(Port("b", address="10.0.0.2/24"), Port("br", "to-b")),
    )
    nodes = Namespace("a"), Namespace("b"), OvsBridge("br", commands=tuple(commands))
    plan = replace(local_plan, target=replace(local_plan.target, ovs=strict_ovs))
    with closing(Run(plan, suite.folder)) as run, closing(Bench(run, "batches")) as bench:
        fabric = bench.fabric(Topology("batches", nodes, links, "a", "b"))
        assert int(fabric.run("host", "ovs-vsctl", "get", "Interface", "own", "ofport")) > 0


def test_a_chassis_in_a_transport_zone_still_reaches_the_twins_second_chassis(suite, local_plan):
    numbers = {f"00000000-0000-0000-0000-00000000000{number}": number for number in (2, 3)}
    tables = {
        "Logical_Switch": {
            "00000000-0000-0000-0000-000000000009": {
                "name": "net",
                "ports": ["set", [["uuid", uuid] for uuid in numbers]],
            }
        },
        "Logical_Switch_Port": {
            uuid: {"name": f"vm{number}", "addresses": f"02:00:00:00:00:0{number} 10.0.0.{number}"}
            for uuid, number in numbers.items()
        },
    }
    schema = json.loads(find_ovn(None).schemas["nb"].read_text())
    listed = "bridges : []\nexternal_ids : {ovn-transport-zones=east}\n\nBridge br-int\n"
    dumps = {"nb.db": northbound.text_of(Northbound(schema, tables)), "switch": listed}
    host = read_host(save(suite.folder / "chassis", dumps))
    plan = replace(local_plan, replay=Replay("chassis", host))
    with closing(Run(plan, suite.folder)) as run, closing(Bench(run, "replay")) as bench:
        twin_of_host(bench)
    left_out, *_, path = worded(run.results).notes
    assert "settings (external_ids:ovn-transport-zones)" in left_out
    assert "from vm2 (10.0.0.2) to vm3 (10.0.0.3)" in path
