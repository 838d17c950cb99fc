"""Every experiment on a machine like a user's, which must be left as it was."""

import json

import pytest
from on_users_machine import EXPERIMENTS, KILLED, ON_KVM
from users_machine import run_scenario


def notes_of(scenario, folders, cores):
    """Run a scenario of on_users_machine.py on the emulated machine. Return its notes by name."""
    shared = folders.mktemp(scenario)
    script = f"PYTHONPATH=. python3 selftests/system/on_users_machine.py {scenario}"
    log = run_scenario(shared, script, cores)
    print(f"The logs are in {shared}", log, sep="\n")
    notes = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    return {note["name"]: note for note in notes}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return notes_of("without_vms", tmp_path_factory, cores=2)


@pytest.fixture(scope="module")
def seen_with_vms(tmp_path_factory):
    """This machine gets one core, since KVM on two emulated cores has corrupted its kernel."""
    return notes_of("with_vms", tmp_path_factory, cores=1)


def test_the_whole_gate_runs_to_its_end_on_the_kernel_datapath(tmp_path_factory):
    """An emulated CPU's speed swings too much for a verdict, so only the traffic is judged."""
    notes = notes_of("whole_gate", tmp_path_factory, cores=2)
    results = notes["gate"]["results"]
    facts = results["environment"]["subject"]
    assert (facts["datapath"], facts["clock"]) == ("kernel", "wall")
    assert len(results["tests"]) >= 9
    assert {omission["reason"] for omission in results["omissions"]} == {"unaffected"}
    judged_slower = {check["test"] for check in results["checks"] if check["verdict"] == "fail"}
    for test in results["tests"]:
        is_open = test["message"].startswith("inconclusive")
        assert test["outcome"] == "passed" or is_open or test["test"] in judged_slower, test
    assert [check for check in results["checks"] if check.get("is_dead")] == []
    assert notes["gate"]["changed"] == []
    assert_no_ping_is_lost(notes)


def ending(note):
    """Return a run's exit status, its distinct outcomes, and what it changed on the machine."""
    return note["status"], note.get("outcomes"), note["changed"]


def assert_no_ping_is_lost(notes):
    for sent, received in notes["pings"]["counts"].values():
        due = int(sent) - 1  # The last ping may still be under way.
        assert due > 100
        assert int(received) >= due


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name not in ON_KVM])
def test_an_experiment_passes_and_changes_nothing(seen, name):
    assert ending(seen[name]) == (0, ["passed"], [])


@pytest.mark.parametrize("name", [name for name in KILLED if name not in ON_KVM])
def test_a_killed_run_changes_nothing(seen, name):
    assert ending(seen[f"killed {name}"]) == (-9, None, [])


def test_vms_run_on_kvm_and_vhost_net_and_change_nothing_even_if_killed(seen_with_vms):
    assert ending(seen_with_vms["vm_wiring"]) == (0, ["passed"], [])
    assert seen_with_vms["vm_wiring"]["facts"]["VMs"].startswith("KVM")
    assert ending(seen_with_vms["killed vm_wiring"]) == (-9, None, [])
    assert_no_ping_is_lost(seen_with_vms)


def test_an_installed_kernel_boots_on_kvm(seen_with_vms):
    assert ending(seen_with_vms["installed kernel"]) == (0, ["passed"], [])
    assert seen_with_vms["installed kernel"]["facts"]["accelerator"] == "kvm"


def test_the_experiments_ran_on_the_kernel_datapath_and_cgroup_v2(seen):
    assert seen["ovs_chain"]["facts"]["datapath"] == "kernel"
    assert seen["docker_network"]["facts"]["cgroup"] == "v2"


def test_a_linux_bridge_joins_the_ports_of_one_vlan_and_no_others(seen):
    assert seen["vlans"]["outcomes"] == ["passed", "failed"]


def test_br_netfilter_is_not_loaded_beside_the_users_bridges(seen):
    docker = seen["docker without br_netfilter"]
    neutron = seen["neutron without br_netfilter"]
    assert (docker["outcomes"], docker["changed"]) == (["passed"], [])
    assert (neutron["outcomes"], neutron["changed"]) == (["skipped"], [])


def test_the_users_own_traffic_lost_nothing(seen):
    assert_no_ping_is_lost(seen)


def test_the_comparison_sees_the_harm_of_a_cgroup_mount_from_the_first_namespace(seen):
    assert any("nsdelegate" in line for line in seen["without the cgroup namespace"]["changed"])
