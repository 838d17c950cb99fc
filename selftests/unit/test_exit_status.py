"""Exit status 0 of a comparison means: compared, and no worse."""

from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted import HERE

from fabricbench.agent.tune import failed_commands
from fabricbench.api import Bench, is_no_slower
from fabricbench.errors import FabricbenchError, Inconclusive, MissingPrerequisite
from fabricbench.model.exit_status import exit_status
from fabricbench.model.notes import NeverMeasured, ProgramUnused
from fabricbench.model.request import Request
from fabricbench.model.results import Ending, Results
from fabricbench.model.text import redacted
from fabricbench.report import coverage
from fabricbench.report.stored_text import worded
from topologies.namespace_link import linux_bridge, veth

METRICS = ("udp", "connect", "udp_gso")
# What the subject and the reference read. None is dead traffic.
FATES = {
    "same": ((1,), (1,)),
    "slower": ((0.5,), (1,)),
    "too noisy": ((0.1, 10), (1,)),
    "dead": ((None,), (1,)),
    "dies on the reference": ((1,), (1, 1, None)),
    "never carried": ((None,), (None,)),
}
CONDUCTS = ("claims", "catches its failure", "claims nothing", "is skipped", "never starts")
TESTS = st.tuples(
    st.sampled_from(["claims"] * 6 + [*CONDUCTS]),
    st.tuples(*[st.sampled_from(["same"] * 9 + ["never carried"] * 3 + [*FATES])] * len(METRICS)),
)


def run_test(script, topology, conduct, fates):
    for metric, fate in zip(METRICS, fates, strict=True):
        for target, values in zip(("subject", "reference"), FATES[fate], strict=True):
            script.gives(topology.name, *values, workload=metric, target=target)
    timings = replace(script.run.timings, most_repeats=8)
    fabric = Bench(script.run, topology.name, workloads=METRICS, timings=timings).fabric(topology)
    outcome = "passed"
    try:
        if conduct == "is skipped":
            raise MissingPrerequisite
        with suppress(*[FabricbenchError] * (conduct == "catches its failure")):
            assert conduct == "claims nothing" or is_no_slower(fabric)
    except FabricbenchError as error:
        kinds = {MissingPrerequisite: "skipped", Inconclusive: "inconclusive"}
        outcome = kinds.get(type(error), "failed")
    script.run.results.tests.append(Ending(topology.name, "", {}, outcome))


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(TESTS, min_size=1, max_size=2), st.booleans())
def test_status_0_is_exactly_all_compared_and_passed_or_never_carried(script, tests, is_named):
    script.start(reference=HERE, directions=("forward",), families=(4,))
    fabrics = dict(zip((veth(), linux_bridge()), tests, strict=False))
    for topology, (conduct, fates) in fabrics.items():
        if conduct != "never starts":
            run_test(script, topology, conduct, fates)
    results, names = worded(script.run.results), tuple(each.name for each in fabrics)
    request = Request("--against", names, METRICS * is_named)
    status = exit_status((each.verdict for each in request.answers(results)), request.statuses)

    passed = {(each.test, each.metric) for each in results.checks if each.verdict == "pass"}
    reason = "the old side does not carry it"
    listed = {(k.test, name) for k in results.coverage for name in k.left_out.get(reason, ())}
    is_accounted_for = passed | listed == {(test, k) for test in names for k in METRICS}
    has_every_name = not is_named or {metric for _, metric in passed} == {*METRICS}
    assert (status == 0) == (is_accounted_for and has_every_name)
    if status == 0:
        assert {fate for _, fates in tests for fate in fates} <= {"same", "never carried"}


def test_a_change_to_a_program_that_no_fabric_ran_is_red(script):
    script.start(reference=HERE)
    run_test(script, veth(), "claims", ["same"] * 3)
    request = Request("--against", programs=("ovn",), families=(6,))
    script.run.results.measurements = [k for k in script.run.results.measurements if k.ip == 4]
    assert [each.objection for each in request.answers(script.run.results)[1:]] == [
        NeverMeasured("--ip", 6),
        ProgramUnused("ovn"),
    ]


def test_a_run_in_which_nothing_ended_is_red():
    request = Request("--against")
    answers = request.answers(Results(is_comparison=True))
    assert exit_status((each.verdict for each in answers), request.statuses) == 1


def test_only_what_passed_is_covered(script):
    script.start(reference=HERE, directions=("forward",), families=(4,))
    run_test(script, veth(), "claims", ["slower", "too noisy", "same"])
    said = coverage.statements(script.run.results)
    assert [k for k in said if "Passed" in k] == ["Passed on veth, forward: udp_gso within 10%."]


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
    (script := tmp_path / "tune.sh").write_text("nft '\n  ct state invalid drop\n'")
    script.chmod(0o755)
    line = line.replace("./tune.sh", str(script))
    assert failed_commands(line, "", script) == [line] * is_an_error


def test_credentials_are_hidden_and_logins_of_ends_are_not(monkeypatch):
    monkeypatch.setenv("CI_JOB_TOKEN", "s3cr3t-s3cr3t")
    text = "https://ci:p@ss@git.example/x?private_token=abc&b=1 s3cr3t-s3cr3t ssh://root@lab1"
    assert redacted(text) == "https://***@git.example/x?private_token=***&b=1 *** ssh://root@lab1"
