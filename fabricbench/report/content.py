"""What every form of the report says, as plain text."""

from collections import Counter
from dataclasses import dataclass

from fabricbench import wording
from fabricbench.results import SUBJECT, Check, Ending, Measurement, Results

_INSTRUCTION_CLOCK = (
    "The instruction clock counts instructions on one emulated CPU. It sees no cache misses, "
    "lock contention or real devices, and its figures are not speeds."
)
_WORST_FIRST = {"fail": 0, "inconclusive": 1, "pass": 2}


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]


def headline(results: Results) -> str:
    outcomes = Counter(ending.outcome for ending in results.tests)
    if results.exit_status == 0:
        word = "INCONCLUSIVE" if outcomes["inconclusive"] else "PASS"
    else:
        word = "FAIL" if results.exit_status == 1 else "INTERRUPTED"
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    return f"{word}: {counts or 'no test finished'}"


def site_lines(results: Results) -> list[str]:
    lines = []
    for name, facts in results.environment.items():
        parts = [f"{facts[key]} {key}" for key in ("datapath", "clock") if key in facts]
        parts += [f"{key} {facts[key]}" for key in ("kernel", "ovs", "tune") if key in facts]
        lines.append(f"{name.capitalize()}: {', '.join(parts)}".removesuffix(", tune none"))
    return lines


def notes(results: Results) -> list[str]:
    lines = list(results.notes)
    if results.environment.get(SUBJECT, {}).get("clock") == "instructions":
        lines.append(_INSTRUCTION_CLOCK)
    if results.profile == "smoke":
        lines.append("The smoke profile proves that traffic passes, and judges no speed.")
    return lines


def troubles(results: Results) -> list[Ending]:
    return [ending for ending in results.tests if ending.outcome != "passed"]


def tables(results: Results) -> list[Table]:
    def of_kind(*kinds: str) -> list[Check]:
        return [check for check in results.checks if check.kind in kinds]

    changes = sorted(
        of_kind("against", "baseline"), key=lambda each: (_WORST_FIRST[each.verdict], each.value)
    )
    common = ("Interval", "Limit", "Verdict")
    found = [
        Table(
            "Changes (below 1 is worse)",
            ("Fabric", "Traffic", "Ratio", *common, "Figures"),
            [(*_row(check), check.detail) for check in changes],
        ),
        Table(
            "Peak rates",
            ("Fabric", "Traffic", "Value", *common, "Cores: send, receive, switch", "Also"),
            [(*_row(check), *_peak_cells(check, results)) for check in of_kind("floor")],
        ),
        Table(
            "Paired ratios",
            ("Fabrics", "Traffic", "Ratio", *common, "Figures"),
            [(*_row(check), check.detail) for check in of_kind("ratio")],
        ),
    ]
    return [table for table in found if table.rows]


def measurements_behind(check: Check, results: Results) -> list[Measurement]:
    return [
        each
        for each in results.measurements
        if (each.test, each.form, each.direction) == (check.test, check.form, check.direction)
        and check.fabric in ("", each.fabric)
    ]


def _row(check: Check) -> tuple[str, ...]:
    return (
        check.subject,
        wording.traffic(check.metric, check.form, check.direction),
        wording.with_unit(check.value, check.unit),
        wording.interval(check),
        wording.limit(check),
        wording.verdict(check),
    )


def _peak_cells(check: Check, results: Results) -> tuple[str, str]:
    behind = measurements_behind(check, results)
    counts = behind[0].counts if behind else {}
    cores = " ".join(
        f"{counts.get(f'cpu_{role}', 0):.2f}" for role in ("sender", "receiver", "switch")
    )
    also = [f"{each.metric} {wording.with_unit(each.value, each.unit)}" for each in behind[1:]]
    if "loss" in counts:
        also.append(f"{counts['loss']:.0%} lost")
    if check.metric == "tcp":
        also.append(f"{counts.get('retransmits', 0):.0f} retransmits")
    return cores, ", ".join(also)
