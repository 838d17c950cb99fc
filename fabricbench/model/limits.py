"""Floors, ratios and tolerances, as a test reads them."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from fabricbench.model.results import Source
from fabricbench.model.target import Regime
from fabricbench.model.workloads import Metric

Key = tuple[str, ...]
"""A limit's section and name, with a regime between them if it holds only in that regime."""
Table = dict[Key, tuple[float, bool]]
"""One file's values, and whether each is provisional."""
SHARED = "floors"
"""The section for what an experiment does not state itself."""


class Limit(float):
    """A number that remembers its key, and how it was worked out from the key's value.

    `fabricbench calibrate` uses that to work back from a measured figure to the key.
    """

    source: Source
    provisional: bool
    """The value rests on no measurement."""

    def __new__(cls, value: float, source: Source, provisional: bool = False) -> "Limit":
        limit = super().__new__(cls, value)
        limit.source = source
        limit.provisional = provisional
        return limit

    def scaled(self, factor: float) -> "Limit":
        """Return this limit times that factor."""
        if self.source.inverse:
            source = replace(self.source, factor=self.source.factor * factor)
        else:
            source = replace(self.source, slope=self.source.slope * factor)
        return Limit(self * factor, source, self.provisional)

    def rate_after(self, steps: int) -> "Limit":
        """Return the share of a rate that is left if each of `steps` adds this share of time."""
        source = replace(self.source, slope=self.source.slope * steps, inverse=True)
        return Limit(1 / (1 + steps * self), source, self.provisional)


class ScaledFloor(Limit):
    """A floor that follows a bare veth pair. Where none is measured, it is the number it holds."""

    share: float
    """The least that the fabric must keep of the pair's `tcp` rate."""
    backstop: float
    """However slow the pair is, the fabric must reach this."""


@dataclass(frozen=True)
class Limits:
    """One section's limits for one regime. They read as attributes: `limits.veth_hop_cost`."""

    _files: tuple[Table, ...]
    """The first file that has a limit decides it. The last holds the defaults."""
    _regime: Regime
    _metrics: Mapping[str, Metric]
    _unread: set[Key] = field(compare=False)
    """The sections and names of a suite's own keys, until they are asked for."""
    _section: str = ""

    def section(self, name: str) -> "Limits":
        return replace(self, _section=name)

    def get(self, name: str) -> Limit | None:
        """Return that limit, or None if no file states it.

        Within a file, this section goes before the shared one, and this regime before all regimes.
        """
        keys: list[Key] = []
        for section in (self._section, SHARED):
            keys += [(section, self._regime, name), (section, name)]
            self._unread.discard((section, name))
        for table in self._files:
            for key in keys:
                if key in table:
                    value, provisional = table[key]
                    source = Source(f"{self._section}.{self._regime}.{name}")
                    return Limit(value, source, provisional)
        return None

    def unread(self) -> set[str]:
        """Return the suite's own keys for this section that nothing has asked for."""
        return {".".join(key) for key in self._unread if key[0] in (self._section, SHARED)}

    def is_overridden(self, name: str) -> bool:
        """Return whether a file of the user's states that limit."""
        without_defaults = replace(self, _files=self._files[:-1])
        return without_defaults.get(name) is not None

    def __getitem__(self, name: str) -> Limit:
        limit = self.get(name)
        if limit is None:
            sections = (self._section, SHARED)
            names = {key[-1] for table in self._files for key in table if key[0] in sections}
            raise KeyError(
                f"no limit {name} in [{self._section}] or its {self._regime} table; "
                f"the nearest is {nearest(name, names - {name})}"
            )
        return limit

    def __getattr__(self, name: str) -> Limit:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def floor(self, metric: str, offloads: bool = True, slowdown: float = 1) -> Limit:
        """Return the worst full speed that passes, for a fabric that may be so much slower."""
        declaration = self._metrics[metric]
        factor = 1 / slowdown if declaration.higher_is_better else slowdown
        return self[floor_key(declaration, offloads)].scaled(factor)

    def scaled_floor(
        self,
        metric: str,
        through: str,
        offloads: bool = True,
        slowdown: float = 1,
        usual_slowdown: float = 1,
    ) -> Limit:
        """Return a floor that follows a veth pair's speed, or `floor` if the metric has none.

        It starts from the share of that speed which healthy fabrics keep `through` such a part.
        This fabric is usually `usual_slowdown` times slower than those, and `slowdown` at worst.
        """
        plain_floor = self.floor(metric, offloads, slowdown)
        usual_share = self.get(_share_key(through, metric, offloads))
        if usual_share is None or metric not in self.scaled_metrics(offloads):
            return plain_floor
        floor = ScaledFloor(plain_floor, plain_floor.source, usual_share.provisional)
        floor.share = self.least_of_usual * usual_share / usual_slowdown
        floor.backstop = self.least_of_floor * plain_floor
        return floor

    def scaled_metrics(self, offloads: bool) -> frozenset[str]:
        """Return the metrics whose floors follow a veth pair. One that a user states does not."""
        return frozenset(
            name
            for name, metric in self._metrics.items()
            if self.get(_share_key("ovs", name, offloads)) is not None
            and not self.is_overridden(floor_key(metric, offloads))
        )


def nearest(name: str, names: Iterable[str]) -> str:
    """Return the one of `names` that is most like a mistyped name."""
    choices = list(names)
    # difflib skips most names at a high cutoff, and takes a second for thousands without one.
    for cutoff in (0.9, 0.75, 0.5):
        matches = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=cutoff)
        if matches:
            return matches[0]
    return difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0)[0]


def floor_key(metric: Metric, offloads: bool) -> str:
    """Return the name of a metric's floor, or of its ceiling if less is better."""
    key = f"{metric.name}_floor" if metric.higher_is_better else f"{metric.name}_ceiling"
    if metric.name == "tcp" and not offloads:
        return f"{key}_without_offloads"
    return key


def _share_key(through: str, metric: str, offloads: bool) -> str:
    key = f"{through}_{metric}_share"
    return key if offloads else f"{key}_without_offloads"
