"""Once the verdicts are in, run a few loads again on both sides, with perf and the counters on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from fabricbench.errors import DeadTraffic, FabricbenchError, OutOfTime
from fabricbench.host.clock import clock
from fabricbench.model.evidence import Configuration, Observation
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
from fabricbench.model.workloads import Load
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.rounds import ask_all, shuffled
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler
from fabricbench.sampling.timings import PATIENCE, Slicing
from fabricbench.target.builds import Build, build_all, kill

Builds = Mapping[Side, Build]

_LEAST_PAIRS, _MOST_PAIRS = 2, 4
_SECONDS = 12  # no further pair is built that would end later
_LEAST_SECONDS = 5  # that --budget must have to spare
_TURNS = {"wall": Slicing(40, 0.015, 0), "instructions": Slicing(6, 0.05, 0)}
_LONGEST_SUSTAINED_SECONDS = 2
_SHORTEST_PERIOD = {"wall": 250_000, "instructions": 150_000}  # nanoseconds
_MOST_SAMPLES = 5000  # of one build


@dataclass(frozen=True)
class Question:
    load: Load | None
    """None is the traffic check."""
    is_dead: bool = False


@dataclass
class Profiling:
    run: Run
    sampler: Sampler
    sides: Sequence[Side]
    configurations: list[dict[Side, Configuration]] = field(default_factory=list)
    """Each of another pair of builds."""
    observations: dict[Question, list[dict[Side, Observation]]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    _read_builds: list[Builds] = field(default_factory=list)

    def read_standing(self) -> None:
        """The settings of the builds that the last round has left."""
        with self._sparing_the_verdict():
            if self._is_standing:
                self._read(self.sampler.stand.builds)

    def read_enough(self) -> None:
        """It takes two builds of each side to see what differs by chance."""
        self.read_standing()
        with self._sparing_the_verdict():
            while len(self.configurations) < _LEAST_PAIRS:
                with self._new_builds() as builds:
                    self._read(builds)

    def ask(self, questions: Sequence[Question], of_standing: bool) -> None:
        """The builds that stand are the ones to ask if they have aged, or died."""
        start, self.configurations, self._read_builds = clock.monotonic(), [], []
        repeated = [] if of_standing else list(filter(self._is_worth_repeating, questions))
        is_steady = self.sides[0].connection.target.clock == "instructions"
        with self._sparing_the_verdict():
            self.run.budget.require_spare(_LEAST_SECONDS)
            if self._is_standing and (of_standing or self.sampler.lineup.is_heavy):
                self._observe_all(self.sampler.stand.builds, questions)
            else:
                with self._new_builds() as builds:
                    self._observe_all(builds, questions)
            for done in range(1, _MOST_PAIRS if repeated else 0):
                ending = (clock.monotonic() - start) * (done + 1) / done
                if done >= _LEAST_PAIRS and (is_steady or ending > _SECONDS):
                    break
                with self._new_builds() as builds:
                    self._observe_all(builds, repeated)
        if len(self.configurations) < _LEAST_PAIRS:
            self.read_enough()

    @property
    def _is_standing(self) -> bool:
        return self.sampler.stand.builds.keys() == {*self.sides}

    @contextmanager
    def _sparing_the_verdict(self) -> Iterator[None]:
        try:
            yield
        except OutOfTime:
            self.missing.append("--budget left no time for the whole diagnosis")
        except FabricbenchError as error:
            self.missing.append(f"The diagnosis was cut short: {str(error).splitlines()[0]}")

    @contextmanager
    def _new_builds(self) -> Iterator[Builds]:
        """Beside those that stand, which --hold may keep, if there is room."""
        self.run.budget.require_spare()
        if self.sampler.lineup.is_heavy:
            for error in self.sampler.stand.prepare(self.sides).values():
                raise error
            yield self.sampler.stand.use(self.sides)
            return
        builds = {side: side.new_build() for side in shuffled(self.sides)}
        try:
            build_all([*builds.values()])
            yield builds
        finally:
            kill([*builds.values()])

    def _read(self, builds: Builds) -> None:
        if builds not in self._read_builds:
            self._read_builds.append(dict(builds))
            self.configurations.append(ask_all(builds, ReadConfiguration()))

    def _is_worth_repeating(self, question: Question) -> bool:
        load, workloads = question.load, self.run.registry.workloads
        workload = workloads[load.workload] if load else None
        is_short = workload and workload.manner != "at_once" and not workload.is_lasting
        return bool(is_short and not question.is_dead)

    def _observe_all(self, builds: Builds, questions: Sequence[Question]) -> None:
        for question in questions:
            if found := self._observe(builds, question):
                self.observations.setdefault(question, []).append(found)
        if len(self.configurations) < _LEAST_PAIRS:
            self._read(builds)  # after the traffic, so that rules and flows have their hits

    def _observe(self, builds: Builds, question: Question) -> dict[Side, Observation]:
        load, alive = question.load, dict(builds)
        if not load:
            self._start(builds, 1)
            self._send(alive, CheckTraffic())
            return ask_all(builds, FinishObserving(None))
        if load.form == "peak":
            return self._observe_peak(builds, load)
        turns, opening = (
            self._turns(load, question.is_dead),
            (OpenFlow(load, PATIENCE if question.is_dead else 1), WarmFlow(load, len(builds))),
        )
        at_once = self.run.registry.workloads[load.workload].manner in ("at_once", "idle")
        # A dead flow's packets are lost while it is opened.
        for request in () if question.is_dead else opening:
            self._send(alive, request)
        found = {}
        if len(alive) == len(builds):
            self._start(builds, turns.count * turns.seconds)
            for request in opening if question.is_dead else ():
                self._send(alive, request)
            for _ in range(turns.count):
                self._send(alive, SliceFlow(load, 0, turns.seconds, False), turns.seconds, at_once)
            found = ask_all(builds, FinishObserving(load), turns.seconds)
        ask_all(builds, DropFlow(load))
        return found

    def _observe_peak(self, builds: Builds, load: Load) -> dict[Side, Observation]:
        """A suite's own probe does not say what it carried, so its speed stands for that."""
        length = self.run.timings.peak
        metric = self.run.registry.workloads[load.workload].metrics[0]
        self._start(builds, length.seconds)
        values = {
            side: build.send(MeasurePeak(load, length), length.seconds).result().values[metric.name]
            for side, build in builds.items()
        }
        power = 1 if metric.higher_is_better else -1
        return {
            side: replace(each, item="", items=values[side] ** power, seconds=length.seconds)
            for side, each in ask_all(builds, FinishObserving(None)).items()
        }

    def _turns(self, load: Load, is_dead: bool) -> Slicing:
        """A sustained flow that died may need its whole length to die again."""
        timings, workload = self.run.timings, self.run.registry.workloads[load.workload]
        sustained = min(timings.sustained_seconds, _LONGEST_SUSTAINED_SECONDS)
        timings = timings if is_dead else replace(timings, sustained_seconds=sustained)
        usual = timings.of(load, workload, [self.sides[0].topology])
        assert isinstance(usual, Slicing)
        if workload.manner != "in_turns" or workload.is_lasting:
            return usual
        least = _TURNS[self.sides[0].connection.target.clock]
        seconds = max(least.seconds, usual.settle_seconds + usual.seconds)
        return Slicing(max(2, round(least.count * least.seconds / seconds)), seconds, 0)

    def _start(self, builds: Builds, seconds: float) -> None:
        shortest = _SHORTEST_PERIOD[self.sides[0].connection.target.clock]
        ask_all(builds, StartObserving(max(shortest, round(seconds * 1e9 / _MOST_SAMPLES))))

    def _send(
        self,
        alive: dict[Side, Build],
        request: FabricRequest[None],
        seconds: float = 0,
        at_once: bool = True,
    ) -> None:
        """A side whose traffic dies leaves `alive`, and the other goes on."""
        for batch in [list(alive)] if at_once else [[side] for side in shuffled(alive)]:
            self.run.budget.require(seconds)
            sent = [(side, alive[side].send(request, seconds)) for side in batch]
            for side, pending in sent:
                build = alive.pop(side)
                with suppress(DeadTraffic):
                    pending.result()
                    alive[side] = build
