"""Sample one fabric on several targets, of which any may break or not carry a load."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from fabricbench.errors import DeadTraffic, FabricError, MissingPrerequisite
from fabricbench.model.workloads import Load
from fabricbench.sampling.rounds import Round, Side
from fabricbench.sampling.sampler import Sampler
from fabricbench.target.builds import Build
from fabricbench.topology import Topology


class Contest:
    def __init__(self, sampler: Sampler, topology: Topology, on_round: Callable[[], None]) -> None:
        self.sampler = sampler
        self.broken: dict[Side, str] = {}
        """Each with its error. The others go on without them."""
        self._on_round = on_round
        self._entered = [side for side in sampler.sides if side.topology == topology]
        self._unequipped = 0
        sampler.forgives = True

    @property
    def sides(self) -> list[Side]:
        return [side for side in self._entered if side not in self.broken]

    def carriers(self, load: Load) -> tuple[Side, ...]:
        return tuple(side for side in self.sides if (side, load) not in self.sampler.dead)

    def rounds(self, load: Load) -> list[Round]:
        cells = [(side, load) for side in self.carriers(load)]
        return self.sampler.rounds(cells) if cells else []

    def sample_until(self, rounds: int, loads: Sequence[Load]) -> None:
        while wanting := self._wanting(rounds, loads):
            sides, own = next(iter(wanting.items()))
            self._on_round()
            try:
                self.sampler.sample(own, sides)
            except (DeadTraffic, FabricError, MissingPrerequisite) as error:
                # What every candidate lacks, the machine does.
                self._unequipped += isinstance(error, MissingPrerequisite)
                build = error.culprit
                if not isinstance(build, Build) or self._unequipped == len(self._entered):
                    raise
                self.broken[Side(build.connection, build.topology)] = str(error)

    def _wanting(self, rounds: int, loads: Sequence[Load]) -> dict[tuple[Side, ...], list[Load]]:
        """By their carriers. A lone one has no rival, and need only show that it works."""
        found = defaultdict(list)
        for load in loads:
            sides = self.carriers(load)
            if len(self.rounds(load)) < (rounds if len(sides) > 1 else len(sides)):
                found[sides].append(load)
        return found
