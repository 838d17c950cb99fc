"""Make a run's schedule from its plan and its tests. These functions are pure."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from fabricbench.environments import environment_of
from fabricbench.model.omissions import Omission
from fabricbench.model.plan import Plan
from fabricbench.model.workloads import LAST, Direction, Form, Load, Manner, Workload
from fabricbench.registry.registry import Registry
from fabricbench.schedule import repeats
from fabricbench.schedule.omissions import left_out_by_options
from fabricbench.schedule.repeats import Grade, Repeats
from fabricbench.schedule.values import Outline, Phase, Schedule, ScheduledLoad, ScheduledTest

# These are shares of a test's rate of false alarms. The later two have wide tolerances.
_FRESH_SHARE = 0.8
_LASTING_SHARE = 0.15
SOAK_SHARE = 0.05


def make_schedule(plan: Plan, registry: Registry, outlines: Iterable[Outline]) -> Schedule:
    """Return what the run will do. The registry has the workloads that it can send."""
    tests = []
    omissions: list[Omission] = []
    for outline in outlines:
        test = schedule_test(plan, registry, outline)
        if not test.phases and any(left.reason == "unaffected" for left in test.omissions):
            omissions += test.omissions
        else:
            tests.append(test)
    if plan.chooses_tests:
        # Most faults of OVS and OVN show in operations, and most others in traffic.
        operations_first = not plan.changes.isdisjoint({"ovs", "ovn"})
        tests.sort(key=lambda test: test.outline.is_brief != operations_first)
        # Walks come before both, since most of their checks are exact and need no repeats.
        tests.sort(key=lambda test: not _has_manner("walk", test.outline, registry))
        if plan.changes == {"kernel"}:  # Its tables show the largest changes, and in one repeat.
            tests.sort(key=lambda test: not _is_of_kernel_tables(test.outline, registry))
    if plan.reference:  # No speed matters if the wrong things get through.
        tests.sort(key=lambda test: not _has_manner("reach", test.outline, registry))
    by_id = {test.outline.test: test for test in _sharing_builds(tests, registry)}
    return Schedule(by_id, tuple(omissions))


def _has_manner(manner: Manner, outline: Outline, registry: Registry) -> bool:
    return any(workload.manner == manner for workload in _workloads_of(outline, registry))


def _is_of_kernel_tables(outline: Outline, registry: Registry) -> bool:
    return any(workload.area == "kernel" for workload in _workloads_of(outline, registry))


def _workloads_of(outline: Outline, registry: Registry) -> list[Workload]:
    # A metric that is unknown fails its own test, when that runs.
    known = [metric for metric in outline.metrics if metric in registry.metrics]
    return [registry.workload_of(metric) for metric in known]


def schedule_test(plan: Plan, registry: Registry, outline: Outline) -> ScheduledTest:
    """Return the phases of one test, as if it were the only one."""
    chosen = _workloads_of(outline, registry)
    if not plan.judges_a_change:
        return ScheduledTest(outline, (_phase_of_plain_run(plan, chosen),))

    unaffected = [workload for workload in chosen if _is_unaffected(plan, workload)]
    omissions = [Omission("unaffected", workload.name) for workload in unaffected]
    if not outline.is_brief:  # what a brief test lacks is another test's job
        omissions += left_out_by_options(plan, registry, chosen)
    loads = {
        load: workload
        for workload in chosen
        if workload not in unaffected
        for load in _compared_loads(plan, workload, outline.is_brief)
    }
    if plan.reference:
        phases = _phases_of_comparison(plan, loads, outline)
    else:
        phases = [_phase_against_baselines(plan, loads)]
    soak_seconds = plan.soak_seconds if outline.can_soak else 0
    with_loads = tuple(phase for phase in phases if phase.loads)
    return ScheduledTest(outline, with_loads, tuple(omissions), soak_seconds)


def visits(loads: Mapping[Load, Workload]) -> Phase:
    """Return the phase that visits an existing network. The quickest loads come first."""

    def expense(load: Load) -> int:
        workload = loads[load]
        if workload.manner == "idle":
            return 3
        if workload.is_gross or (workload.traffic and workload.traffic.is_unbroken):
            return 2
        return int(workload.manner == "sustained")

    repeats_by_expense = (
        repeats.REMOTE_REPEATS,
        repeats.REMOTE_REPEATS_IF_SUSTAINED,
        repeats.REMOTE_REPEATS_IF_EXPENSIVE,
        repeats.REMOTE_REPEATS_IF_EXPENSIVE,
    )
    scheduled = (
        ScheduledLoad(load, "main", repeats_by_expense[expense(load)])
        for load in sorted(loads, key=expense)
    )
    return Phase("visits", tuple(scheduled))


def _is_unaffected(plan: Plan, workload: Workload) -> bool:
    """Tell whether the change cannot affect a workload. What the user selects always runs."""
    is_our_choice = plan.chooses_tests and not plan.request.metrics
    return is_our_choice and workload.affected_by.isdisjoint(plan.changes)


def _phase_of_plain_run(plan: Plan, workloads: Sequence[Workload]) -> Phase:
    """Return what a test of minimums is expected to measure. Its own claims have the last word."""
    environment = environment_of(plan.target)
    if not environment.builds_fabrics:
        return visits({_load(workload, "quiet"): workload for workload in workloads})
    loads = (_load(workload, environment.form_of_minimums) for workload in workloads)
    scheduled = (ScheduledLoad(load, "main", repeats.FOR_A_CHART) for load in loads)
    return Phase("minimums", tuple(scheduled))


def _phase_against_baselines(plan: Plan, loads: Mapping[Load, Workload]) -> Phase:
    environment = environment_of(plan.target)
    if not environment.builds_fabrics:
        return visits(loads)
    count = environment.baseline_repeats
    scheduled = (ScheduledLoad(load, "main", Repeats(count, count)) for load in loads)
    return Phase("baseline", tuple(scheduled))


def _phases_of_comparison(
    plan: Plan, loads: Mapping[Load, Workload], outline: Outline
) -> list[Phase]:
    fresh = []
    sustained = []
    idle = []
    for load, workload in loads.items():
        scheduled = _scheduled(plan, load, _grade(plan, load, workload, outline), outline)
        if workload.stands_alone:
            scheduled = replace(scheduled, section=workload.name)
        if scheduled.grade != "lasting":
            fresh.append(scheduled)
        elif workload.manner == "idle":
            idle.append(scheduled)
        else:
            sustained.append(scheduled)
    # Loads that need more repeats come first, so each follows the same traffic in all of them.
    fresh.sort(key=lambda first: (-first.repeats.least, loads[first.load].manner != "in_turns"))

    aged = []
    ages_its_builds = any(loads[first.load].manner == "sustained" for first in sustained)
    if ages_its_builds and not plan.candidates:
        aged = [
            _scheduled(plan, replace(first.load, stage="aged"), "aged", outline)
            for first in fresh
            if first.grade != "application" and loads[first.load].is_repeated_when_aged
        ]
    # Idle flows are opened at the start of a repeat, and are silent until their turn at its end.
    lasting = (*sustained, *aged, *idle)
    return [Phase("fresh", tuple(fresh), _FRESH_SHARE), Phase("lasting", lasting, _LASTING_SHARE)]


def _grade(plan: Plan, load: Load, workload: Workload, outline: Outline) -> Grade:
    if outline.is_brief:
        return "brief"
    if workload.is_lasting:
        return "lasting"
    if workload.is_gross:
        return "application"
    if workload.is_noisy(load.form, workload.metrics[0]):
        return "noisy"
    is_further_family = load.ip != plan.families[0]
    if workload.is_coarse or workload.manner == "at_once" or is_further_family:
        return "wide"
    return "main"


def _scheduled(plan: Plan, load: Load, grade: Grade, outline: Outline) -> ScheduledLoad:
    counts = repeats.REPEATS_BY_GRADE[grade]
    if environment_of(plan.target).counts_instructions:
        counts = Repeats(repeats.LEAST_IF_COUNTED.get(grade, counts.least), counts.most)
    if plan.candidates and grade in ("application", "lasting"):
        counts = Repeats(counts.least, repeats.MOST_REPEATS_IF_RANKED_COARSELY)
    sections = {"brief": outline.test, "application": "applications"}
    return ScheduledLoad(load, grade, counts, sections.get(grade, ""))


def _compared_loads(plan: Plan, workload: Workload, is_brief: bool) -> list[Load]:
    """Return each form, direction and IP version in which a workload is compared."""
    directions: Sequence[Direction] = plan.directions if workload.has_directions else ["forward"]
    if not plan.reference:  # a baseline holds only single-core flows over IPv4
        return [_load(workload, "quiet", direction) for direction in directions]

    forms = workload.paired_forms[:1] if is_brief else workload.paired_forms
    if 4 in plan.families:
        forms_over_ipv4 = forms
        forms_over_ipv6 = forms[:1] if workload.repeats_on_ipv6 else []
    else:
        has_no_ip_version = not workload.traffic and workload.manner != "in_turns"
        forms_over_ipv4 = forms if has_no_ip_version else []
        forms_over_ipv6 = forms
    loads = [_load(workload, form, way) for form in forms_over_ipv4 for way in directions]
    if 6 in plan.families and workload.traffic:
        loads += [
            replace(_load(workload, form, way), ip=6)
            for form in forms_over_ipv6
            for way in directions
        ]
    return loads


def _load(workload: Workload, form: Form, direction: Direction = "forward") -> Load:
    return Load(workload.name, workload.nearest_form(form), direction)


def _sharing_builds(tests: Sequence[ScheduledTest], registry: Registry) -> list[ScheduledTest]:
    """Let the brief tests of each fabric share their builds, which cost more than their loads."""

    def can_share(scheduled: ScheduledLoad) -> bool:
        workload = registry.workloads[scheduled.load.workload]
        return workload.order != LAST and not workload.needs_own_builds

    by_fabric = defaultdict(list)
    for test in tests:
        if test.outline.is_brief and test.outline.fabric and all(map(can_share, test.loads)):
            by_fabric[test.outline.fabric].append(test)
    sharing = {}
    for group in by_fabric.values():
        # The declared order holds whatever that of the tests, since a restart must come last.
        in_order = sorted(
            (scheduled for test in group for scheduled in test.loads),
            key=lambda scheduled: registry.workloads[scheduled.load.workload].order,
        )
        loads = tuple(in_order)
        for test in group:
            is_first = test is group[0]
            shared = replace(test, shared_loads=loads, measures_for_others=is_first)
            sharing[test.outline.test] = shared
    return [sharing.get(test.outline.test, test) for test in tests]
