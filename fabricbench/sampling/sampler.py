"""Sample a protocol in rounds, each on new builds, until its questions are answered."""

from collections.abc import Callable, Collection, Sequence

from fabricbench.errors import FabricbenchError, MissingPrerequisite, OutOfTime
from fabricbench.host.clock import clock
from fabricbench.model.messages import CheckTraffic, TakeInventory
from fabricbench.model.workloads import Load
from fabricbench.sampling.fabric_group import FabricGroup
from fabricbench.sampling.proof import prove_path
from fabricbench.sampling.protocol import Cell, Protocol, Round, Side, Step
from fabricbench.sampling.questions import Goal, OpenQuestions, Question
from fabricbench.sampling.rounds import Runner, ask_all, shuffled
from fabricbench.sampling.run import Run
from fabricbench.sampling.running_fabrics import RunningFabrics
from fabricbench.stats.sequential import Judgement, Looks
from fabricbench.target.builds import Build


class Sampler:
    """A sampler serves one test, whose outcome rests on the sides that are `needed`."""

    def __init__(
        self,
        run: Run,
        group: FabricGroup,
        needed: Collection[Side],
        on_round: Callable[[], None] = lambda: None,
    ) -> None:
        self.group = group
        self.running = RunningFabrics(run.connections, run.budget)
        self.round_seconds = 0.0
        """The last round took this long."""
        self.last_round: Round | None = None
        self._run = run
        self._needed = needed
        self._on_round = on_round

    def sample_until(
        self, protocol: Protocol, questions: Sequence[Question]
    ) -> dict[Question, Judgement]:
        """Return the answer that ended each question, or its last one.

        Rounds that an earlier test took are used too. One failure decides a test, so it soon
        ends the sampling of all questions.
        """
        self.group.raise_if_broken(self._needed)
        samples = self._run.samples[protocol]
        stops_at_failure = self._run.plan.stops_at_failure
        still_open = OpenQuestions(questions, samples, self.group.broken, stops_at_failure)
        try:
            while True:
                still_open.update()
                cells, suspects = still_open.next_round()
                if not cells:
                    break
                if still_open.have_least_repeats:  # so later tests must keep their time
                    self._run.budget.require_spare(self.round_seconds)
                self.sample(protocol, protocol.steps_for(cells, suspects))
        except OutOfTime:
            had_least_repeats = still_open.have_least_repeats
            still_open.close_all()
            if not (had_least_repeats or still_open.is_red):
                raise
        samples.further_seconds += still_open.further_seconds
        return still_open.answers

    def collect(self, protocol: Protocol, cells: Collection[Cell], repeats: int) -> None:
        """Take rounds until each cell has that many repeats."""
        goal = Goal(Looks.once(repeats))
        self.sample_until(protocol, [Question([cell], goal) for cell in cells])

    def sample(self, protocol: Protocol, steps: Sequence[Step] | None = None) -> Round:
        """Take one round of these steps, or of all. A load that has died is not sent again."""
        self._on_round()
        start = clock.monotonic()
        samples = self._run.samples[protocol]
        new_round = Round(next(self._run.round_numbers), deaths=samples.deaths)
        samples.rounds.append(new_round)
        self.last_round = new_round
        batches = shuffled(self.group.batches(protocol.sides))
        # A batch that is up already goes first, or it would be torn down unused.
        batches.sort(key=lambda batch: not self.running.has_unused(batch))
        for batch in batches:
            self._measure(batch, protocol, protocol.steps if steps is None else steps, new_round)
        self.round_seconds = clock.monotonic() - start
        return new_round

    def load_that_caused(self, error: FabricbenchError) -> Load | None:
        """Return the load under which that error broke a side in the last round, if it did."""
        if not self.last_round:
            return None
        faults, loads = self.last_round.faults, self.last_round.broken_under
        return next((loads[side] for side in faults if faults[side] is error), None)

    def next_build(self, side: Side) -> Build:
        """Return the build of that side which the next round will use."""
        self.group.raise_if_broken([side])
        (batch,) = (batch for batch in self.group.batches(self.group.sides) if side in batch)
        self._prepare(batch, [*self._needed, side])
        return self.running.builds[side]

    def checked_builds(self, sides: Collection[Side]) -> dict[Side, Build]:
        """Return a new build of each side that has passed the traffic check."""
        self._prepare(sides, self._needed)
        builds = self.running.use(sides)
        checks = {side: build.send(CheckTraffic()) for side, build in builds.items()}
        faults = {}
        for side, check in checks.items():
            try:
                check.result()
                prove_path(self._run, side, builds[side])
            except FabricbenchError as error:
                faults[side] = error
        self._run.checked |= builds.keys() - faults.keys()
        self.group.report(faults, self._needed)
        return {side: build for side, build in builds.items() if side not in faults}

    def _prepare(self, sides: Collection[Side], needed: Collection[Side]) -> None:
        faults = self.running.prepare(sides)
        self.group.unbuilt |= faults.keys()
        self.group.report(faults, needed)

    def _measure(
        self, sides: Collection[Side], protocol: Protocol, steps: Sequence[Step], into: Round
    ) -> None:
        """Build these sides, which are up together, and take the steps on them."""
        run = self._run
        builds = self.checked_builds(sides)
        uncounted = {
            side: build
            for side, build in builds.items()
            if side.topology.counted and side not in run.inventories
        }
        run.inventories |= ask_all(uncounted, TakeInventory())
        try:
            Runner(builds, run.registry.workloads, run.budget, into).run(steps)
            all_went_well = not (into.faults or into.deaths) and len(builds) == len(sides)
            self.running.are_sound = all_went_well
        finally:  # a fault counts, also in a round that is cut short
            self.group.report(self._lasting_faults(sides, protocol, into), self._needed)

    def _lasting_faults(
        self, sides: Collection[Side], protocol: Protocol, finished: Round
    ) -> dict[Side, FabricbenchError]:
        """Return those of a round's faults that break their side for good."""
        faults = {}
        for side, error in finished.faults.items():
            # A tool that another test's fabric lacks stops only this protocol, in that test.
            if isinstance(error, MissingPrerequisite) and side not in (self._needed or sides):
                continue
            if protocol.outlives_crashes and side in finished.crashes:
                continue
            faults[side] = error
        return faults
