"""What a person sees of real runs: progress, the ending, and the names that select tests."""

import gzip
import json
import os
import pty
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

STORED = [Path(__file__).with_name(f"{name}_run.json.gz") for name in ("full", "networks")]


def ending(ran):
    """Return the lines of a run's output from its closing summary on."""
    return ran.output[ran.output.index("= fabricbench =") :].splitlines()


def test_a_red_gate_is_one_screen_and_its_command_repeats_the_check(suite):
    (suite.folder / "slow.sh").symlink_to(suite.fault("idle_rules").partition("=")[2])
    options = ("--tune=slow.sh", "--against=tune=none", "--metrics=udp,latency", "--ip=4")
    ran = suite.one_bridge(*options, "--explain=never")
    assert ran.status == 1
    assert "FAILURES" not in ran.output
    assert len(ending(ran)) <= 30
    assert max(map(len, ran.output.splitlines())) <= 100, ran.output

    arguments = re.search("Repeat only this check: fabricbench run (.*) Report:", ran.said)[1]
    again = suite.run(*shlex.split(arguments), "-v")
    checks = again.results["checks"]
    loads = {(check["metric"].removesuffix("_p99"), check["direction"]) for check in checks}
    assert len(loads) == 1
    assert again.status == 1, again.output
    assert "Every change" in again.output, again.output


@pytest.mark.apart
def test_a_tests_own_exception_keeps_its_traceback(suite):
    (suite.folder / "test_own.py").write_text("def test_typo(bench):\n    bench.fabrik\n")
    ran = suite.run("test_own.py")
    assert "test_own.py:2" in ran.output
    assert "FAIL: AttributeError" in ran.output


@pytest.mark.apart
def test_a_terminal_gets_a_bar_that_it_then_erases_and_no_estimate(suite):
    screen, terminal = pty.openpty()
    command = suite.command("run", "-k", "namespace_link and floor", "--profile=smoke")
    shown = b""
    with subprocess.Popen(command, cwd=suite.folder, stdout=terminal), suppress(OSError):
        os.close(terminal)
        while more := os.read(screen, 4096):
            shown += more
    progress, _ = shown.decode().split("= fabricbench =")
    assert "[##########----------] 2 of 4 tests done" in progress
    assert "left" not in progress
    _, _, after_the_last_erasure = progress.rpartition("\x1b[K")
    assert "tests done" not in after_the_last_erasure


def collected(suite, *arguments):
    """Return the ids of the tests that a run with these arguments selects."""
    words = suite.call("run", *arguments, "--collect-only", "-q").stdout.split()
    return [word for word in words if "::" in word]


@pytest.mark.apart
def test_a_fabrics_name_selects_its_tests_and_no_others(suite):
    tests = collected(suite, "-k", "patch-2", "--bridges=2,20")
    assert len(tests) == 4
    assert all("patch_2" in test or "bridges_2" in test for test in tests)
    assert not any("_20" in test for test in tests)


@pytest.mark.apart
def test_every_fabric_of_a_whole_run_can_be_named(suite):
    checks = []
    for path in STORED:
        checks += json.loads(gzip.decompress(path.read_bytes()))["checks"]
    names = {check["fabric"] for check in checks} - {"existing"}
    # One run tries all names, since a comparison refuses any word that selects nothing.
    done = suite.call("run", "-k", " or ".join(names), "--against=self", "--collect-only", "-q")
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("::") >= len(names), done.stdout


@pytest.mark.apart
@pytest.mark.parametrize(
    ("word", "end_of_id"), [("restart_gap", "-downtime]"), ("loaded-20000-200", "-flows]")]
)
def test_a_metric_or_fabric_that_a_gate_names_selects_its_tests(suite, word, end_of_id):
    tests = collected(suite, "-k", word, "--against=self")
    assert any(test.endswith(end_of_id) for test in tests)


@pytest.mark.apart
def test_a_negated_metric_is_refused_and_drops_no_test(suite):
    ran = suite.run("-k", "not latency", "--against=self")
    assert ran.status == 4
    assert "--metrics chooses" in ran.output
