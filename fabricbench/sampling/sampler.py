"""Sample a protocol in rounds, each on new builds, until its questions are answered."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from fabricbench.errors import FabricbenchError, MissingPrerequisite, OutOfTime
from fabricbench.host.clock import clock
from fabricbench.model.messages import CheckTraffic, TakeInventory
from fabricbench.sampling.lineup import Lineup
from fabricbench.sampling.proof import prove_path
from fabricbench.sampling.protocol import Cell, Protocol, Round, Side, Step
from fabricbench.sampling.rounds import Runner, ask_all, shuffled
from fabricbench.sampling.run import Run
from fabricbench.sampling.stand import Stand
from fabricbench.stats.sequential import Judgement, Looks, half_width
from fabricbench.target.builds import Build

Question = TypeVar("Question", bound=Hashable)

_SECONDS_IF_RED = 40  # in which the other checks may still show what else is harmed


@dataclass(frozen=True)
class Goal:
    looks: Looks
    seconds: float = math.inf
    """For a verdict, after the least rounds."""
    most_builds: float = math.inf
    """For a verdict. Only `precision` takes the looks beyond."""
    precision: float = math.inf
    seconds_for_precision: float = 0
    skips_settled_steps: bool = False
    """After the least rounds, a round takes only the steps that an open question needs."""

    def wants_more(self, answer: Judgement, spent: float) -> bool:
        is_open = answer.verdict == "inconclusive" and answer.count < self.most_builds
        is_wide = half_width(answer.interval) > self.precision
        return (is_open and spent <= self.seconds) or (
            is_wide and spent <= self.seconds_for_precision
        )


class Sampler:
    """For one test, whose outcome rests on the sides that are `needed`."""

    def __init__(
        self,
        run: Run,
        lineup: Lineup,
        needed: Collection[Side],
        on_round: Callable[[], None] = lambda: None,
    ) -> None:
        self.lineup = lineup
        self.stand = Stand(run.connections, run.budget)
        self.round_seconds = 0.0
        self._run, self._needed, self._on_round = run, needed, on_round

    def sample_until(
        self,
        protocol: Protocol,
        goal: Goal,
        questions: Mapping[Question, Sequence[Cell]],
        judge: Callable[[Question], Judgement] = lambda _: Judgement("pass"),
    ) -> dict[Question, Judgement]:
        """The answer that ended each question, or its last. Each rests on its cells.

        One failure decides a test, so it ends the sampling of all.
        """
        self.lineup.report({}, self._needed)
        samples, looks = self._run.samples[protocol], goal.looks

        def count(question: Question) -> float:
            cells = questions[question]
            is_over = any(k in samples.deaths or k[0] in self.lineup.broken for k in cells)
            return math.inf if is_over else len(samples.of(cells))

        start, since_least = clock.monotonic(), math.inf
        answers: dict[Question, Judgement] = {}
        still_open, out_of_time = list(questions), None
        for look in looks.counts:
            # Rounds that an earlier test left are all used, and not just a lucky start.
            if look < looks.counts[-1] and all(look < count(k) < math.inf for k in still_open):
                continue
            try:
                while lacking := [k for k in still_open if count(k) < look]:
                    spent = clock.monotonic() - since_least
                    if spent >= 0:
                        self._run.budget.require_spare(self.round_seconds)
                        if not any(goal.wants_more(answers[k], spent) for k in lacking):
                            break
                    cells = {cell for k in lacking for cell in questions[k]}
                    if goal.skips_settled_steps and spent >= 0:
                        self.sample(protocol, protocol.only_for(cells))
                    else:
                        self.sample(protocol, protocol.as_far_as(cells))
            except OutOfTime as error:
                out_of_time = error
            for question in filter(count, still_open):
                latest = judge(question)
                if latest.verdict == "fail" or answers.get(question, latest).verdict != "fail":
                    answers[question] = latest
            now, is_red = clock.monotonic(), any(k.verdict == "fail" for k in answers.values())
            has_least = all(count(k) >= looks.least for k in still_open)
            if out_of_time and not (has_least or is_red):
                raise out_of_time
            if has_least:
                since_least = min(since_least, now)
                goal = replace(goal, seconds=-1) if is_red else goal
                spent = now - since_least
                still_open = [k for k in still_open if goal.wants_more(answers[k], spent)]
            elif is_red and now - start > _SECONDS_IF_RED:
                break
            if out_of_time or not still_open:
                break
        samples.further_seconds += max(0, clock.monotonic() - since_least)
        return answers

    def collect(self, protocol: Protocol, cells: Collection[Cell], builds: int) -> None:
        self.sample_until(protocol, Goal(Looks.once(builds)), {cell: [cell] for cell in cells})

    def sample(self, protocol: Protocol, steps: Sequence[Step] | None = None) -> Round:
        """Take one round of these steps, or of all. What has died has its verdict, and rests."""
        self._on_round()
        start, samples = clock.monotonic(), self._run.samples[protocol]
        steps = protocol.steps if steps is None else steps
        found = Round(next(self._run.round_numbers), deaths=samples.deaths)
        samples.rounds.append(found)
        batches = shuffled(self.lineup.batches(protocol.sides))
        for batch in sorted(batches, key=lambda each: not self.stand.has_unused(each)):
            self._measure(batch, steps, found, protocol.outlives_crashes)
        self.round_seconds = clock.monotonic() - start
        return found

    def next_build(self, side: Side) -> Build:
        """The one that the next round will use."""
        self.lineup.report({}, [side])
        (batch,) = (each for each in self.lineup.batches(self.lineup.sides) if side in each)
        self._prepare(batch, [*self._needed, side])
        return self.stand.builds[side]

    def checked_builds(self, sides: Collection[Side]) -> dict[Side, Build]:
        """New ones, which have passed the traffic check."""
        self._prepare(sides, self._needed)
        builds, faults = self.stand.use(sides), {}
        for side, pending in [(k, build.send(CheckTraffic())) for k, build in builds.items()]:
            try:
                pending.result()
                prove_path(self._run, side, builds[side])
            except FabricbenchError as error:
                faults[side] = error
        self._run.checked |= builds.keys() - faults.keys()
        self.lineup.report(faults, self._needed)
        return {side: build for side, build in builds.items() if side not in faults}

    def _prepare(self, sides: Collection[Side], needed: Collection[Side]) -> None:
        faults = self.stand.prepare(sides)
        self.lineup.unbuilt |= faults.keys()
        self.lineup.report(faults, needed)

    def _measure(
        self, sides: Collection[Side], steps: Sequence[Step], into: Round, outlives_crashes: bool
    ) -> None:
        run, builds = self._run, self.checked_builds(sides)
        new = {k: builds[k] for k in builds if k.topology.counted and k not in run.inventories}
        run.inventories |= ask_all(new, TakeInventory())
        try:
            Runner(builds, run.registry.workloads, run.budget, into).run(steps)
            self.stand.is_sound = not (into.faults or into.deaths) and len(builds) == len(sides)
        finally:  # a fault counts, also in a round that is cut short
            # A tool that another test's fabric lacks stops only this protocol, in that test.
            faults = {
                side: error
                for side, error in into.faults.items()
                if side in (self._needed or sides) or not isinstance(error, MissingPrerequisite)
                if not (outlives_crashes and side in into.crashes)
            }
            self.lineup.report(faults, self._needed)
