"""Once the verdicts are in, run a few loads again on both sides, with perf and the counters on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from fabricbench.environments.base import ProfileSettings
from fabricbench.environments.timings import Slicing
from fabricbench.errors import DeadTraffic, FabricbenchError, OutOfTime
from fabricbench.host.clock import clock
from fabricbench.model.evidence import Configuration, Missing, Observation, Obstacle
from fabricbench.model.messages import (
    CheckTraffic,
    DropFlow,
    FabricRequest,
    FinishObserving,
    MeasurePeak,
    OpenFlow,
    ReadConfiguration,
    SliceFlow,
    StartObserving,
    WarmFlow,
)
from fabricbench.model.workloads import Load, Workload
from fabricbench.sampling.protocol import PATIENCE_IF_OPTIONAL, Side
from fabricbench.sampling.rounds import ask_all, shuffled
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler
from fabricbench.target.builds import Build, build_all, kill

Builds = Mapping[Side, Build]
"""One repeat: a running fabric for each side."""

_LEAST_REPEATS = 2
_MOST_SECONDS = 12  # no repeat beyond the least is begun if it would end later
_LEAST_SPARE_SECONDS = 5  # of --budget, without which nothing is profiled
_LONGEST_SUSTAINED_SECONDS = 2
_MOST_SAMPLES = 5000  # of one side in one repeat


@dataclass(frozen=True)
class Question:
    """One load that is to be observed on both sides."""

    load: Load | None
    """None stands for the traffic check."""
    is_dead: bool = False
    """Whether the new side was found not to carry the load."""


@dataclass
class Profiling:
    """Collects the evidence for a diagnosis. Whatever goes wrong in that is noted, not raised."""

    run: Run
    sampler: Sampler
    sides: Sequence[Side]
    configurations: list[dict[Side, Configuration]] = field(default_factory=list)
    """Both sides' settings, from each repeat that was read."""
    observations: dict[Question, list[dict[Side, Observation]]] = field(default_factory=dict)
    """What was seen of both sides, in each repeat that ran the question's load."""
    missing: list[Missing] = field(default_factory=list)
    _repeats_read: list[Builds] = field(default_factory=list)

    @property
    def has_read_enough(self) -> bool:
        """Tell whether settings were read of two repeats, which show what differs by chance."""
        return len(self.configurations) >= _LEAST_REPEATS

    def read_standing(self) -> None:
        """Read the settings of the fabrics that the last round has left up, if there are any."""
        with self._noting_errors():
            if self._is_standing:
                self._read_settings(self.sampler.running.builds)

    def read_enough(self) -> None:
        """Read the settings of as many further repeats as a comparison of them needs."""
        self.read_standing()
        with self._noting_errors():
            while not self.has_read_enough:
                with self._new_repeat() as builds:
                    self._read_settings(builds)

    def ask(self, questions: Sequence[Question], on_standing_fabrics: bool) -> None:
        """Observe the questions' loads, and read the settings after them.

        Fabrics that have aged or died cannot be built again, so those are observed as they stand.
        """
        start = clock.monotonic()
        # Settings that were read earlier lack the hits of this traffic.
        self.configurations, self._repeats_read = [], []
        with self._noting_errors():
            self.run.budget.require_spare(_LEAST_SPARE_SECONDS)
            if self._is_standing and (on_standing_fabrics or self.sampler.group.is_heavy):
                self._observe_all(self.sampler.running.builds, questions)
            else:
                with self._new_repeat() as builds:
                    self._observe_all(builds, questions)
            if not on_standing_fabrics:
                self._observe_further_repeats(questions, start)
        if not self.has_read_enough:
            self.read_enough()

    @property
    def _is_standing(self) -> bool:
        """Tell whether the fabrics that are up are those of the two sides."""
        return self.sampler.running.builds.keys() == set(self.sides)

    @property
    def _profile_settings(self) -> ProfileSettings:
        return self.sides[0].environment.profile_settings

    def _workload(self, load: Load) -> Workload:
        return self.run.registry.workloads[load.workload]

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        """Turn an error into something missing, since a diagnosis must not hide the verdict."""
        try:
            yield
        except OutOfTime:
            self.missing.append(Missing(Obstacle.OUT_OF_TIME))
        except FabricbenchError as error:
            self.missing.append(Missing(Obstacle.CUT_SHORT, str(error).splitlines()[0]))

    @contextmanager
    def _new_repeat(self) -> Iterator[Builds]:
        """Build both sides again. If there is room, those that are up stay up for --hold."""
        self.run.budget.require_spare()
        if self.sampler.group.is_heavy:
            errors = self.sampler.running.prepare(self.sides)
            if errors:
                raise next(iter(errors.values()))
            yield self.sampler.running.use(self.sides)
            return
        builds = {side: side.new_build() for side in shuffled(self.sides)}
        try:
            build_all(list(builds.values()))
            yield builds
        finally:
            kill(list(builds.values()))

    def _read_settings(self, builds: Builds) -> None:
        """Read one repeat's settings, unless they have been read already."""
        if builds not in self._repeats_read:
            self._repeats_read.append(dict(builds))
            self.configurations.append(ask_all(builds, ReadConfiguration()))

    def _observe_further_repeats(self, questions: Sequence[Question], start: float) -> None:
        """Observe the short loads again, in the least number of repeats or as time allows."""
        repeated = [question for question in questions if self._is_worth_repeating(question)]
        if not repeated:
            return
        for repeats_done in range(1, self._profile_settings.most_repeats):
            seconds_per_repeat = (clock.monotonic() - start) / repeats_done
            would_be_late = seconds_per_repeat * (repeats_done + 1) > _MOST_SECONDS
            if repeats_done >= _LEAST_REPEATS and would_be_late:
                return
            with self._new_repeat() as builds:
                self._observe_all(builds, repeated)

    def _is_worth_repeating(self, question: Question) -> bool:
        """Tell whether a load is alive, is short, and has the machine to itself while it runs."""
        if question.load is None or question.is_dead:
            return False
        workload = self._workload(question.load)
        return workload.manner != "at_once" and not workload.is_lasting

    def _observe_all(self, builds: Builds, questions: Sequence[Question]) -> None:
        """Observe every question's load on one repeat."""
        for question in questions:
            if question.load is None:
                observed = self._observe_traffic_check(builds)
            elif question.load.form == "peak":
                observed = self._observe_at_full_speed(builds, question.load)
            else:
                observed = self._observe_flow(builds, question.load, question.is_dead)
            if observed:
                self.observations.setdefault(question, []).append(observed)
        if not self.has_read_enough:
            self._read_settings(builds)  # after the traffic, so that rules have their hits

    def _observe_traffic_check(self, builds: Builds) -> dict[Side, Observation]:
        self._start_observing(builds, seconds=1)
        self._send(builds, CheckTraffic())
        return ask_all(builds, FinishObserving(None))

    def _observe_flow(self, builds: Builds, load: Load, is_dead: bool) -> dict[Side, Observation]:
        """Observe a flow's turns. Nothing is returned if a live flow now fails to open."""
        turns = self._turns(load, is_dead)
        seconds = turns.count * turns.seconds
        if is_dead:
            # A dead flow's packets are lost while it is opened, so that is observed too.
            self._start_observing(builds, seconds)
            alive = self._open_flow(builds, load, PATIENCE_IF_OPTIONAL)
        else:
            alive = self._open_flow(builds, load, patience=1)
            if len(alive) < len(builds):
                ask_all(builds, DropFlow(load))
                return {}
            self._start_observing(builds, seconds)
        at_once = self._workload(load).manner in ("at_once", "idle")
        turn = SliceFlow(load, 0, turns.seconds, False)
        for _ in range(turns.count):
            alive = self._send(alive, turn, turns.seconds, at_once)
        observed = ask_all(builds, FinishObserving(load), turns.seconds)
        ask_all(builds, DropFlow(load))
        return observed

    def _open_flow(self, builds: Builds, load: Load, patience: float) -> Builds:
        """Open and warm a flow on each side, and return the sides on which it is alive."""
        alive = self._send(builds, OpenFlow(load, patience))
        return self._send(alive, WarmFlow(load, len(builds)))

    def _observe_at_full_speed(self, builds: Builds, load: Load) -> dict[Side, Observation]:
        """Observe a probe that does not say how much it carried. Its speed stands for that."""
        length = self.run.timings.tool_run
        metric = self._workload(load).metrics[0]
        self._start_observing(builds, length.seconds)
        speeds = {}
        for side, build in builds.items():
            reading = build.send(MeasurePeak(load, length), length.seconds).result()
            value = reading.values[metric.name]
            speeds[side] = value if metric.higher_is_better else 1 / value
        return {
            side: replace(observation, item="", items=speeds[side], seconds=length.seconds)
            for side, observation in ask_all(builds, FinishObserving(None)).items()
        }

    def _turns(self, load: Load, is_dead: bool) -> Slicing:
        """Return how many turns a flow takes while it is profiled, and how long each one is."""
        timings, workload = self.run.timings, self._workload(load)
        if not is_dead:  # a sustained flow that died may need its whole length to die again
            sustained_seconds = min(timings.sustained_seconds, _LONGEST_SUSTAINED_SECONDS)
            timings = replace(timings, sustained_seconds=sustained_seconds)
        usual = timings.of(load, workload, [self.sides[0].topology])
        assert isinstance(usual, Slicing)
        if workload.manner != "in_turns" or workload.is_lasting:
            return usual
        least = self._profile_settings.least_turns
        turn_seconds = max(least.seconds, usual.settle_seconds + usual.seconds)
        count = max(2, round(least.count * least.seconds / turn_seconds))
        return Slicing(count, turn_seconds, 0)

    def _start_observing(self, builds: Builds, seconds: float) -> None:
        """Start perf and the counters on each side, for traffic of about that length."""
        period = round(seconds * 1e9 / _MOST_SAMPLES)
        shortest = self._profile_settings.shortest_period_nanoseconds
        ask_all(builds, StartObserving(max(period, shortest)))

    def _send(
        self, builds: Builds, request: FabricRequest[None], seconds: float = 0, at_once: bool = True
    ) -> Builds:
        """Send a request to the sides, at once or in turn. Return those whose traffic survives."""
        batches = [list(builds)] if at_once else [[side] for side in shuffled(builds)]
        alive = dict(builds)
        for batch in batches:
            self.run.budget.require(seconds)
            replies = {side: builds[side].send(request, seconds) for side in batch}
            for side, reply in replies.items():
                try:
                    reply.result()
                except DeadTraffic:
                    del alive[side]
        return alive
