"""Exit status 0 of a comparison means: compared, and no worse."""

from dataclasses import replace
from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted import HERE

from fabricbench.agent.tune import failed_commands
from fabricbench.api import Bench, is_no_slower
from fabricbench.errors import FabricbenchError, Inconclusive
from fabricbench.model.exit_status import exit_status
from fabricbench.model.notes import NeverMeasured, ProgramUnused
from fabricbench.model.request import Request
from fabricbench.model.results import Ending, Results
from fabricbench.model.text import redacted
from fabricbench.report import coverage
from fabricbench.report.stored_text import worded
from topologies.namespace_link import linux_bridge, veth

METRICS = ("udp", "connect", "udp_gso")
# Each fate has what the new side and the old side read. None is dead traffic.
FATES = {
    "same": ((1,), (1,)),
    "slower": ((0.5,), (1,)),
    "too noisy": ((0.1, 10), (1,)),
    "dead": ((None,), (1,)),
    "dies on the old side": ((1,), (1, 1, None)),
    "never carried": ((None,), (None,)),
}
CONDUCTS = ("claims", "catches its failure", "claims nothing", "is skipped", "never starts")
# A drawn test has a conduct, and a fate for each metric. Most are healthy, or no run would pass.
USUALLY_CLAIMS = st.sampled_from(["claims"] * 6 + [*CONDUCTS])
USUALLY_HEALTHY = st.sampled_from(["same"] * 9 + ["never carried"] * 3 + [*FATES])
TESTS = st.tuples(USUALLY_CLAIMS, st.tuples(*(USUALLY_HEALTHY for _ in METRICS)))


def outcome_of(conduct, fabric):
    """Act as a test with that conduct would, and return its outcome."""
    if conduct == "is skipped":
        return "skipped"
    if conduct == "claims nothing":
        return "passed"
    try:
        assert is_no_slower(fabric)
    except FabricbenchError as error:
        if conduct == "catches its failure":
            return "passed"
        return "inconclusive" if type(error) is Inconclusive else "failed"
    return "passed"


def run_test(script, topology, conduct, fates):
    """Run and record one test, in which each of METRICS has its fate."""
    for metric, fate in zip(METRICS, fates, strict=True):
        new_values, old_values = FATES[fate]
        script.gives(topology.name, *new_values, workload=metric)
        script.gives(topology.name, *old_values, workload=metric, target="reference")
    timings = replace(script.run.timings, most_repeats=8)
    fabric = Bench(script.run, topology.name, workloads=METRICS, timings=timings).fabric(topology)
    script.run.results.tests.append(Ending(topology.name, "", {}, outcome_of(conduct, fabric)))


def status_of(request, results):
    return exit_status((answer.verdict for answer in request.answers(results)), request.statuses)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(TESTS, min_size=1, max_size=2), st.booleans())
def test_status_0_means_that_each_metric_passed_or_was_never_carried(script, tests, names_metrics):
    script.start(reference=HERE, directions=("forward",), families=(4,))
    topologies = [veth(), linux_bridge()][: len(tests)]
    for topology, (conduct, fates) in zip(topologies, tests, strict=True):
        if conduct != "never starts":
            run_test(script, topology, conduct, fates)
    results = worded(script.run.results)
    test_names = tuple(topology.name for topology in topologies)
    status = status_of(Request("--against", test_names, METRICS if names_metrics else ()), results)

    passed = {(check.test, check.metric) for check in results.checks if check.verdict == "pass"}
    never_carried = set()
    for covered in results.coverage:
        for metric in covered.left_out.get("the old side does not carry it", ()):
            never_carried.add((covered.test, metric))
    should_pass = passed | never_carried == set(product(test_names, METRICS))
    if names_metrics:  # each must then be compared in some test
        should_pass = should_pass and {metric for _, metric in passed} == set(METRICS)
    assert (status == 0) == should_pass
    if status == 0:
        assert {fate for _, fates in tests for fate in fates} <= {"same", "never carried"}


def test_a_change_to_a_program_that_no_fabric_ran_is_red(script):
    script.start(reference=HERE)
    run_test(script, veth(), "claims", ["same"] * 3)
    request = Request("--against", programs=("ovn",), families=(6,))
    script.run.results.measurements = [
        flow for flow in script.run.results.measurements if flow.ip == 4
    ]
    assert [answer.objection for answer in request.answers(script.run.results)[1:]] == [
        NeverMeasured("--ip", 6),
        ProgramUnused("ovn"),
    ]


def test_a_run_in_which_nothing_ended_is_red():
    assert status_of(Request("--against"), Results(is_comparison=True)) == 1


def test_only_what_passed_is_covered(script):
    script.start(reference=HERE, directions=("forward",), families=(4,))
    run_test(script, veth(), "claims", ["slower", "too noisy", "same"])
    statements = coverage.statements(script.run.results)
    assert [line for line in statements if "Passed" in line] == [
        "Passed on veth, forward: udp_gso within 10%."
    ]


@pytest.mark.parametrize(
    ("line", "is_an_error"),
    [
        ("./tune.sh: 4: ethtol: not found", True),
        ("./tune.sh: line 4: ethtol: command not found", True),
        ('Cannot find device "eth9"', True),
        ("RTNETLINK answers: File exists", True),
        ("Error: Specified qdisc kind is unknown.", True),
        ("cat: the programs of this machine sign their complaints", True),
        ("./tune.sh: 7: Syntax slip", True),
        ("./tune.sh: tuning eth0, with 0 errors", False),
        ("  ct state invalid drop", False),
        ("+ nft add rule t c ct state invalid drop", False),
        ("Warning: sch_htb: quantum of class 10001 is big. Consider r2q change.", False),
    ],
)
def test_a_scripts_errors_are_told_from_its_chatter(tmp_path, line, is_an_error):
    script = tmp_path / "tune.sh"
    script.write_text("nft '\n  ct state invalid drop\n'")
    script.chmod(0o755)
    line = line.replace("./tune.sh", str(script))
    assert failed_commands(line, "", script) == ([line] if is_an_error else [])


def test_credentials_are_hidden_and_logins_of_ends_are_not(monkeypatch):
    monkeypatch.setenv("CI_JOB_TOKEN", "s3cr3t-s3cr3t")
    text = "https://ci:p@ss@git.example/x?private_token=abc&b=1 s3cr3t-s3cr3t ssh://root@lab1"
    assert redacted(text) == "https://***@git.example/x?private_token=***&b=1 *** ssh://root@lab1"
