"""Every experiment on a machine like a user's, which must be left as it was."""

import json

import pytest
from on_users_machine import EXPERIMENTS, KILLED
from users_machine import run_scenario


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    shared = tmp_path_factory.mktemp("shared")
    log = run_scenario(shared, "PYTHONPATH=. python3 selftests/system/on_users_machine.py")
    print(f"The logs are in {shared}", log, sep="\n")
    notes = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    return {each["name"]: each for each in notes}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_passes_and_changes_nothing(seen, name):
    assert (seen[name]["status"], seen[name]["outcomes"], seen[name]["changed"]) == (
        0,
        ["passed"],
        [],
    )


@pytest.mark.parametrize("name", KILLED)
def test_a_killed_run_changes_nothing(seen, name):
    assert (seen[f"killed {name}"]["status"], seen[f"killed {name}"]["changed"]) == (-9, [])


def test_it_ran_on_the_kernel_datapath_cgroup_v2_kvm_and_vhost_net(seen):
    assert seen["ovs_chain"]["facts"]["datapath"] == "kernel"
    assert seen["docker_network"]["facts"]["cgroup"] == "v2"
    assert seen["vm_wiring"]["facts"]["VMs"].startswith("KVM")
    assert seen["killed vm_wiring"]["vhost"]


def test_a_linux_bridge_joins_the_ports_of_one_vlan_and_no_others(seen):
    assert seen["vlans"]["outcomes"] == ["passed", "failed"]


def test_br_netfilter_is_not_loaded_beside_the_users_bridges(seen):
    docker, neutron = (seen[f"{each} without br_netfilter"] for each in ("docker", "neutron"))
    assert (docker["outcomes"], docker["changed"]) == (["passed"], [])
    assert (neutron["outcomes"], neutron["changed"]) == (["skipped"], [])


def test_the_users_own_traffic_lost_nothing(seen):
    for sent, received in seen["pings"]["counts"].values():
        assert int(received) >= int(sent) - 1 > 100  # one may be under way


def test_the_comparison_sees_the_harm_of_a_cgroup_mount_from_the_first_namespace(seen):
    assert any("nsdelegate" in line for line in seen["without the cgroup namespace"]["changed"])
