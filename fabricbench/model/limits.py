"""Floors, ratios and tolerances, as a test reads them."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from fabricbench.model.results import Source
from fabricbench.model.target import Regime
from fabricbench.model.workloads import Metric

Key = tuple[str, ...]
Table = dict[Key, tuple[float, bool]]
"""One file's values, and whether each is provisional."""
SHARED = "floors"
"""The section for what an experiment does not state itself."""


class Limit(float):
    """A number that remembers its key, and how it was worked out from the key's value."""

    source: Source
    provisional: bool

    def __new__(cls, value: float, source: Source, provisional: bool = False) -> "Limit":
        limit = super().__new__(cls, value)
        limit.source, limit.provisional = source, provisional
        return limit

    def scaled(self, factor: float) -> "Limit":
        old = self.source
        new = replace(old, factor=old.factor * factor)
        new = new if old.inverse else replace(old, slope=old.slope * factor)
        return Limit(self * factor, new, self.provisional)

    def rate_after(self, steps: int) -> "Limit":
        """The share of a rate that is left if each of `steps` adds this share of the time."""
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
    """The first that has a limit decides."""
    _regime: Regime
    _metrics: Mapping[str, Metric]
    _unread: set[Key] = field(compare=False)
    """The sections and names of a suite's own keys, until they are asked for."""
    _section: str = ""

    def section(self, name: str) -> "Limits":
        return replace(self, _section=name)

    def get(self, name: str) -> Limit | None:
        sections = (self._section, SHARED)
        self._unread.difference_update((each, name) for each in sections)
        for table in self._files:
            for key in (k for each in sections for k in ((each, self._regime, name), (each, name))):
                if key in table:
                    value, provisional = table[key]
                    return Limit(
                        value, Source(f"{self._section}.{self._regime}.{name}"), provisional
                    )
        return None

    def kind_of(self, metric: str) -> str:
        return self._metrics[metric].kind if metric in self._metrics else ""

    def unread(self) -> set[str]:
        """The suite's own keys for this section that nothing has asked for."""
        return {".".join(key) for key in self._unread if key[0] in (self._section, SHARED)}

    def is_overridden(self, name: str) -> bool:
        """Whether a file of the user's states it."""
        return replace(self, _files=self._files[:-1]).get(name) is not None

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
        """The worst acceptable peak, for a fabric that may be `slowdown` times slower."""
        known = self._metrics[metric]
        factor = 1 / slowdown if known.higher_is_better else slowdown
        return self[floor_key(known, offloads)].scaled(factor)

    def scaled_floor(
        self,
        metric: str,
        through: str,
        offloads: bool = True,
        slowdown: float = 1,
        usual_slowdown: float = 1,
    ) -> Limit:
        """Like `floor`, but set by what fabrics `through` such a part keep of a veth pair's speed.

        This fabric is `usual_slowdown` times slower than those, and `slowdown` times at worst.
        """
        plain = self.floor(metric, offloads, slowdown)
        usual = self.get(_share_key(through, metric, offloads))
        if usual is None or metric not in self.scaled_metrics(offloads):
            return plain
        floor = ScaledFloor(plain, plain.source, usual.provisional)
        floor.share = self.least_of_usual * usual / usual_slowdown
        floor.backstop = self.least_of_floor * plain
        return floor

    def scaled_metrics(self, offloads: bool) -> frozenset[str]:
        """A floor that a user states is absolute."""
        return frozenset(
            name
            for name, metric in self._metrics.items()
            if self.get(_share_key("ovs", name, offloads)) is not None
            and not self.is_overridden(floor_key(metric, offloads))
        )


def nearest(name: str, names: Iterable[str]) -> str:
    return difflib.get_close_matches(name.lower(), names, n=1, cutoff=0)[0]


def _share_key(through: str, metric: str, offloads: bool) -> str:
    return f"{through}_{metric}_share" + ("" if offloads else "_without_offloads")


def floor_key(metric: Metric, offloads: bool) -> str:
    key = f"{metric.name}_{'floor' if metric.higher_is_better else 'ceiling'}"
    return f"{key}_without_offloads" if metric.name == "tcp" and not offloads else key
