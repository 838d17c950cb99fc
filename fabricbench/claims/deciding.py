"""Sample some checks until they have their verdicts, and record those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from fabricbench.claims import advice
from fabricbench.claims.bench import Bench
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.recording import record
from fabricbench.errors import ClaimFailed, DeadTraffic, Inconclusive
from fabricbench.model import verdicts
from fabricbench.model.record import RunRecord
from fabricbench.model.results import Check
from fabricbench.sampling.protocol import Cell, Protocol
from fabricbench.sampling.questions import Goal, Question
from fabricbench.stats.sequential import Judgement

_SHARE_OF_THE_TIGHTEST = 0.8  # of the false-alarm rate: a wide tolerance needs little of it


class ChecksNotPassed(Exception):
    """Some checks of a claim did not pass. The plugin words them as the test's message."""

    def __init__(self, record: RunRecord, checks: Sequence[Check]) -> None:
        names = (f"{check.subject}: {check.metric}" for check in checks)
        super().__init__("; ".join(dict.fromkeys(names)))
        self.record = record
        self.checks = checks


class ChecksFailed(ChecksNotPassed, ClaimFailed):
    """These checks have failed."""


class ChecksUndecided(ChecksNotPassed, Inconclusive):
    """These checks are still open, and none has failed."""


def decide(
    bench: Bench,
    protocol: Protocol,
    goals: Mapping[PendingCheck, Goal],
    share: float = 1,
    also: Sequence[Cell] = (),
) -> list[Check]:
    """Sample a protocol until these checks are decided or their goals spent, and record them.

    The checks get that `share` of the test's false-alarm rate. The cells in `also` are not
    judged, but their measurements are recorded too.
    """
    bench.note_a_claim()
    if bench.proves_traffic_only:
        bench.check_traffic()
        return []
    claim = _Claim(bench, protocol, goals, share, also)
    for check, judgement in claim.sample().items():
        claim.recorded[check] = bench.run.results.add_check(claim.stated(check, judgement))
    bench.run.on_more_rounds[protocol].append(claim.restate)
    restate(bench, protocol)
    if not has_failed(list(claim.recorded.values())):
        claim.add_remedies()
    return list(claim.recorded.values())


def sample_ahead(
    bench: Bench, protocol: Protocol, goals: Mapping[PendingCheck, Goal], share: float
) -> None:
    """Take the rounds that these checks need, and record nothing. Their own tests judge them."""
    _Claim(bench, protocol, goals, share, also=()).sample()


def restate(bench: Bench, protocol: Protocol) -> None:
    """Bring all checks of a protocol up to all of its rounds, so that a fabric has one rate."""
    for restate_claim in bench.run.on_more_rounds[protocol]:
        restate_claim()


def has_failed(checks: Sequence[Check]) -> bool:
    return any(check.verdict == "fail" for check in checks)


def require_passed(bench: Bench, checks: Sequence[Check]) -> bool:
    """Return True if all of these checks have passed, and raise otherwise.

    A failure ends the sampling, so what is still open beside one says nothing.
    """
    checks = [bench.run.results.latest(check) for check in checks]
    failed = [check for check in checks if check.verdict == "fail"]
    if failed:
        raise ChecksFailed(bench.run.results, failed)
    undecided = [check for check in checks if check.verdict == "inconclusive"]
    if undecided:
        raise ChecksUndecided(bench.run.results, undecided)
    return True


def _alarm_shares(pending: Sequence[PendingCheck], whole: float) -> dict[PendingCheck, float]:
    """Divide a share of the false-alarm rate. The changes with the tightest limit get the most."""
    tightest = max(check.limit for check in pending)
    main = [check for check in pending if check.limit == tightest or not check.is_change]
    others = [check for check in pending if check.limit != tightest and check.is_change]
    if not others:
        return dict.fromkeys(main, whole / len(main))
    shares = dict.fromkeys(main, whole * _SHARE_OF_THE_TIGHTEST / len(main))
    return shares | dict.fromkeys(others, whole * (1 - _SHARE_OF_THE_TIGHTEST) / len(others))


@dataclass
class _Claim:
    """The checks of one call of `decide`, which follow their protocol's rounds from then on."""

    bench: Bench
    protocol: Protocol
    goals: Mapping[PendingCheck, Goal]
    share: float
    also: Sequence[Cell]
    recorded: dict[PendingCheck, Check] = field(default_factory=dict)
    _stated_rounds: int = 0

    def __post_init__(self) -> None:
        self._samples = self.bench.run.samples[self.protocol]
        self.alarm_shares = _alarm_shares(list(self.goals), self.share / self.bench.run.tests)

    def sample(self) -> dict[PendingCheck, Judgement]:
        """Take rounds until no check needs more, and return the judgement of each that had any."""
        questions = {
            check: Question(
                check.cells, goal, partial(self.judge, check), partial(self._suspicion, check)
            )
            for check, goal in self.goals.items()
        }
        answers = self.bench.sampler.sample_until(self.protocol, list(questions.values()))
        return {
            check: answers[question] for check, question in questions.items() if question in answers
        }

    def judge(self, check: PendingCheck) -> Judgement:
        """Judge a check on all of its rounds so far."""
        rounds = self._samples.of(check.cells)
        if self._dead_cell(check):
            return verdicts.judge_dead(len(rounds) + 1)
        wrong_pass, false_alarm = self.goals[check].looks.risks(len(rounds))
        risks = wrong_pass, false_alarm * self.alarm_shares[check]
        check = check.with_limit_for(rounds)
        return check.judge(check.estimate(rounds), risks)

    def stated(self, check: PendingCheck, judgement: Judgement) -> Check:
        """Return the check to record, from the rounds that a judgement rests on."""
        dead_cell = self._dead_cell(check) if judgement.value == 0 else None
        if dead_cell:
            symptom = self._samples.deaths[dead_cell]
            return check.as_dead(self.bench.test, judgement.count, dead_cell[1], symptom)
        rounds = self._samples.of(check.cells)[: judgement.count]
        return check.with_limit_for(rounds).answered(self.bench.test, judgement, rounds)

    def restate(self) -> None:
        """Record the measurements, and replace each check that further rounds have overtaken."""
        if self._stated_rounds == len(self._samples.rounds):
            return
        self._stated_rounds = len(self._samples.rounds)
        judged_cells = [cell for check in self.recorded for cell in check.cells]
        record(self.bench, self._samples, [*judged_cells, *self.also])
        for check, earlier in self.recorded.items():
            judgement = self.judge(check)
            if not verdicts.replaces(judgement, earlier.verdict, earlier.instances):
                continue
            has_turned = judgement.verdict != earlier.verdict
            later = self.stated(check, judgement)
            if not has_turned:
                later = replace(later, remedy=earlier.remedy)
            self.recorded[check] = self.bench.run.results.replace_check(earlier, later)
            # The check's own test may have ended, so the running one fails for it.
            if has_turned and not check.is_change:
                raise ChecksFailed(self.bench.run.results, [self.recorded[check]])

    def add_remedies(self) -> None:
        """Record with each inconclusive check what would decide it."""
        seconds = self.bench.sampler.round_seconds
        for check, recorded in self.recorded.items():
            if recorded.verdict != "inconclusive":
                continue
            rounds = self._samples.of(check.cells)
            fitted = check.with_limit_for(rounds)
            goal, share = self.goals[check], self.alarm_shares[check]
            remedy = advice.more_time(fitted, fitted.estimate(rounds), goal, share, seconds)
            later = replace(recorded, remedy=remedy)
            self.recorded[check] = self.bench.run.results.replace_check(recorded, later)

    def _suspicion(self, check: PendingCheck) -> float:
        return check.suspicion(self._samples.of(check.cells))

    def _dead_cell(self, check: PendingCheck) -> Cell | None:
        """Return a load that died on a change's new side. Any other death leaves no verdict."""
        deaths = self._samples.deaths
        needed = check.bottoms if check.is_change else (*check.cells, *self.also)
        for cell in needed:
            if cell in deaths:
                raise DeadTraffic(deaths[cell])
        return next((cell for cell in check.tops if cell in deaths), None)
