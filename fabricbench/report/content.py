"""What a run has to say beside its figures, as plain text."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from fabricbench.model.results import REFERENCE, Outcome, Results, RulesHit
from fabricbench.report import wording

_GRAVEST_FIRST = ("failed", "error", "inconclusive", "skipped")


class Trouble(NamedTuple):
    """Tests that did not pass, for one and the same cause."""

    outcome: Outcome
    message: str
    machine: str
    tests: list[str]

    @property
    def where(self) -> str:
        return f"on {self.machine}, " * bool(self.machine)


def word(results: Results) -> str:
    """The verdict. An inconclusive comparison exits as a failed one does, but is not called so."""
    outcomes = {each.outcome for each in troubles(results)}
    if results.exit_status not in (0, 1):
        return "INTERRUPTED"
    if results.exit_status:
        is_open = "inconclusive" in outcomes and outcomes <= {"inconclusive", "skipped"}
        has_failed = any(each.verdict == "fail" for each in results.checks)
        return "INCONCLUSIVE" if is_open and not has_failed else "FAIL"
    if results.is_comparison and results.profile == "smoke":
        return "NOT JUDGED"
    if "inconclusive" in outcomes:
        return "INCONCLUSIVE"
    return "RANKED" if results.rankings else "PASS"


def headline(results: Results) -> str:
    outcomes = Counter(ending.outcome for ending in results.tests)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    return f"{word(results)}: {counts or 'no test finished'}"


def label_lines(labels: dict[str, str]) -> list[str]:
    return [f"Label {key}: {value}" for key, value in labels.items()]


def notes(results: Results) -> list[str]:
    lines = [f"{each.fabric}: {text}" for each in results.rankings for text in each.findings]
    lines += [*results.notes, *_paths(results)]
    return lines + [f"{each.experiment}: {each.text}" for each in results.remarks]


def rules_hit(results: Results) -> dict[str, list[RulesHit]]:
    """By fabric, as its first target has them."""
    found: dict[str, dict[str, RulesHit]] = defaultdict(dict)
    for each in sorted(results.rules_hit, key=lambda each: each.site == REFERENCE):
        found[each.fabric].setdefault(each.bridge, each)
    return {fabric: list(own.values()) for fabric, own in found.items()}


def _paths(results: Results) -> list[str]:
    def words(own: RulesHit) -> str:
        count, tables = len(own.rules), wording.ranges(own.tables)
        return f"{count} on {own.bridge}, in table{'s' * (len(own.tables) > 1)} {tables}"

    return [
        f"Rules hit on {fabric}: {'; '.join(map(words, own))}."
        for fabric, own in rules_hit(results).items()
        if len(results.fabrics) == 1  # a sweep's are in the report alone
    ]


def legends(results: Results, fabrics: Collection[str]) -> list[str]:
    own = (each.legend for each in results.fabrics.values() if each.name in fabrics)
    return list(dict.fromkeys(filter(None, own)))


def troubles(results: Results) -> list[Trouble]:
    """The gravest first."""
    tests: dict[tuple[Outcome, str, str], list[str]] = defaultdict(list)
    for each in results.tests:
        is_open = each.message.startswith("inconclusive")  # which a strict run fails
        outcome = "inconclusive" if is_open else each.outcome
        tests[outcome, each.message, each.machine].append(each.test)
    found = [Trouble(*key, names) for key, names in tests.items() if key[0] != "passed"]
    return sorted(found, key=lambda each: _GRAVEST_FIRST.index(each.outcome))
