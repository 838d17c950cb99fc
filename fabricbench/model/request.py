"""What a run was asked for, and where its results fall short of that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fabricbench.model import notes
from fabricbench.model.exit_status import LENIENT, STRICT, Statuses
from fabricbench.model.notes import Objection
from fabricbench.model.results import Outcome, Results
from fabricbench.model.workloads import Family
from fabricbench.stats.sequential import Verdict

_VERDICT_OF_OUTCOME: dict[Outcome, Verdict] = {
    "passed": "pass",
    "failed": "fail",
    "error": "fail",
    "skipped": "inconclusive",
    "inconclusive": "inconclusive",
}


class Answer(NamedTuple):
    """One of the verdicts from which a run's exit status follows."""

    verdict: Verdict
    objection: Objection | None = None
    """Why the verdict is no pass, unless a test has said so itself."""


@dataclass(frozen=True)
class Request:
    """What the command line asks a run to show."""

    strict_by: str = ""
    """The option or command under which all that is short of a pass makes the run red."""
    tests: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    families: tuple[Family, ...] = ()
    """The metrics and IP versions are those that the user named, and none taken by default."""
    programs: tuple[str, ...] = ()
    """The programs that the change is to, by their keys in the environment."""
    expected: tuple[str, ...] = ()
    """The names of --expect-open and --expect-closed."""

    @property
    def statuses(self) -> Statuses:
        return STRICT if self.strict_by else LENIENT

    def answers(self, results: Results) -> list[Answer]:
        """Return each test's verdict, and one for each part of the request that was not met."""
        answers = [Answer(_VERDICT_OF_OUTCOME[ending.outcome]) for ending in results.tests]
        if results.tests and all(ending.outcome == "skipped" for ending in results.tests):
            answers.append(Answer("fail", notes.AllSkipped()))
        if self.strict_by:
            answers += self._strict_answers(results)
        if all(answer.verdict == "pass" for answer in answers) and results.profile != "smoke":
            answers += [Answer("fail", objection) for objection in self._never_measured(results)]
        return answers

    def _strict_answers(self, results: Results) -> Iterator[Answer]:
        """Object to every test that did not run, or that passed without showing anything."""
        skips = sum(ending.outcome == "skipped" for ending in results.tests)
        if skips:
            yield Answer("inconclusive", notes.SkipsNotAllowed(self.strict_by, skips))

        passed = {ending.test for ending in results.tests if ending.outcome == "passed"}
        for check in results.checks:  # a test may catch what its claim raises
            if check.verdict != "pass" and check.test in passed:
                yield Answer(check.verdict, notes.CheckIgnored(check.test))

        ended = {ending.test for ending in results.tests}
        unfinished = [test for test in self.tests if test not in ended]
        if unfinished:
            yield Answer("inconclusive", notes.Unfinished(unfinished[0]))

        judged = {check.test for check in results.checks}
        judged |= {ranking.test for ranking in results.rankings}
        if not results.is_comparison and not judged:
            yield Answer("inconclusive", notes.NothingMeasured(self.strict_by))
        elif results.is_comparison and results.profile != "smoke":
            for test in sorted(passed - judged):
                yield Answer("inconclusive", notes.NothingCompared(test))

    def _never_measured(self, results: Results) -> Iterator[Objection]:
        """Object to each metric, IP version and program that was named and never measured."""
        measured = {measurement.metric for measurement in results.measurements}
        measured |= {check.metric for check in results.checks if check.is_exact}
        for metric in self.metrics:
            if metric not in measured:
                yield notes.NeverMeasured("--metrics", metric)
        families = {measurement.ip for measurement in results.measurements}
        families |= {check.ip for check in results.checks if check.is_exact}
        for family in self.families:
            if family not in families:
                yield notes.NeverMeasured("--ip", family)

        for name in self.expected:
            if name not in results.names_tried:
                yield notes.NeverTried(name)

        used_programs: set[str] = set()
        for environment in (results.environment, *results.machines.values()):
            for facts in environment.values():
                used_programs.update(facts)
        for program in self.programs:
            if program not in used_programs:
                yield notes.ProgramUnused(program)
