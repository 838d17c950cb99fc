"""What a run has to say beside its figures, as plain text."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from fabricbench.formatting import ranges
from fabricbench.model.results import REFERENCE, Outcome, Results, RulesHit
from fabricbench.model.run_verdict import RunVerdict

_GRAVEST_FIRST = ("failed", "error", "inconclusive", "skipped")


class Trouble(NamedTuple):
    """Tests that did not pass, for one and the same cause."""

    outcome: Outcome
    message: str
    machine: str
    is_out_of_time: bool
    tests: list[str]

    @property
    def where(self) -> str:
        """The words that name the machine at the start of a sentence, in a fleet."""
        return f"on {self.machine}, " if self.machine else ""


def headline_of(verdict: RunVerdict, outcomes: Mapping[Outcome, int]) -> str:
    """Return a run's verdict and its tests' outcomes, such as `FAIL: 3 passed, 1 failed`."""
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    return f"{verdict.upper()}: {counts or 'no test finished'}"


def label_lines(labels: dict[str, str]) -> list[str]:
    return [f"Label {key}: {value}" for key, value in labels.items()]


def notes(results: Results) -> list[str]:
    """Return the rankings' findings, the notes, the rules that were hit, and the remarks."""
    lines = []
    for ranking in results.rankings:
        lines += [f"{ranking.fabric}: {finding}" for finding in ranking.findings]
    lines += results.notes
    if len(results.fabrics) == 1:  # those of a sweep are in the report alone
        for fabric, bridges in rules_hit(results).items():
            lines.append(f"Rules hit on {fabric}: {'; '.join(map(_count_of_rules, bridges))}.")
    lines += [f"{remark.experiment}: {remark.text}" for remark in results.remarks]
    return lines


def rules_hit(results: Results) -> dict[str, list[RulesHit]]:
    """Return the rules that were hit on each fabric's bridges, on the new side if it has them."""
    fabrics: dict[str, dict[str, RulesHit]] = defaultdict(dict)
    for hit in sorted(results.rules_hit, key=lambda hit: hit.site == REFERENCE):
        fabrics[hit.fabric].setdefault(hit.bridge, hit)
    return {fabric: list(bridges.values()) for fabric, bridges in fabrics.items()}


def _count_of_rules(hit: RulesHit) -> str:
    tables = "tables" if len(hit.tables) > 1 else "table"
    return f"{len(hit.rules)} on {hit.bridge}, in {tables} {ranges(hit.tables)}"


def legends(results: Results, fabrics: Collection[str]) -> list[str]:
    """Return the sentences that explain the names of these fabrics, each once."""
    drawings = [drawing for drawing in results.fabrics.values() if drawing.name in fabrics]
    return list(dict.fromkeys(drawing.legend for drawing in drawings if drawing.legend))


def troubles(results: Results) -> list[Trouble]:
    """Group the tests that did not pass by their cause, the gravest first."""
    tests: dict[tuple[Outcome, str, str, bool], list[str]] = defaultdict(list)
    for ending in results.tests:
        if ending.true_outcome != "passed":
            is_out_of_time = ending.undecided_by == "budget"
            cause = ending.true_outcome, ending.message, ending.machine, is_out_of_time
            tests[cause].append(ending.test)
    grouped = [Trouble(*cause, names) for cause, names in tests.items()]
    return sorted(grouped, key=lambda trouble: _GRAVEST_FIRST.index(trouble.outcome))
