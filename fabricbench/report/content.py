"""What every form of the report says first, as plain text."""

from collections import Counter, defaultdict
from typing import NamedTuple

from fabricbench.model.results import (
    REFERENCE,
    SUBJECT,
    Check,
    Diagnosis,
    Outcome,
    Results,
    RulesHit,
)
from fabricbench.report import coverage, wording

_INSTRUCTION_CLOCK = (
    "The instruction clock counts instructions on one emulated CPU. It sees no cache misses, "
    "lock contention or real devices, and its figures are not speeds."
)
_WORST_FIRST = {"fail": 0, "inconclusive": 1, "pass": 2}
_NAMED = (
    *("between", "addresses", "kernel", "kernel commit", "ovs", "ovs commit", "ovn", "ovn commit"),
    *("cni", "docker", "vpp", "VMs", "tune"),
)
_GRAVEST_FIRST = ("failed", "error", "inconclusive", "skipped")


class Trouble(NamedTuple):
    """Tests that did not pass, for one and the same cause."""

    outcome: Outcome
    message: str
    tests: list[str]


def headline(results: Results) -> str:
    outcomes = Counter(ending.outcome for ending in results.tests)
    if results.exit_status == 0:
        word = "INCONCLUSIVE" if outcomes["inconclusive"] else "PASS"
        word = "RANKED" if results.rankings and word == "PASS" else word
        if results.is_comparison and results.profile == "smoke":
            return "NOT JUDGED: traffic gets through, and speed was not judged"
    else:
        word = "FAIL" if results.exit_status == 1 else "INTERRUPTED"
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    return f"{word}: {counts or 'no test finished'}"


def targets(results: Results) -> dict[str, dict[str, str]]:
    """Every target's facts; in a fleet, those of every machine."""
    if len(results.machines) < 2:
        return results.environment
    return {
        f"{name} on {machine}": facts
        for machine, environment in results.machines.items()
        for name, facts in environment.items()
    }


def target_lines(results: Results) -> list[str]:
    return lines_of(targets(results))


def label_lines(labels: dict[str, str]) -> list[str]:
    return [f"Label {key}: {value}" for key, value in labels.items()]


def lines_of(environments: dict[str, dict[str, str]]) -> list[str]:
    lines = []
    for name, facts in environments.items():
        parts = [f"{facts[key]} {key}" for key in ("datapath", "clock") if key in facts]
        parts += [f"{key} {facts[key]}" for key in _NAMED if key in facts]
        lines.append(
            f"{name[:1].upper()}{name[1:]}: {', '.join(parts)}".removesuffix(
                ", tune none"
            ).removeprefix(": ")
        )
    return lines


def compared(results: Results) -> str:
    if results.rankings:
        standings = sorted(results.rankings[0].standings, key=lambda k: (len(k.site), k.site))
        return f"Candidates: {', '.join(each.candidate for each in standings)}."
    if results.is_comparison and results.profile == "smoke":
        return "No speed was compared."
    if any(check.kind == "baseline" for check in results.checks):
        return "Compared with stored runs."
    if not (reference := results.environment.get(REFERENCE)):
        return "Each experiment's own floors and ratios were checked; no change was compared."
    differing = [
        f"{key} {ours} against {reference[key]}"
        for key, ours in results.environment.get(SUBJECT, {}).items()
        if reference.get(key, ours) != ours
    ]
    return f"Compared: {'; '.join(differing) or 'two targets that report the same versions'}."


def notes(results: Results) -> list[str]:
    lines = [*coverage.statements(results), *results.notes, *_paths(results)]
    lines += [f"{each.fabric}: {text}" for each in results.rankings for text in each.findings]
    if any(facts.get("clock") == "instructions" for facts in results.environment.values()):
        lines.append(_INSTRUCTION_CLOCK)
    is_userspace = any(
        k.get("datapath") == "userspace" and "ovs" in k for k in targets(results).values()
    )
    if results.is_comparison and is_userspace:
        lines.append("The kernel datapath was not used: these figures are the userspace one's.")
    if results.profile == "smoke":
        lines.append("The smoke profile proves that traffic passes, and judges no speed.")
    return lines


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


def remarks(results: Results) -> list[str]:
    return [f"{each.experiment}: {each.text}" for each in results.remarks]


def diagnoses(results: Results) -> list[tuple[str, Diagnosis]]:
    """Each under its title."""
    found = []
    for each in results.diagnoses:
        name = f"{each.fabric} on {each.machine}" if len(results.machines) > 1 else each.fabric
        title = f"Why {name} failed" if each.inferred else f"How the sides of {name} differ"
        found.append((title, each))
    return found


def troubles(results: Results) -> list[Trouble]:
    """The gravest first."""
    tests = defaultdict(list)
    for each in results.tests:
        where = f" on {each.machine}" if each.machine else ""
        tests[each.outcome, each.message].append(each.test + where)
    found = [Trouble(*key, names) for key, names in tests.items() if key[0] != "passed"]
    return sorted(found, key=lambda each: _GRAVEST_FIRST.index(each.outcome))


def changes(checks: list[Check]) -> list[Check]:
    """The comparisons with another target or with stored runs, worst first.

    Those after sustained traffic repeat the others, so their passes are left to the details.
    """
    found = [check for check in checks if check.kind in ("against", "baseline")]
    found = [check for check in found if (check.stage, check.verdict) != ("aged", "pass")]
    return sorted(found, key=lambda each: (_WORST_FIRST[each.verdict], each.value))


def worst(results: Results) -> list[Check]:
    """The changes, or else the claims that did not pass."""
    claims = [check for check in results.checks if check.verdict != "pass"]
    return changes(results.checks) or sorted(claims, key=lambda each: _WORST_FIRST[each.verdict])
