"""A run ends in one screen that says what happened and what to do. The samples are scripted."""

import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import HERE, NOISY

from fabricbench.api import Bench, is_no_slower, load_results
from fabricbench.errors import FabricbenchError, Inconclusive
from fabricbench.model.results import Check, Diagnosis, Ending, Results
from fabricbench.model.workloads import DIRECTIONS
from fabricbench.registry.bundled import bundled_registry
from fabricbench.report import markdown, meanings, terminal
from fabricbench.report.rows import rows_of
from fabricbench.report.stored_text import worded
from fabricbench.report.summary import summarize
from selftests.released import unpacked
from topologies.namespace_link import veth

TEST = f"tests/test_{'x' * 60}.py::test_{'y' * 60}[z]"


@pytest.fixture
def gate(script):
    """Return a function that gates some workloads, and gives the results as a run stores them."""

    def run(*workloads):
        script.start(reference=HERE, directions=DIRECTIONS)
        results = script.run.results
        ending = Ending(TEST, "x", {}, "failed")
        try:
            is_no_slower(Bench(script.run, TEST, workloads=workloads).fabric(veth()))
            ending.outcome = "passed"
        except FabricbenchError as error:
            ending.message = str(error)
            ending.undecided_by = "noise" if isinstance(error, Inconclusive) else None
        results.tests = [ending]
        results.exit_status = 1 if ending.outcome == "failed" else 0
        results.rerun = ["fabricbench", "run", "--tune=a b.sh", "--metrics", "all", "--gate"]
        results.launcher = ["./run"]
        return worded(results)

    return run


def on_the_terminal(results):
    """Return the run's ending on the terminal as one line, however it was wrapped."""
    return " ".join(" ".join(terminal.render(results)).split())


@pytest.mark.parametrize(
    ("workload", "old", "new", "words"),
    [
        ("connect", 10, 8.6, "(connect) is 14% slower; 5% is allowed."),
        ("latency", 100, 150, "(latency) is up 50%; 5.3% is allowed."),
        ("heartbeat", 0, 300, "(heartbeat) is up 300 late ms/s; 12.5 late ms/s is allowed."),
        ("udp_mtu", 1, None, "udp_mtu no longer gets through: udp_mtu vanishes"),
    ],
)
def test_a_red_gate_says_what_got_worse_by_how_much_and_how_much_was_allowed(
    script, gate, workload, old, new, words
):
    script.gives("veth", old, workload=workload, target="reference")
    script.gives("veth", new, workload=workload)
    results = gate(workload, "connect_exchange")
    headline = summarize(results).verdict.headline
    assert headline.startswith("FAIL: on veth, ")
    assert headline.endswith(words)
    assert headline in on_the_terminal(results)
    assert headline in markdown.render(results).replace("\\", "")


@pytest.mark.parametrize(
    ("harmed", "rows", "options"),
    [
        (lambda load: True, ["udp"], ["--directions=forward", "--ip=4"]),
        (lambda load: load.ip == 6, ["udp, IPv6"], ["--directions=forward", "--ip=6"]),
        (
            lambda load: load.direction == "reverse",
            ["udp, reverse"],
            ["--directions=reverse", "--ip=4"],
        ),
    ],
)
def test_what_agrees_shares_a_row_and_the_command_repeats_one_check(
    script, gate, harmed, rows, options
):
    script.reads = lambda build, load: 0.5 if build.is_new and harmed(load) else 1
    results = gate("udp")
    assert [row.what for row in rows_of(results.checks) if row.stands_out] == rows
    typed = "\n".join(terminal.render(results)).partition("Repeat only this check:")[2]
    assert max(map(len, typed.splitlines())) <= 100
    # A real shell shows how the command is split into words when it is pasted.
    words = subprocess.check_output(["sh", "-c", f"printf '%s\n' {typed.strip()}"], text=True)
    assert words.splitlines() == ["./run", "--tune=a b.sh", "--metrics=udp", *options, TEST]


def test_directions_that_disagree_keep_their_own_rows(script, gate):
    slowed = {"forward": 0.8, "reverse": 0.2}
    script.reads = lambda build, load: slowed[load.direction] if build.is_new else 1
    rows = summarize(gate("connect")).table.rows
    assert [row[1:3] for row in rows] == [
        ("connect, reverse", "80% slower"),
        ("connect, forward", "20% slower"),
    ]


def test_a_green_gate_counts_what_did_not_change_and_names_what_it_left_out(script, gate):
    script.gives("veth", None, workload="udp_mtu", target="reference")
    script.gives("veth", 2, workload="connect")
    text = on_the_terminal(gate("udp", "connect", "udp_mtu"))
    assert "veth connect 100% faster 5% 1.00 → 2.00 kconn/s improved" in text
    assert "4 checks on 1 fabric showed no change" in text
    assert "udp_mtu (the old side does not carry it)" in text
    assert text.endswith("allowed: 5% for udp, connect; more for other checks or fabrics.")


def test_an_inconclusive_gate_is_not_called_a_failure_and_its_command_has_the_time(script, gate):
    script.gives("veth", *NOISY, workload="connect")
    script.seconds_a_round = 10
    results = gate("connect")
    verdict = summarize(results).verdict
    assert (results.exit_status, verdict.word) == (1, "INCONCLUSIVE")
    assert "is anywhere from" in verdict.sentence
    assert any(word.startswith(("--budget=", "--precision=")) for word in verdict.command)
    assert not any(word.startswith("--directions") for word in verdict.command)  # both are open


def test_a_crash_beside_an_open_check_is_told_though_another_test_failed(script, gate):
    script.gives("veth", 0.5, workload="connect")
    results = gate("connect")
    results.checks.append(replace(results.checks[0], test="other", verdict="inconclusive"))
    results.tests.append(Ending("other", "x", {}, "failed", "it died:\nabort", machine="lab2"))
    assert "Failed, 1 test: on lab2, it died: abort" in on_the_terminal(results)


def test_a_run_that_is_red_without_a_failed_test_says_why():
    results = Results(exit_status=1, objections=["--ip names IPv6, which was never compared."])
    assert on_the_terminal(results) == f"FAIL: {results.objections[0]}"


@pytest.mark.parametrize(("name", "most_lines"), [("main", 24), ("gate", 12), ("red", 24)])
def test_real_runs_fit_one_screen(name, most_lines, tmp_path):
    lines = terminal.render(load_results(unpacked(f"cc3bea6/{name}.json.gz", tmp_path / "a")))
    assert len(lines) <= most_lines, lines
    assert max(map(len, lines)) <= 100, lines
    if name == "main":  # the table of 1 to 9 bridges is shown whole
        assert len([line for line in lines if "Gbit/s" in line]) == 17


TEXTS = st.text("ab é", min_size=1, max_size=30).map(lambda text: f"x{text * 8}")


@settings(max_examples=40)
@given(st.lists(TEXTS, min_size=1, max_size=30), st.lists(TEXTS, max_size=15), st.booleans())
def test_any_gate_fits_one_screen(fabrics, notes, is_red):
    value, verdict = (0.5, "fail") if is_red else (2, "pass")
    judged = "against", "tcp", value, (value, value), 0.95, verdict
    results = Results(exit_status=int(is_red), is_comparison=True, notes=notes)
    results.checks = [
        Check(TEST, *judged, name[:40], "", "quiet", "forward", 8) for name in fabrics
    ]
    if is_red:
        results.diagnoses = [Diagnosis(TEST, "f", fabrics[0], notes)]
    lines = terminal.render(results)
    assert len(lines) <= (24 if is_red else 12), lines
    assert max(map(len, lines)) <= 100


def test_every_bundled_metric_is_explained():
    names = bundled_registry().metrics
    assert {name for name in names if not meanings.meaning(name, Results())} <= {"udp_sent"}


@pytest.mark.parametrize(
    "crash",
    ["Kernel panic - not syncing: sysrq triggered crash", "BUG: kernel NULL pointer dereference"],
)
def test_a_guests_crash_shows_its_cause_and_not_its_registers(gate, crash):
    results = gate("tcp")
    console = ["[ 4.1] br1: entered promiscuous mode", f"[ 4.2] {crash}"] + ["[ 4.3] R10: 0"] * 30
    message = "\n".join(["the target ended. Its last output:", *console])
    results.tests = [Ending(TEST, "x", {}, "error", message)]
    results.exit_status = 1
    assert crash in on_the_terminal(results)
