"""What a person sees of real runs: progress, the ending, and the names that select tests."""

import gzip
import json
import os
import pty
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

STORED = [Path(__file__).with_name(f"{each}_run.json.gz") for each in ("full", "networks")]


def ending(ran):
    return ran.output[ran.output.index("= fabricbench =") :].splitlines()


def test_a_red_gate_is_one_screen_and_its_command_repeats_the_check(suite):
    (suite.folder / "slow.sh").symlink_to(suite.fault("idle_rules").partition("=")[2])
    options = ("--tune=slow.sh", "--against=tune=none", "--metrics=udp,latency", "--ip=4")
    ran = suite.one_bridge(*options, "--explain=never")
    assert (ran.status, "FAILURES" in ran.output, len(ending(ran)) <= 30) == (1, False, True)
    assert max(map(len, ran.output.splitlines())) <= 100, ran.output
    typed = ran.said.partition("Repeat only this check: fabricbench run ")[2].partition("Report:")
    again = suite.run(*shlex.split(typed[0]), "-v")
    loads = {(k["metric"].removesuffix("_p99"), k["direction"]) for k in again.results["checks"]}
    assert len(loads) == 1
    assert (again.status, "Every change" in again.output) == (1, True), again.output


@pytest.mark.apart
def test_a_tests_own_exception_keeps_its_traceback(suite):
    (suite.folder / "test_own.py").write_text("def test_typo(bench):\n    bench.fabrik\n")
    ran = suite.run("test_own.py")
    assert ("test_own.py:2" in ran.output, "FAIL: AttributeError" in ran.output) == (True, True)


@pytest.mark.apart
def test_a_terminal_gets_a_bar_that_it_then_erases_and_no_estimate(suite):
    ours, theirs = pty.openpty()
    command = suite.command("run", "-k", "namespace_link and floor", "--profile=smoke")
    shown = b""
    with subprocess.Popen(command, cwd=suite.folder, stdout=theirs), suppress(OSError):
        os.close(theirs)
        while more := os.read(ours, 4096):
            shown += more
    before, _ = shown.decode().split("= fabricbench =")
    assert "[##########----------] 2 of 4 tests done" in before
    assert ("left" in before, "tests done" in before.rpartition("\x1b[K")[2]) == (False, False)


def collected(suite, *arguments):
    return suite.call("run", *arguments, "--collect-only", "-q").stdout.split()


@pytest.mark.apart
def test_a_fabrics_name_selects_its_tests_and_no_others(suite):
    ids = [k.partition("::")[2] for k in collected(suite, "-k", "patch-2", "--bridges=2,20")]
    assert len(own := list(filter(None, ids))) == 4
    assert all("patch_2" in each or "bridges_2" in each for each in own)
    assert not any("_20" in each for each in own)


@pytest.mark.apart
def test_every_fabric_of_a_whole_run_can_be_named(suite):
    checks = [
        k for path in STORED for k in json.loads(gzip.decompress(path.read_bytes()))["checks"]
    ]
    names = {each["fabric"] for each in checks} - {"existing"}
    # One word a run would take minutes. A word that selects nothing is refused in a comparison.
    done = suite.call("run", "-k", " or ".join(names), "--against=self", "--collect-only", "-q")
    assert (done.returncode, done.stdout.count("::") >= len(names)) == (0, True), done.stdout


@pytest.mark.apart
@pytest.mark.parametrize(
    ("word", "test"), [("restart_gap", "-downtime]"), ("loaded-20000-200", "-flows]")]
)
def test_a_gates_names_select_its_tests(suite, word, test):
    assert any(each.endswith(test) for each in collected(suite, "-k", word, "--against=self"))


@pytest.mark.apart
def test_a_negated_metric_is_refused_and_drops_no_test(suite):
    ran = suite.run("-k", "not latency", "--against=self")
    assert (ran.status, "--metrics chooses" in ran.output) == (4, True)


@pytest.mark.apart
def test_a_suites_own_constant_topology_is_selected_by_its_name(suite):
    source = "from topologies.ovs_chain import chain\nLONG = chain(3, 'veth')\n"
    source += "def test_a(bench):\n    bench.fabric(LONG)\ndef test_b(bench):\n    pass\n"
    (suite.folder / "test_own.py").write_text(source)
    assert [k for k in collected(suite, "test_own.py", "-k", "veth-3") if "::" in k] == [
        "test_own.py::test_a"
    ]
