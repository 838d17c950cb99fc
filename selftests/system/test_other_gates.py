"""Gates of CNI files and of OVN, and one that is spread over two machines."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from selftests.common_options import ONE_WAY

IPAM = {"type": "host-local", "subnet": "10.9.0.0/24"}
PLUGINS = [{"type": "bridge", "isGateway": True, "ipam": IPAM}]
BRIDGE = {"cniVersion": "0.4.0", "name": "fabricbench-selftest", "plugins": PLUGINS}


def test_a_users_file_names_its_own_nic_and_leases_and_the_machine_keeps_none(suite):
    leases = suite.folder / "leases"
    leases.mkdir()
    ranges = [[{"subnet": "10.9.0.0/24"}], [{"subnet": "2001:db8::/64"}]]
    ipam = {"type": "host-local", "ranges": ranges, "dataDir": str(leases)}
    macvlan = {
        "cniVersion": "0.3.1",
        "name": "n",
        "type": "macvlan",
        "master": "enp9s0",
        "ipam": ipam,
    }
    new = suite.file(json.dumps(macvlan), ".conf")
    old = suite.file(json.dumps(BRIDGE), ".conflist")
    chosen = ("-k", "cni_network", "--metrics=latency", "--directions=forward", "--tolerance=99%")
    ran = suite.run(*chosen, f"--cni={new}", f"--against=cni={old}")
    assert ran.status == 0, ran.output
    assert {check["ip"] for check in ran.results["checks"]} == {4, 6}
    assert "CNI plugins: macvlan, was bridge" in " ".join(ran.results["notes"])
    assert not [*leases.iterdir(), *Path("/var/lib").glob("cni/networks/fabricbench-selftest")]


def test_an_ovn_gate_has_ipv6_and_the_time_of_a_new_port_and_names_the_version(suite):
    prefix = suite.folder / "my ovn"
    shutil.copytree("/usr/share/ovn", prefix / "share/ovn")
    with (prefix / "share/ovn/ovn-nb.ovsschema").open("a") as schema:
        schema.write("\n")  # an exact copy would be refused
    (prefix / "bin").mkdir()
    for program in ("ovn-northd", "ovn-controller"):
        shutil.copy(f"/usr/bin/{program}", prefix / "bin")
    chosen = ("-k", "ovn_network and services", "--services=3", "--metrics=latency,port_up")
    ran = suite.run(*chosen, f"--ovn={prefix}", "--against=ovn=/usr", "--tolerance=99%")
    assert ran.status == 0, ran.output
    judged = {(check["metric"], check["ip"]) for check in ran.results["checks"]}
    assert {("latency", 4), ("latency", 6), ("port_up", 4)} <= judged
    assert re.match(r"\d+\.\d+", ran.results["environment"]["reference"]["ovn"])


@pytest.mark.skipif(not Path("/usr/sbin/sshd").exists(), reason="openssh-server is not installed")
def test_a_fleet_yields_one_report_that_names_each_results_machine(suite):
    machines = ("lab-a", "lab-b")
    workers = [
        f"--tx=ssh=-F {suite.folder}/ssh_config {machine}//python={sys.executable}"
        for machine in machines
    ]
    limits = suite.file("[tolerance]\ndefault = 0.99\ntcp_unconstrained = 0.99")
    chosen = ("-k", "namespace_link", "--against=self", "--metrics=tcp", *ONE_WAY)
    run = suite.command("run", *chosen, f"--limits={limits}", "--results=fleet", *workers)
    lab = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-e"]
    script = Path(__file__).parents[1] / "integration/two_machines.sh"
    done = subprocess.run([*lab, script, *run], cwd=suite.folder, capture_output=True, timeout=900)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()

    results = json.loads((suite.folder / "fleet/results.json").read_text())
    assert results["machines"].keys() == set(machines)
    assert len(results["tests"]) == 4
    assert {test["machine"] for test in results["tests"]} == set(machines)
    for test in results["tests"]:
        flows = [flow for flow in results["measurements"] if flow["test"] == test["test"]]
        places = {(flow["site"], flow["machine"]) for flow in flows}
        assert places == {("subject", test["machine"]), ("reference", test["machine"])}
    page = (suite.folder / "fleet/report.html").read_text()
    for machine in machines:
        assert f">{machine}</td>" in page
        assert f"old on {machine}" in page
