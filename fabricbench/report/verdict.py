"""A run's verdict in a sentence, with its cause and what to do next."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from fabricbench.formatting import capitalized, counted, some
from fabricbench.model.results import Check, Diagnosis, Results
from fabricbench.model.run_verdict import RunVerdict, run_verdict
from fabricbench.report import content, reachability, repeating, walks, wording
from fabricbench.report.meanings import explained
from fabricbench.report.rows import Row

_MOST_NAMED = 4
_PYTEST_ERROR_LINE = re.compile(r"^E   +(.*)", re.MULTILINE)


@dataclass
class Conclusion:
    """All that the end of a run says about its verdict."""

    kind: RunVerdict
    sentence: str
    cause: str = ""
    evidence: list[str] = field(default_factory=list)
    """What supports the cause, the most telling first."""
    log: list[str] = field(default_factory=list)
    """The lines of a trace, or of what a program printed."""
    next_step: str = ""
    command: list[str] = field(default_factory=list)
    message: str = ""
    """The message of the tests that the sentence is about, if it is not about a check."""

    @property
    def word(self) -> str:
        return self.kind.upper()

    @property
    def headline(self) -> str:
        return f"{self.word}: {self.sentence}"


def verdict_of(results: Results, rows: Sequence[Row]) -> Conclusion:
    """Word a run's verdict. `rows` are its checks, the gravest first."""
    kind = run_verdict(results)
    if kind == "interrupted":
        tests = counted(len(results.tests), "test")
        return Conclusion(kind, f"the run was stopped after {tests}, so it has no verdict.")
    if kind == "not judged":
        return Conclusion(kind, "traffic gets through, and speed was not judged.")
    if kind == "ranked":
        return Conclusion(kind, _winners(results))
    if kind == "pass":
        return _passed(results)

    for row in rows:
        if kind == "fail" and row.state == "failed":
            return _failed_check(results, row)
        if kind == "inconclusive" and row.state == "undecided":
            return _undecided_check(results, row)
    outcomes = ("failed", "error") if kind == "fail" else ("inconclusive",)
    for trouble in content.troubles(results):
        if trouble.outcome in outcomes:
            return _troubled_test(results, kind, trouble)
    objections = " ".join(results.objections)
    return Conclusion(kind, objections or "a test without a fabric failed; see pytest's output.")


def gist(message: str) -> tuple[str, list[str]]:
    """Split a message into its first line and the rest. Of a traceback, keep only the error."""
    error = _PYTEST_ERROR_LINE.search(message)
    if error:
        return error[1], []
    first, *rest = message.split("\n")
    return first.removeprefix(wording.INCONCLUSIVE), rest


def _passed(results: Results) -> Conclusion:
    verdict = Conclusion("pass", _what_passed(results))
    if results.diagnoses:
        diagnosis = results.diagnoses[0]
        verdict.cause = f"How new differs from old on {diagnosis.fabric}:"
        verdict.evidence = [*diagnosis.observed, *diagnosis.missing]
    return verdict


def _what_passed(results: Results) -> str:
    passed = [check for check in results.checks if check.verdict == "pass"]
    changes = [check for check in passed if check.is_change]
    if changes:
        return f"nothing got worse by more than is allowed: {_tightest_tolerance(changes)}."
    if not passed:
        tests = counted(sum(ending.outcome == "passed" for ending in results.tests), "test")
        if results.profile == "smoke":
            return f"{tests} passed. Traffic gets through; no speed was judged."
        return f"{tests} passed."
    if all(check.walked for check in passed):
        return f"nothing is worse on the new side in {counted(len(passed), 'walk')}."
    if all(check.is_exact for check in passed):
        return f"new and old agree in {counted(len(passed), 'exact check')}."

    counts = []
    for kind, name in (("floor", "measurement"), ("ratio", "ratio"), ("exact", "exact check")):
        count = sum(check.kind == kind for check in passed)
        if count:
            counts.append(counted(count, name))
    predicate = "is within its limit" if len(passed) == 1 else "are within their limits"
    return f"{' and '.join(counts)} {predicate}."


def _tightest_tolerance(changes: Sequence[Check]) -> str:
    """Return such as `5% for tcp, udp; more for other checks or fabrics`."""
    tolerance = wording.limit(max(changes, key=lambda check: check.limit))
    tightest = [check for check in changes if wording.limit(check) == tolerance]
    metrics = list(dict.fromkeys(check.metric for check in tightest))
    text = f"{tolerance} for {some(metrics, _MOST_NAMED)}"
    if len(tightest) < len(changes):
        text += "; more for other checks or fabrics"
    return text


def _winners(results: Results) -> str:
    parts = []
    for ranking in results.rankings:
        names = [standing.candidate for standing in ranking.standings if standing.place == 1]
        if names:
            verb = "takes" if len(names) == 1 else "tie for"
            parts.append(f"on {ranking.fabric}, {', '.join(names)} {verb} first place")
    return f"{some(parts, _MOST_NAMED, '; ')}."


def _explained_name(row: Row, results: Results) -> str:
    """Return such as `on veth, opening connections (connect)`."""
    return f"on {row.fabric}, {explained(row.what, row.worst.metric, results)}"


def _what_to_repeat(check: Check) -> str:
    return "check" if repeating.can_run_alone(check) else "test"


def _failed_check(results: Results, row: Row) -> Conclusion:
    check = row.worst
    if check.walked:
        return _failed_walk(results, check)
    if check.reached:
        return Conclusion(
            "fail",
            f"on {row.fabric}, {reachability.faults(check.reached)}.",
            cause=reachability.advice(check.reached),
            next_step="Repeat only this test:",
            command=repeating.for_test(results, check.test),
        )
    log: list[str] = []
    if check.is_dead:
        symptom, log = gist(check.detail)
        sentence = f"on {row.fabric}, {row.what} {wording.death(check)}: {symptom}"
    else:
        limit = wording.against_limit(check)
        sentence = f"{_explained_name(row, results)} {wording.finding(check)}; {limit}."
        if check.is_change and check.value >= check.limit:
            sentence += " That is too close to the limit to pass."

    verdict = Conclusion("fail", sentence, log=log)
    verdict.next_step = f"Repeat only this {_what_to_repeat(check)}:"
    verdict.command = repeating.for_check(results, check)
    diagnosis = _diagnosis_of(results, check.test)
    if diagnosis:
        _add_diagnosis(verdict, diagnosis)
    elif check.reasons:
        verdict.cause = "What differs from the stored runs:"
        verdict.evidence = list(check.reasons)
    # The table beside the verdict shows a change's two figures already.
    if check.detail and not check.is_dead and (check.has_caveats or not check.is_change):
        verdict.evidence.insert(1 if verdict.cause else 0, check.detail)
    return verdict


def _failed_walk(results: Results, check: Check) -> Conclusion:
    shown = next(shown for shown in walks.findings_of(results) if shown.walk == check.metric)
    return Conclusion(
        "fail",
        f"{walks.sentence(shown.finding)}.",
        cause=f"The commands in {shown.file}, beside the report, show it without fabricbench.",
        evidence=walks.evidence(shown.finding),
        next_step="Repeat only this test:",
        command=repeating.for_test(results, check.test),
    )


def _undecided_check(results: Results, row: Row) -> Conclusion:
    check = row.worst
    interval = wording.interval(check)
    if not interval:
        value = "still unknown"
    elif check.is_change:
        value = f"anywhere from {interval}"
    else:
        value = f"anywhere from {interval} {check.unit or 'times'}"
    sentence = f"{_explained_name(row, results)} is {value}; {wording.against_limit(check)}."

    verdict = Conclusion("inconclusive", sentence)
    if check.stage in ("soaked", "decay"):
        verdict.cause = "A soak is a single repeat, and cannot tell more finely."
    elif check.kind == "baseline":
        verdict.cause = "The runs differ too much to tell."
    else:
        verdict.cause = f"The {counted(check.instances, 'repeat')} varied too much to tell."
    if check.advice:
        verdict.cause += f" {capitalized(check.advice)}."
    if check.kind != "baseline":
        verdict.next_step = f"Repeat only this {_what_to_repeat(check)}, best on an idle machine:"
        verdict.command = repeating.for_check(results, check)
    return verdict


def _troubled_test(results: Results, kind: RunVerdict, trouble: content.Trouble) -> Conclusion:
    """Word a verdict that rests on a test's error, and on none of its checks."""
    first_line, log = gist(trouble.message)
    test = trouble.tests[0]
    verdict = Conclusion(kind, trouble.where + first_line, log=log, message=trouble.message)
    if trouble.is_out_of_time:
        verdict.next_step = "Repeat only this test, without --budget:"
        verdict.command = repeating.for_test(results, test, but=("--budget",))
    else:
        verdict.next_step = "Repeat only this test:"
        verdict.command = repeating.for_test(results, test)
    diagnosis = _diagnosis_of(results, test)
    if diagnosis:
        _add_diagnosis(verdict, diagnosis)
    return verdict


def _diagnosis_of(results: Results, test: str) -> Diagnosis | None:
    """Return the test's diagnosis that names a cause, if it has one."""
    for diagnosis in results.diagnoses:
        if diagnosis.test == test and diagnosis.inferred:
            return diagnosis
    return None


def _add_diagnosis(verdict: Conclusion, diagnosis: Diagnosis) -> None:
    """Give the verdict its cause. Few lines are shown, so the first gap in the evidence is 2nd."""
    observed, missing = diagnosis.observed, diagnosis.missing
    verdict.cause = f"{capitalized(diagnosis.inferred)}."
    verdict.evidence = [*observed[:1], *missing[:1], *observed[1:], *missing[1:]]
