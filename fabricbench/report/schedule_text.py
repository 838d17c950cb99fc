"""The schedule in words, as `--plan` prints it."""

import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from fabricbench.formatting import counted, duration
from fabricbench.model.workloads import Load
from fabricbench.report.coverage import REASONS, names_by_reason
from fabricbench.schedule.duration import SECONDS_AROUND_TESTS
from fabricbench.schedule.values import Phase, Schedule

_WIDTH = 100


def lines(schedule: Schedule, seconds_by_test: Mapping[str, float]) -> Iterator[str]:
    """Yield each test with its workloads and repeats, then what is left out, and the whole time."""
    for test_id, test in schedule.tests.items():
        name = test_id.rpartition("::")[2]
        if test.shared_loads and not test.measures_for_others:
            yield f"{name}: in the time and on the builds of an earlier test"
        else:
            yield f"{name}: about {duration(max(1, round(seconds_by_test[test_id])))}"
        for phase in test.phases:
            yield from _wrapped(_phase_lines(phase), indent="  ")
        if test.soak_seconds:
            yield f"  then a soak of {duration(test.soak_seconds)}"

    of_tests = (omission for test in schedule.tests.values() for omission in test.omissions)
    omissions = list(dict.fromkeys([*schedule.omissions, *of_tests]))
    for reason, names in names_by_reason([omissions]).items():
        yield from _wrapped([f"Left out, since {REASONS[reason]}: {', '.join(names)}."])
    total = sum(seconds_by_test.values()) + SECONDS_AROUND_TESTS
    yield (
        f"Expect about {duration(round(total))} for {counted(len(schedule.tests), 'test')}. "
        "Checks that stay open take more repeats."
    )


def _phase_lines(phase: Phase) -> Iterator[str]:
    """Yield a line for each number of repeats, with the workloads that get it."""
    single_core = {member.load.workload for member in phase.loads if member.load.form == "quiet"}
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for scheduled in phase.loads:
        repeats = counted(scheduled.repeats.least, "repeat")
        heading = f"{repeats} after sustained traffic" if scheduled.grade == "aged" else repeats
        names[heading][_name(scheduled.load, single_core)] = None
    for heading, workloads in names.items():
        yield f"{heading}: {', '.join(workloads)}"


def _name(load: Load, single_core: Collection[str]) -> str:
    """Name a load without its direction. Name its form if its workload has two."""
    name = load.workload
    if load.form != "quiet" and name in single_core:
        name += " at full speed"
    return f"{name} over IPv6" if load.ip == 6 else name


def _wrapped(sentences: Iterable[str], indent: str = "") -> Iterator[str]:
    for sentence in sentences:
        yield from textwrap.wrap(
            sentence, _WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  "
        )
