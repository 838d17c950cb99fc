"""What a run was asked for, and where its results fall short of that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fabricbench.model.exit_status import LENIENT, STRICT, Statuses
from fabricbench.model.results import Outcome, Results
from fabricbench.model.workloads import Family
from fabricbench.stats.sequential import Verdict

_OF_OUTCOMES: dict[Outcome, Verdict] = {
    "passed": "pass",
    "failed": "fail",
    "error": "fail",
    "skipped": "inconclusive",
    "inconclusive": "inconclusive",
}


class Answer(NamedTuple):
    verdict: Verdict
    objection: str = ""
    """Why it is no pass, unless a test has said so."""


@dataclass(frozen=True)
class Request:
    strict_by: str = ""
    """The option or command under which all that is short of a pass makes the run red."""
    tests: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    families: tuple[Family, ...] = ()
    """These and the metrics are those that were named, and not taken by default."""
    programs: tuple[str, ...] = ()
    """Those that the change is to, by their keys in the environment."""

    @property
    def statuses(self) -> Statuses:
        return STRICT if self.strict_by else LENIENT

    def answers(self, results: Results) -> list[Answer]:
        found = [Answer(_OF_OUTCOMES[each.outcome]) for each in results.tests]
        found += self._of_tests(results)
        if all(each.verdict == "pass" for each in found) and results.profile != "smoke":
            found += (Answer("fail", each) for each in self._never_measured(results))
        return found

    def _of_tests(self, results: Results) -> Iterator[Answer]:
        skipped = sum(each.outcome == "skipped" for each in results.tests)
        if skipped and skipped == len(results.tests):
            yield Answer("fail", "Every test was skipped, so the run has shown nothing.")
        if not self.strict_by:
            return
        if skipped:
            yield _open(f"{self.strict_by} allows no skip, and there were {skipped}.")
        passed = {each.test for each in results.tests if each.outcome == "passed"}
        for check in results.checks:  # a test may catch what its claim raises
            if check.verdict != "pass" and check.test in passed:
                yield Answer(check.verdict, f"{check.test} passed, though a check of it did not.")
        ended = {each.test for each in results.tests}
        for test in [each for each in self.tests if each not in ended][:1]:
            yield _open(f"{test} did not run to its end.")
        judged = {k.test for k in results.checks} | {k.test for k in results.rankings}
        if not results.is_comparison and not judged:
            yield _open(f"{self.strict_by} needs a verdict, and nothing was measured.")
        elif results.is_comparison and results.profile != "smoke":
            yield from (_open(f"{test} compared nothing.") for test in sorted(passed - judged))

    def _never_measured(self, results: Results) -> Iterator[str]:
        done = "compared" if results.is_comparison else "measured"
        for metric in self.metrics:
            if all(each.metric != metric for each in results.measurements):
                yield f"--metrics names {metric}, which was never {done}."
        for family in self.families:
            if all(each.ip != family for each in results.measurements):
                yield f"--ip names IPv{family}, which was never {done}."
        targets = [
            k for each in (results.environment, *results.machines.values()) for k in each.values()
        ]
        for program in self.programs:
            if all(program not in facts for facts in targets):
                yield f"The change is to {program}, which no selected fabric uses."


def _open(objection: str) -> Answer:
    return Answer("inconclusive", objection)
