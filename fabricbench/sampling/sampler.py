"""Sample some fabrics in rounds, each on new builds, and keep what they gave."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count, product
from typing import TypeVar

from fabricbench.errors import FabricbenchError, FabricError
from fabricbench.host.clock import clock
from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.model.messages import CheckTraffic, Facts, ReadConfiguration, TakeInventory
from fabricbench.model.workloads import Load, Reading, Workload
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.lineup import Lineup
from fabricbench.sampling.rounds import Cell, Doubt, Round, Side, Turns, ask_all, shuffled
from fabricbench.sampling.schedule import Schedule
from fabricbench.sampling.yardstick import Yardstick
from fabricbench.target.builds import Build, build_all, kill, reap, retire

Result = TypeVar("Result")

_ROUND_NUMBERS = count(1)


class Sampler:
    def __init__(
        self,
        sides: Sequence[Side],
        schedule: Schedule,
        workloads: Mapping[str, Workload] | None = None,
        lineup: Lineup | None = None,
        budget: Budget | None = None,
        yardstick: Yardstick | None = None,
    ) -> None:
        self._budget = budget or Budget()
        self._sides = list(sides)
        self.lineup = lineup
        self.yardstick = yardstick
        self.schedule = schedule
        self.builds: dict[Side, Build] = {}
        self.inventories: dict[Side, dict[str, int]] = {}
        self.has_carried_traffic = False
        self.last_round_seconds = 0.0
        self.forgives = False
        """Whether an optional load's death is no error, and its symptom goes into `dead`."""
        self.dead: dict[Cell, str] = {}
        self.ageing: Sequence[Load] = ()
        """What a round runs before its aged loads."""
        self.lengths: Mapping[Load, int] = {}
        """How many times its usual number of turns a load takes."""
        self.doubts: Doubt | None = None
        self._workloads = workloads or {
            name: each for name, own in WORKLOADS.items() if (each := own.sent_by("generator"))
        }
        self._connections = {side.connection for side in sides}
        self._spares: list[Build] = []
        self._rounds: dict[int, Round] = {}
        self._build_seconds = 0.0
        self._measuring: Collection[str] = ()
        self._spent = False
        self._is_sound = False

    @property
    def sides(self) -> list[Side]:
        return self.lineup.present if self.lineup else self._sides

    @property
    def is_heavy(self) -> bool:
        """Whether a round takes many seconds to build."""
        return any(side.topology.is_slow_to_start or side.topology.counted for side in self.sides)

    def rounds(self, cells: Collection[Cell]) -> list[Round]:
        """Those in which all of `cells` were measured."""
        return [each for each in self._rounds.values() if all(cell in each for cell in cells)]

    def round_numbers(self, side: Side, load: Load) -> list[int]:
        """One for each reading. No two rounds of a run have the same."""
        return [number for number, each in self._rounds.items() if (side, load) in each]

    def readings(self, side: Side, load: Load) -> list[Reading]:
        return [each[side, load] for each in self.rounds([(side, load)])]

    def sample_until(
        self,
        rounds: int,
        wanted: Sequence[Sequence[Cell]],
        on_round: Callable[[], None],
        *,
        is_wide: bool,
        along: Mapping[Load, int] | None = None,
    ) -> None:
        """Until each group of cells has been in so many rounds, or has died.

        A wide round has every side, and every path that they all name. The loads `along` join in
        until they have their number of readings, and cause no round themselves.
        """

        def is_wanting(group: Sequence[Cell]) -> bool:
            is_alive = self.dead.keys().isdisjoint(group) and {k for k, _ in group} <= {*self.sides}
            return is_alive and len(self.rounds(group)) < rounds

        while cells := [cell for group in filter(is_wanting, wanted) for cell in group]:
            sides = self.sides if is_wide else list(dict.fromkeys(side for side, _ in cells))
            loads = [load for _, load in cells]
            loads += [k for k, n in (along or {}).items() if len(self.readings(cells[0][0], k)) < n]
            loads = _on_all_paths(loads, sides) if is_wide else loads
            if any(load.stage == "aged" for load in loads):
                loads = [*self.ageing, *loads]
            gone = {load for side, load in self.dead if side.topology == cells[0][0].topology}
            # Peaks are not paired, so a side takes only those that some test will ask for.
            idle = (self.lineup.without_peaks if is_wide else sides) if self.lineup else ()
            peaks = [load for load in loads if load.form == "peak"]
            on_round()
            self.sample(
                [load for load in dict.fromkeys(loads) if load not in gone],
                sides,
                repeats=1 if is_wide else self.schedule.later_repeats,
                skipped={*product(idle, peaks)} - {*cells},
            )

    def sample(
        self,
        loads: Sequence[Load],
        sides: Collection[Side] = (),
        repeats: int = 1,
        skipped: Collection[Cell] = (),
    ) -> None:
        """One round. The builds stay up afterwards, so that a failure can be explained."""

        def measure() -> Round:
            batches = (self._measure(k, loads, repeats, skipped) for k in self.batches(sides))
            return {cell: reading for each in batches for cell, reading in each.items()}

        start = clock.monotonic()
        found = self.sparing_others(measure)
        if self.yardstick and any(self.yardstick.serves(load) for _, load in found):
            found |= self.yardstick.measure(self.schedule, self._workloads, self._budget)
        self.last_round_seconds = clock.monotonic() - start
        self.has_carried_traffic |= set(sides or self.sides) >= set(self.sides)
        if found:  # only whole rounds count
            self._rounds[next(_ROUND_NUMBERS)] = found

    def sparing_others(self, attempt: Callable[[], Result]) -> Result:
        """Try again without another test's fabric, if the fault was that one's."""
        while True:
            try:
                self._measuring = ()
                return attempt()
            except FabricbenchError as error:
                if not (self.lineup and self.lineup.excuses(error, self._measuring)):
                    raise

    def turns(
        self,
        sides: Collection[Side],
        repeats: int = 1,
        forgives: bool = False,
        skipped: Collection[Cell] = (),
    ) -> Turns:
        """On new builds of `sides`, which have passed the traffic check."""
        self.build(sides)
        self._spent, self._is_sound = True, False
        ask_all(self.builds, CheckTraffic())
        schedule = replace(self.schedule, repeats=self.schedule.repeats * repeats)
        groups = self.lineup.groups if self.lineup else ()
        return Turns(
            self.builds,
            self.sides,
            schedule,
            self._workloads,
            forgives,
            skipped,
            self._budget,
            groups,
        )

    def check(self, sides: Collection[Side] = ()) -> None:
        self.sample([], sides)

    def settings(self) -> dict[Side, Facts]:
        return {k: own.as_facts() for k, own in ask_all(self.builds, ReadConfiguration()).items()}

    def batches(self, sides: Collection[Side] = ()) -> list[list[Side]]:
        """The sides that are up together. Fabrics with VMs take turns with one set of them."""
        sides = sides or self.sides
        if self.lineup:
            batches = self.lineup.batches({*sides} & {*self.sides})
        elif len({side.topology for side in sides if side.topology.has_own_kernels}) < 2:
            batches = [list(sides)]
        else:
            by_topology = defaultdict(list)
            for side in sides:
                by_topology[side.topology].append(side)
            batches = list(by_topology.values())
        return sorted(shuffled(batches), key=lambda each: not self._is_fresh(each))

    def build(self, sides: Collection[Side] = (), with_spare: bool = False) -> None:
        """Have a build of each side, or of `sides`, up that has not been measured yet.

        Building is mostly waiting, so a lone fabric's next build can be made along, `with_spare`.
        """
        sides = sides or self.batches()[0]
        if self._is_fresh(sides):
            return
        self._budget.require(self._build_seconds)
        start = clock.monotonic()
        if self.builds:
            self._end_builds()
            self._reboot_guests()
        self._spent, self._is_sound = True, False  # should the build fail half-way
        if self._spares and self._spares[0].connection.is_running:
            self.builds = {self.sides[0]: self._spares.pop()}
        else:
            self.builds = {side: side.new_build() for side in shuffled(sides)}
            self._spares = [self.sides[0].new_build()] if with_spare else []
            build_all([*self.builds.values(), *self._spares])
        reap(self._connections)
        self._spent, self._is_sound = False, True
        self._build_seconds = clock.monotonic() - start

    def rebuild(self, sides: Collection[Side]) -> None:
        """New builds for something other than a round, which will not use them."""
        self._spent = True
        self.build(sides)
        self._spent = True

    def tear_down(self, wait: bool = True) -> None:
        """Unless we `wait` for the daemons to go, the target's next build or its end does."""
        spares, self._spares = self._spares, []
        kill(spares)
        self._end_builds()
        if wait:
            reap(self._connections)

    def _measure(
        self,
        batch: Collection[Side],
        loads: Sequence[Load],
        repeats: int,
        skipped: Collection[Cell],
    ) -> Round:
        turns = self.turns(batch, repeats, self.forgives, skipped)
        if any(side.topology.counted and side not in self.inventories for side in batch):
            self.inventories |= ask_all(self.builds, TakeInventory())
        self._measuring = {load.workload for load in loads}
        try:
            found = turns.measure(loads, self.lengths, self._is_doubtful)
        finally:  # a death counts, also in a round that is cut short
            self.dead |= turns.dead
        self._require_values(found)
        self._is_sound, self._measuring = True, ()
        return found

    def _is_doubtful(self, load: Load, found: Round, tries: int) -> bool:
        if not self.doubts:
            return False
        self._require_values(found)
        return self.doubts(load, found, tries)

    def _require_values(self, found: Round) -> None:
        for (side, load), reading in found.items():
            _require_values(self.builds[side], self._workloads[load.workload], reading)

    def _is_fresh(self, sides: Collection[Side]) -> bool:
        return not self._spent and self.builds.keys() >= set(sides)

    def _end_builds(self) -> None:
        ending, self.builds = list(self.builds.values()), {}
        (retire if self._is_sound else kill)(ending)

    def _reboot_guests(self) -> None:
        """On the wall clock, boots differ from one another, so a comparison must replicate them."""
        for each in self._connections:
            if len(self._connections) > 1 and each.target.kernel and each.target.clock == "wall":
                each.stop()


def _on_all_paths(loads: list[Load], sides: Collection[Side]) -> list[Load]:
    named = set.intersection(*({path.name for path in side.topology.paths} for side in sides))
    siblings = (replace(k, direction=name) for k in loads if k.direction in named for name in named)
    return [*loads, *siblings]


def _require_values(build: Build, workload: Workload, reading: Reading) -> None:
    """Verdicts rest on logarithms, and a NaN would pass or fail by accident."""
    for metric in workload.metrics:
        if not 0 < (value := reading.values.get(metric.name, math.nan)) + metric.base < math.inf:
            given = value if metric.name in reading.values else "no value"
            error = FabricError(
                f"{build.topology.name} on the {build.connection.name} target: the probe gave "
                f"{given} for {metric.name}, which must be a number above 0"
            )
            error.culprit = build
            raise error
