"""--plan prints what a command would measure, and builds and writes nothing."""

import re

import pytest

pytestmark = pytest.mark.apart
EXPECTED_TIME = r"Expect about [\d.]+ \w+ for {tests}\."


@pytest.fixture
def tune(suite):
    """Return a tune script that leaves a file in the test's folder if a fabric is built."""
    return suite.script(f"touch '{suite.folder}/built'")


def plan_of(suite, *arguments):
    """Return the lines of a command's plan, which must leave the test's folder as it was."""
    files_before = set(suite.folder.rglob("*"))
    done = suite.call(*arguments, "--plan")
    assert done.returncode == 0, done.stdout
    assert set(suite.folder.rglob("*")) == files_before
    return done.stdout.splitlines()


def names_of_tests(lines):
    return [line.partition(": ")[0] for line in lines if line.startswith("test_")]


def repeats_of(workload, lines):
    """Return the least repeats of a workload in the first test that has it."""
    unwrapped = "\n".join(lines).replace("\n    ", " ")
    for repeats, workloads in re.findall(r"^  (\d+) repeats?: (.*)", unwrapped, re.MULTILINE):
        if workload in workloads.split(", "):
            return int(repeats)
    return None


def test_a_gates_plan_has_its_tests_their_repeats_what_is_left_out_and_a_time(suite, tune):
    lines = plan_of(suite, "gate", f"--tune={tune}")
    tests = names_of_tests(lines)
    assert tests[:3] == [
        "test_the_same_gets_through[100]",
        "test_the_same_gets_through[20000-200]",
        "test_node_is_no_slower[100]",
    ]
    assert repeats_of("udp", lines) == 8
    assert repeats_of("udp_mtu", lines) == 4
    assert repeats_of("restart", lines) == 1
    assert repeats_of("upgrade", lines) is None
    text = " ".join(lines)
    assert "Left out, since this kind of change cannot affect it: pipelines," in text
    assert re.search(EXPECTED_TIME.format(tests=f"{len(tests)} tests"), text)


def test_the_name_of_an_operation_that_is_gone_selects_its_walk(suite):
    lines = plan_of(suite, "gate", f"--ovs={suite.copy_of_ovs('new')}", "--metrics=ovsdb_sets_cpu")
    assert names_of_tests(lines) == ["test_nothing_is_worse[database_sizes]"]


def test_a_seed_adds_the_walks_to_a_gate_against_self(suite):
    walk = "test_nothing_is_worse[pipelines]"
    assert walk not in names_of_tests(plan_of(suite, "gate", "--against=self"))
    assert walk in names_of_tests(plan_of(suite, "gate", "--against=self", "--seed=2"))


def test_a_gate_on_a_policy_file_has_only_the_node(suite):
    settings = suite.file("net.ipv4.tcp_sack = 0", ".conf")
    assert names_of_tests(plan_of(suite, "gate", f"--sysctl={settings}", "--services=7")) == [
        "test_the_same_gets_through[7]",
        "test_node_is_no_slower[7]",
    ]


def test_a_gate_on_a_new_ovs_has_its_upgrade_and_takes_operations_first(suite):
    lines = plan_of(suite, "gate", f"--ovs={suite.copy_of_ovs('new')}")
    assert names_of_tests(lines)[-1].startswith("test_chain_is_no_slower[one_bridge")
    assert repeats_of("upgrade", lines) == 1
    assert repeats_of("nft_rules", lines) is None


def test_the_plan_of_compare_has_only_the_chosen_traffic(suite, tune):
    chosen = ("-k", "ovs_chain", "--bridges=1", "--metrics=udp", "--ip=4")
    lines = plan_of(suite, "compare", "--tunes", "none", tune, *chosen)
    assert [line for line in lines if "repeats:" in line] == ["  8 repeats: udp"]
    assert "Left out, since --ip leaves it out: IPv6." in lines
    assert re.search(EXPECTED_TIME.format(tests="1 test"), " ".join(lines))


def test_the_plan_of_a_plain_run_has_each_selected_test(suite, tune):
    lines = plan_of(suite, "run", "-k", "ovs_chain", "--bridges=1,2", f"--tune={tune}")
    assert len(names_of_tests(lines)) == 6
    assert repeats_of("tcp", lines) == 3
    assert re.search(EXPECTED_TIME.format(tests="6 tests"), " ".join(lines))
