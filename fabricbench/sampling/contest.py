"""Sample one fabric on several targets, of which any may break or not carry a load."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from fabricbench.errors import DeadTraffic, FabricError
from fabricbench.model.workloads import Load
from fabricbench.sampling.rounds import Round, Side
from fabricbench.sampling.sampler import Sampler
from fabricbench.target.builds import Build


class Contest:
    def __init__(self, sampler: Sampler, on_round: Callable[[], None]) -> None:
        self.sampler = sampler
        self.broken: dict[Side, str] = {}
        """Each with its error. The others go on without them."""
        self._on_round = on_round
        sampler.forgives = True

    @property
    def sides(self) -> list[Side]:
        return [side for side in self.sampler.sides if side not in self.broken]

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
            except (DeadTraffic, FabricError) as error:
                if not isinstance(build := error.culprit, Build):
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
