"""Join a claim's checks to the sampler, the judge and the rule for stopping."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from fabricbench.claims import advice
from fabricbench.claims.checks import PendingCheck
from fabricbench.errors import DeadTraffic
from fabricbench.model.plan import Plan
from fabricbench.model.results import Check
from fabricbench.model.workloads import Load
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler
from fabricbench.sampling.stopping import Goal, Look, plan_looks, sample_until_decided, time_budget
from fabricbench.stats.judge import further_looks


@dataclass(frozen=True)
class Claim:
    test: str
    run: Run
    plan: Plan
    sampler: Sampler
    on_round: Callable[[], None]
    sharing: int
    """So many of the test's checks share its part of the false-alarm rate."""

    def decide(
        self, pending: Sequence[PendingCheck], allowed: Sequence[int], along: Mapping[Load, int]
    ) -> list[Check]:
        """`allowed` are the numbers of builds after which they may be judged."""
        sampler, schedule = self.sampler, self.sampler.schedule
        usual = allowed
        if allowed[0] == 1:  # the checks then bring a spread of their own
            schedule = replace(schedule, least_builds=1)
        if self.plan.precision:
            further = further_looks(allowed[-1])
            pending = [replace(k, further_looks=k.further_looks + len(further)) for k in pending]
            allowed, schedule = [*allowed, *further], replace(schedule, most_builds=further[-1])

        def sample(still_open: Sequence[PendingCheck], look: Look) -> None:
            # A chart shows only the rounds that all of its points were in.
            is_wide = look.is_first or bool(sampler.lineup and self.plan.precision)
            cells = [each.cells for each in still_open]
            lacking = look.rounds - min(len(sampler.rounds(each)) for each in cells)
            if lacking > 0 and not look.is_first:
                self.run.budget.require_spare(lacking * sampler.last_round_seconds)
            sampler.sample_until(look.rounds, cells, self.on_round, is_wide=is_wide, along=along)

        at_hand = min(len(sampler.rounds(each.cells)) for each in pending)
        loads = len({load for each in pending for _, load in each.cells})
        looks = plan_looks(allowed, schedule, at_hand)
        covered = [Look(n, False) for n in allowed if schedule.least_builds <= n <= at_hand]
        goal = goal_of(self.run, sampler, loads)
        checks = sample_until_decided(pending, looks, goal, sample, self._judge, *covered[-1:])
        for asked, check in zip(pending, checks, strict=True):
            if check.verdict == "inconclusive":
                check.advice = self._advice(asked, check.instances, usual)
        return checks

    def _judge(self, check: PendingCheck, look: Look) -> Check:
        sampler = self.sampler
        rounds = sampler.rounds(check.cells)[: look.rounds]
        if check.over and (symptom := sampler.dead.get(check.over)):
            raise DeadTraffic(symptom)  # it worked in an earlier round
        if symptom := sampler.dead.get(check.cells[0]):
            return check.as_dead(self.test, len(rounds), symptom)
        checks = self.run.tests * self.sharing
        return check.given(rounds).answer(self.test, rounds, sampler.schedule.least_spread, checks)

    def _advice(self, check: PendingCheck, builds: int, looks: Sequence[int]) -> str:
        sampler, checks = self.sampler, self.run.tests * self.sharing
        rounds = sampler.rounds(check.cells)[:builds]
        check = check.given(rounds)
        found = check.estimate(rounds, sampler.schedule.least_spread)
        time = advice.more_time(check, found, builds, looks, checks, sampler.last_round_seconds)
        return f"{time}; {advice.other_limit(check, found, self.plan)}"


def goal_of(run: Run, sampler: Sampler, loads: int) -> Goal:
    plan, schedule = run.plan, sampler.schedule
    if plan.budget_seconds:
        allowance = run.budget.allowance(reserved=plan.soak_seconds)
        return Goal(allowance, plan.precision, allowance, schedule.most_builds)
    usual = time_budget(schedule, loads, len(sampler.batches()), sampler.is_heavy)
    return Goal(
        usual,
        plan.precision,
        most_builds=schedule.most_builds,
        shares_first_look=bool(sampler.lineup),
    )
