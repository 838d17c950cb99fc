"""Compare a fabric on the new and the old side, in the phases that the schedule gives."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import record_coverage
from fabricbench.claims.deciding import decide, has_failed, sample_ahead
from fabricbench.claims.exact import judge_exact_metrics
from fabricbench.claims.explaining import Explainer
from fabricbench.claims.goals import goal_of
from fabricbench.claims.paired_checks import paired_checks
from fabricbench.claims.preflight import never_carried, require_traffic
from fabricbench.claims.soaking import judge_soak
from fabricbench.errors import DeadTraffic, FabricbenchError
from fabricbench.model.omissions import Omission
from fabricbench.model.results import Check
from fabricbench.model.uncarried import Uncarried
from fabricbench.model.workloads import Load
from fabricbench.sampling.protocol import Protocol, Side
from fabricbench.sampling.questions import Goal
from fabricbench.schedule.values import Phase, ScheduledLoad, ScheduledTest
from fabricbench.stats.sequential import Estimate


def compare_targets(fabric: Fabric, old: Side) -> list[Check]:
    """Return the recorded checks of the fabric against `old`, and explain any that fail."""
    bench = fabric.bench
    if bench.proves_traffic_only:
        bench.check_traffic()
        return []
    own_loads = {scheduled.load for scheduled in fabric.along_its_paths(bench.scheduled.loads)}
    faults = bench.run.faults_for_later[fabric.topology]
    for load, fault in faults.items():
        if load in own_loads:
            raise fault
    if not faults:
        try:
            return _compare_and_explain(fabric, old, bench.scheduled)
        except FabricbenchError as error:
            culprit = bench.sampler.load_that_caused(error)
            if not bench.scheduled.shared_loads or culprit is None or culprit in own_loads:
                raise
            faults[culprit] = error
            bench.close()
    # Another test's load breaks this fabric, so each test now has builds of its own.
    alone = replace(bench.scheduled, shared_loads=(), measures_for_others=False)
    return _compare_and_explain(fabric, old, alone)


def _compare_and_explain(fabric: Fabric, old: Side, scheduled: ScheduledTest) -> list[Check]:
    explainer = Explainer(fabric, old)
    try:
        checks = _Comparison(fabric, old, scheduled, explainer).run()
    except DeadTraffic:
        explainer.explain_death()
        raise
    explainer.explain(checks)
    return checks


class _Comparison:
    """A comparison takes one test's phases in order, and ends with the first that fails."""

    def __init__(
        self, fabric: Fabric, old: Side, scheduled: ScheduledTest, explainer: Explainer
    ) -> None:
        self._fabric = fabric
        self._bench = fabric.bench
        self._scheduled = scheduled
        self._old = old
        self._explainer = explainer
        self._uncarried = self._preflight()
        self._checks: list[Check] = []
        self._measured: dict[Protocol, list[Load]] = {}
        self._noise: dict[PendingCheck, Estimate] = {}
        """This has what each check found on new builds, which the later phases assume."""

    def run(self) -> list[Check]:
        own = [scheduled.load for scheduled in self._fabric.along_its_paths(self._scheduled.loads)]
        uncarried = {load: self._uncarried[load] for load in own if load in self._uncarried}
        carried = [load for load in own if load.stage == "fresh" and load not in uncarried]
        require_traffic(self._bench, carried, uncarried)

        not_reached: list[Load] = []
        for phase in self._scheduled.phases:
            loads = self._carried(phase.loads)
            if has_failed(self._checks):
                not_reached += [later.load for later in loads if later.grade != "aged"]
            elif loads:
                self._judge(phase, loads)

        coverage = record_coverage(self._fabric, self._measured, uncarried)
        coverage.omissions += [Omission.of_load("after_failure", load) for load in not_reached]
        if self._scheduled.soak_seconds and not has_failed(self._checks):
            idle = [load for load in carried if self._bench.workload(load).manner == "idle"]
            self._checks += judge_soak(self._fabric, self._old, self._noise, idle, coverage)
        return self._checks

    def _preflight(self) -> Mapping[Load, Uncarried]:
        """Return the loads that the old side does not carry. Tests that share builds ask once."""
        scheduled = self._scheduled.shared_loads or self._scheduled.loads
        placed = self._fabric.along_its_paths(scheduled)
        loads = tuple(member.load for member in placed if member.grade != "aged")
        preflights = self._bench.run.preflights
        if (self._old, loads) not in preflights:
            preflights[self._old, loads] = never_carried(self._bench, loads, [self._old])
        return preflights[self._old, loads]

    def _carried(self, loads: Sequence[ScheduledLoad]) -> list[ScheduledLoad]:
        """Return those of the schedule's loads that the old side carries, along its paths."""
        return [
            scheduled
            for scheduled in self._fabric.along_its_paths(loads)
            if replace(scheduled.load, stage="fresh") not in self._uncarried
        ]

    def _judge(self, phase: Phase, loads: Sequence[ScheduledLoad]) -> None:
        """Measure and judge the loads of one phase."""
        bench = self._bench
        with_shared = self._carried(self._scheduled.shared_loads) or loads
        # An aged load must follow all of the sustained traffic, in every repeat.
        protocol = bench.scheduled_protocol(
            with_shared, [self._fabric.side, self._old], may_skip_steps=phase.name == "fresh"
        )
        self._measured[protocol] = [scheduled.load for scheduled in loads]
        if self._scheduled.measures_for_others:
            self._sample_for_all_tests(protocol, with_shared, phase.alarm_share)

        self._checks += judge_exact_metrics(self._fabric, self._old, protocol, loads)
        if has_failed(self._checks) and bench.plan.stops_at_failure:
            return
        goals = self._goals(protocol, loads)
        if not goals:  # all of the metrics are exact
            return
        self._checks += decide(bench, protocol, goals, phase.alarm_share)
        if phase.name == "fresh" and not bench.is_brief and not has_failed(self._checks):
            self._explainer.read_settings(self._checks)
            samples = bench.run.samples[protocol]
            self._noise = {check: check.estimate(samples.of(check.cells)) for check in goals}

    def _sample_for_all_tests(
        self, protocol: Protocol, loads: Sequence[ScheduledLoad], share_of_a_test: float
    ) -> None:
        """Take the repeats of all tests that share these builds, so that the others need none."""
        goals = self._goals(protocol, loads)
        if not goals:
            return
        tests = len({scheduled.section for scheduled in loads})
        # A death stays in the samples, where the test of that load will find it.
        with suppress(DeadTraffic):
            sample_ahead(self._bench, protocol, goals, tests * share_of_a_test)

    def _goals(
        self, protocol: Protocol, loads: Sequence[ScheduledLoad]
    ) -> dict[PendingCheck, Goal]:
        checks = paired_checks(self._fabric, self._old, loads, self._noise)
        goals = {counts: goal_of(self._bench, protocol, counts) for counts in set(checks.values())}
        return {check: goals[counts] for check, counts in checks.items()}
