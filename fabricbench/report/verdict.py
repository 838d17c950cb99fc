"""A run's verdict in a sentence, with its cause and what to do next."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from fabricbench.model.results import Check, Diagnosis, Results
from fabricbench.report import content, repeating, wording
from fabricbench.report.meanings import meaning
from fabricbench.report.rows import Row

_MOST_NAMED = 4
_BORDERLINE = " That is too close to the limit to pass."


@dataclass
class Verdict:
    word: str
    sentence: str
    cause: str = ""
    evidence: list[str] = field(default_factory=list)
    """The most telling first."""
    log: list[str] = field(default_factory=list)
    """The lines of a trace, or of what a program printed."""
    next_step: str = ""
    command: list[str] = field(default_factory=list)
    message: str = ""
    """That of the tests which the sentence is about."""

    @property
    def headline(self) -> str:
        return f"{self.word}: {self.sentence}"


def verdict_of(results: Results, rows: Sequence[Row]) -> Verdict:
    word = content.word(results)
    if word == "INTERRUPTED":
        ended = wording.counted(len(results.tests), "test")
        return Verdict(word, f"the run was stopped after {ended}, so it has no verdict.")
    if word == "NOT JUDGED":
        return Verdict(word, "traffic gets through, and speed was not judged.")
    if word == "RANKED":
        return Verdict(word, _winners(results))
    if word == "PASS":
        found = Verdict(word, _passed(results))
        for each in results.diagnoses[:1]:
            found.cause = f"How new differs from old on {each.fabric}:"
            found.evidence = [*each.observed, *each.missing]
        return found
    state = "failed" if word == "FAIL" else "undecided"
    for row in (each for each in rows if each.state == state):
        return _failed(results, row) if word == "FAIL" else _undecided(results, row)
    outcomes = ("failed", "error") if word == "FAIL" else ("inconclusive",)
    for trouble in (each for each in content.troubles(results) if each.outcome in outcomes):
        return _troubled(results, word, trouble)
    return Verdict(
        word, " ".join(results.objections) or "a test without a fabric failed; see pytest's output."
    )


def gist(message: str) -> tuple[str, list[str]]:
    """Its first line and the rest, or only the error of a traceback."""
    first, *rest = re.findall(r"^E   +(.*)", message, re.MULTILINE)[:1] or message.split("\n")
    return first.removeprefix("inconclusive: "), rest


def _passed(results: Results) -> str:
    passed = [each for each in results.checks if each.verdict == "pass"]
    if not passed:
        count = sum(each.outcome == "passed" for each in results.tests)
        smoke = " Traffic gets through; no speed was judged." * (results.profile == "smoke")
        return f"{wording.counted(count, 'test')} passed.{smoke}"
    if not (changes := [each for each in passed if each.is_change]):
        floors = sum(each.kind == "floor" for each in passed)
        counts = {"measurement": floors, "ratio": len(passed) - floors}
        held = " and ".join(wording.counted(n, name) for name, n in counts.items() if n)
        return f"{held} {'are within their limits' if passed[1:] else 'is within its limit'}."
    tightest = max(each.limit for each in changes)
    limit = next(wording.limit(each) for each in changes if each.limit == tightest)
    main = list(dict.fromkeys(each.metric for each in changes if wording.limit(each) == limit))
    rest = "; more for other checks or fabrics" * any(
        wording.limit(each) != limit for each in changes
    )
    allowed = f"{limit} for {wording.some(main, _MOST_NAMED)}"
    return f"nothing got worse by more than is allowed: {allowed}{rest}."


def _winners(results: Results) -> str:
    first = [
        f"on {each.fabric}, {' and '.join(names)} {'tie for' if names[1:] else 'takes'} first place"
        for each in results.rankings
        if (names := [k.candidate for k in each.standings if k.place == 1])
    ]
    return f"{wording.some(first, _MOST_NAMED, '; ')}."


def _named(row: Row) -> str:
    known = meaning(row.worst.metric)
    return f"on {row.fabric}, {f'{known} ({row.what})' if known else row.what}"


def _scope(check: Check) -> str:
    return "check" if repeating.can_run_alone(check) else "test"


def _failed(results: Results, row: Row) -> Verdict:
    check = row.worst
    found = Verdict("FAIL", "", next_step=f"Repeat only this {_scope(check)}:")
    found.command = repeating.for_check(results, check)
    if check.is_dead:
        symptom, found.log = gist(check.detail)
        found.sentence = f"on {row.fabric}, {row.what} {wording.death(check)}: {symptom}"
    else:
        measured = f"{_named(row)} is {wording.value(check)}; {wording.against_limit(check)}."
        found.sentence = measured + _BORDERLINE * (check.is_change and check.value >= check.limit)
    if not _explain(found, results, check.test) and check.reasons:
        found.cause, found.evidence = "What differs from the stored runs:", [*check.reasons]
    if check.detail and not check.is_dead and (";" in check.detail or not check.is_change):
        found.evidence.insert(bool(found.cause), check.detail)
    return found


def _undecided(results: Results, row: Row) -> Verdict:
    check = row.worst
    between = f"anywhere from {span}" if (span := wording.interval(check)) else "still unknown"
    unit = "" if check.is_change or not span else f" {check.unit or 'times'}"
    sentence = f"{_named(row)} is {between}{unit}; {wording.against_limit(check)}."
    found = Verdict("INCONCLUSIVE", sentence)
    if check.stage in ("soaked", "decay"):
        found.cause = "A soak is a single repeat, and cannot tell more finely."
    elif check.kind == "baseline":
        found.cause = "The runs differ too much to tell."
    else:
        found.cause = f"The {wording.counted(check.instances, 'repeat')} varied too much to tell."
    found.cause += f" {wording.capitalized(check.advice)}." * bool(check.advice)
    if check.kind != "baseline":
        found.next_step = f"Repeat only this {_scope(check)}, best on an idle machine:"
        found.command = repeating.for_check(results, check)
    return found


def _troubled(results: Results, word: str, trouble: content.Trouble) -> Verdict:
    (sentence, log), test = gist(trouble.message), trouble.tests[0]
    found = Verdict(word, trouble.where + sentence, log=log, message=trouble.message)
    is_late = "--budget ran out" in sentence
    found.next_step = f"Repeat only this test{', without --budget' * is_late}:"
    found.command = repeating.for_test(results, test, but=("--budget",) * is_late)
    _explain(found, results, test)
    return found


def _explain(verdict: Verdict, results: Results, test: str) -> Diagnosis | None:
    own = next((each for each in results.diagnoses if each.test == test and each.inferred), None)
    if own:
        verdict.cause = f"{wording.capitalized(own.inferred)}."
        verdict.evidence = [
            *own.observed[:1],
            *own.missing[:1],
            *own.observed[1:],
            *own.missing[1:],
        ]
    return own
