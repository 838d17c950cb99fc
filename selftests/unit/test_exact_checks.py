"""An exact check is judged on one repeat, and is shown with what differs and with no interval."""

import html

import pytest

from fabricbench.api import load_results
from fabricbench.model.omissions import Omission
from fabricbench.model.record import RunRecord
from fabricbench.model.results import Agreement, Check, Ending
from fabricbench.report import coverage, page, terminal
from fabricbench.report.stored_text import failure_message, worded
from fabricbench.report.summary import summarize


def record_of(agreement):
    record = RunRecord(is_comparison=True)
    check = record.add_check(Check.exact("test", "switch", "rules", agreement))
    has_passed = check.verdict == "pass"
    record.tests = [Ending("test", "switch", {}, "passed" if has_passed else "failed")]
    record.exit_status = 0 if has_passed else 1
    return record


@pytest.mark.parametrize(
    ("agreement", "finding", "detail"),
    [
        (
            Agreement.of_sets("flow", new=["a", "b", "x"], old=["a", "b", "y"]),
            "has 1 flow added and 1 flow missing",
            "only on the new side: x; only on the old side: y",
        ),
        (Agreement("port", new_count=7, old_count=9), "has 2 ports fewer", "7 against 9 ports"),
    ],
)
def test_sides_that_differ_fail_and_say_how(agreement, finding, detail, tmp_path):
    record = record_of(agreement)
    message = failure_message(record, record.checks, datapath=None)
    assert message == f"switch: rules {finding}; no difference is allowed; 1 repeat; {detail}"

    (tmp_path / "results.json").write_text(worded(record).as_json())
    stored = load_results(tmp_path)
    assert stored.checks[0].agreement == agreement
    verdict = summarize(stored).verdict
    assert verdict.headline == f"FAIL: on switch, rules {finding}; no difference is allowed."
    assert verdict.evidence == [detail]
    drawn = html.unescape(page.render(stored))
    assert detail in drawn
    assert 'data-head="Interval"' not in drawn


def test_sets_agree_in_any_order():
    results = worded(record_of(Agreement.of_sets("flow", new=["a", "b"], old=["b", "a"])))
    assert terminal.render(results)[-1] == "PASS: new and old agree in 1 exact check."


def test_what_the_whole_run_left_out_is_named_without_a_test_that_ran():
    record = record_of(Agreement("port", 1, 1))
    record.omissions = [Omission("unaffected", name) for name in "abcde"]
    assert coverage.untested(worded(record)) == (
        "Not tested: a, b, c, and 2 more (this kind of change cannot affect it)."
    )
