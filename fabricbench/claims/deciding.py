"""Sample some checks until they have their verdicts, and record those."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fabricbench.claims import advice
from fabricbench.claims.bench import Bench
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.recording import record
from fabricbench.errors import ClaimFailed, DeadTraffic, Inconclusive
from fabricbench.model.results import Check
from fabricbench.report import wording
from fabricbench.sampling.protocol import Cell, Protocol
from fabricbench.sampling.sampler import Goal
from fabricbench.stats.sequential import Judgement, Looks

_SHARE_OF_THE_TIGHTEST = 0.8  # of the false-alarm rate: a wide tolerance needs little of it


def decide(
    bench: Bench,
    protocol: Protocol,
    pending: Sequence[PendingCheck],
    goal: Goal,
    share: float = 1,
    also: Sequence[Cell] = (),
) -> list[Check]:
    """The checks get that `share` of the test's false-alarm rate. `also` is recorded with them."""
    bench.note_a_claim()
    if bench.proves_traffic_only:
        bench.check_traffic()
        return []
    claim = _Claim(
        bench, protocol, goal.looks, _alarm_shares(pending, share / bench.run.tests), also
    )
    questions = {each: each.cells for each in pending}
    answers = bench.sampler.sample_until(protocol, goal, questions, claim.judge)
    claim.checks = {each: claim.stated(each, answer) for each, answer in answers.items()}
    checks = list(claim.checks.values())
    bench.run.results.checks += checks
    bench.run.on_more_rounds[protocol].append(claim.restate)
    restate(bench, protocol)
    for each, check in claim.checks.items() if not has_failed(checks) else ():
        if check.verdict == "inconclusive":
            check.advice = claim.advice(each, goal)
    return checks


def restate(bench: Bench, protocol: Protocol) -> None:
    """Each figure shown is from all of a protocol's rounds, so a fabric has one rate."""
    for each in bench.run.on_more_rounds[protocol]:
        each()


def has_failed(checks: Sequence[Check]) -> bool:
    return any(check.verdict == "fail" for check in checks)


def require_passed(bench: Bench, checks: Sequence[Check]) -> bool:
    """A failure ends the sampling, so what is still open beside it says nothing."""
    target, is_red = bench.plan.target, has_failed(checks)
    datapath = "" if target.existing else f"; {target.datapath} datapath"
    lines, has_trace = [], False
    for check in (k for k in checks if k.verdict == ("fail" if is_red else "inconclusive")):
        sentence, *trace = wording.sentence(check).splitlines()
        lines.append(f"{'' if is_red else 'inconclusive: '}{sentence}{datapath}")
        if trace and not has_trace:  # one is enough
            lines, has_trace = [*lines, *(f"    {each}" for each in trace)], True
        # A comparison of two targets has one diagnosis, in the run's summary.
        reasons = () if check.kind == "against" else check.reasons
        lines += [line for each in reasons if (line := f"    {each}") not in lines]
        lines += [f"    {check.advice}"] if check.advice else []
    if lines:
        raise (ClaimFailed if is_red else Inconclusive)("\n".join(lines))
    return True


def _alarm_shares(pending: Sequence[PendingCheck], whole: float) -> dict[PendingCheck, float]:
    tightest = max(each.limit for each in pending)
    main = {each for each in pending if each.limit == tightest or not each.is_change}
    others = len(pending) - len(main)
    of_main = _SHARE_OF_THE_TIGHTEST if others else 1
    return {
        each: whole * (of_main / len(main) if each in main else (1 - of_main) / others)
        for each in pending
    }


@dataclass
class _Claim:
    bench: Bench
    protocol: Protocol
    looks: Looks
    alarm_shares: dict[PendingCheck, float]
    also: Sequence[Cell]
    checks: dict[PendingCheck, Check] = field(default_factory=dict)
    _stated_rounds: int = 0

    def __post_init__(self) -> None:
        self._samples = self.bench.run.samples[self.protocol]

    def judge(self, check: PendingCheck) -> Judgement:
        rounds = self._samples.of(check.cells)
        if self._dead(check):
            return Judgement("fail", 0, (0, 0), len(rounds) + 1)
        check, risks = check.given(rounds), self._risks(check, len(rounds))
        return check.judge(check.estimate(rounds), risks)

    def stated(self, check: PendingCheck, judgement: Judgement) -> Check:
        if not judgement.value and (cell := self._dead(check)):
            symptom = self._samples.deaths[cell]
            return check.as_dead(self.bench.test, judgement.count, cell[1], symptom)
        rounds = self._samples.of(check.cells)[: judgement.count]
        return check.given(rounds).answered(self.bench.test, judgement, rounds)

    def restate(self) -> None:
        """A verdict stands, unless later rounds show it to fail. That fails the running test."""
        if self._stated_rounds == len(self._samples.rounds):
            return
        self._stated_rounds = len(self._samples.rounds)
        cells = [*(cell for each in self.checks for cell in each.cells), *self.also]
        record(self.bench, self._samples, cells)
        for each, check in self.checks.items():
            latest = self.judge(each)
            is_same = latest.verdict == check.verdict and latest.count > check.instances
            has_turned = latest.verdict == "fail" != check.verdict
            if is_same or has_turned:
                vars(check).update(vars(self.stated(each, latest)), advice=check.advice * is_same)
            if has_turned and not each.is_change:  # whose own test has ended
                require_passed(self.bench, [check])

    def advice(self, check: PendingCheck, goal: Goal) -> str:
        rounds = self._samples.of(check.cells)
        share, seconds = self.alarm_shares[check], self.bench.sampler.round_seconds
        check = check.given(rounds)
        return advice.more_time(check, check.estimate(rounds), goal, share, seconds)

    def _risks(self, check: PendingCheck, count: int) -> tuple[float, float]:
        wrong_pass, false_alarm = self.looks.risks(count)
        return wrong_pass, false_alarm * self.alarm_shares.get(check, 1)

    def _dead(self, check: PendingCheck) -> Cell | None:
        """A cell of a change's subject. Any other death leaves nothing to judge by."""
        deaths = self._samples.deaths
        for cell in check.bottoms if check.is_change else (*check.cells, *self.also):
            if cell in deaths:
                raise DeadTraffic(deaths[cell])
        return next((cell for cell in check.tops if cell in deaths), None)
