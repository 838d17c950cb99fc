"""Floors, ratios and tolerances: the suite's `limits.toml`, and a user's overrides."""

import difflib
import math
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from fabricbench.errors import BadInput
from fabricbench.metrics import METRICS
from fabricbench.results import Source
from fabricbench.site import Regime

_Key = tuple[str, ...]
_PROVISIONAL = "provisional"
_SHARED = "floors"
"""The section for what an experiment does not state itself."""
_FRACTIONS = ("tolerance", "baseline")


class Limit(float):
    """A number that remembers its key, and how it was worked out from the key's value."""

    source: Source
    provisional: bool

    def __new__(cls, value: float, source: Source, provisional: bool = False) -> "Limit":
        limit = super().__new__(cls, value)
        limit.source, limit.provisional = source, provisional
        return limit

    def scaled(self, factor: float) -> "Limit":
        return Limit(self * factor, replace(self.source, slope=float(factor)), self.provisional)

    def rate_after(self, steps: int) -> "Limit":
        """The share of a rate that is left if each of `steps` adds this share of the time."""
        source = replace(self.source, slope=steps, inverse=True)
        return Limit(1 / (1 + steps * self), source, self.provisional)


@dataclass(frozen=True)
class Limits:
    """One section's limits for one regime. They read as attributes: `limits.veth_hop_cost`."""

    _files: tuple[dict[_Key, tuple[float, bool]], ...]
    _regime: Regime
    _section: str = ""

    def section(self, name: str) -> "Limits":
        return replace(self, _section=name)

    def get(self, name: str) -> Limit | None:
        for table in self._files:
            sections = (self._section, _SHARED)
            for key in (k for each in sections for k in ((each, self._regime, name), (each, name))):
                if key in table:
                    value, provisional = table[key]
                    return Limit(
                        value, Source(f"{self._section}.{self._regime}.{name}"), provisional
                    )
        return None

    def __getitem__(self, name: str) -> Limit:
        limit = self.get(name)
        if limit is None:
            raise KeyError(f"no limit {name} in [{self._section}] or its {self._regime} table")
        return limit

    def __getattr__(self, name: str) -> Limit:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def floor(self, metric: str, offloads: bool = True, slowdown: float = 1) -> Limit:
        """The worst acceptable peak, for a fabric that may be `slowdown` times slower."""
        factor = 1 / slowdown if METRICS[metric].higher_is_better else slowdown
        return self[floor_key(metric, offloads)].scaled(factor)


def floor_key(metric: str, offloads: bool) -> str:
    bound = "floor" if METRICS[metric].higher_is_better else "ceiling"
    return f"{metric}_{bound}" + ("_without_offloads" if metric == "tcp" and not offloads else "")


def load_limits(defaults: Path, overrides: Path | None, regime: Regime) -> Limits:
    files = [_read(defaults, None)]
    if overrides:
        generic = {(key[0], key[-1]) for key in files[0]}
        shared = {name for section, name in generic if section == _SHARED}
        experiments = {section for section, _ in generic} - set(_FRACTIONS)
        generic |= {(section, name) for section in experiments for name in shared}
        by_regime = {(first, each, last) for first, last in generic for each in get_args(Regime)}
        files.insert(0, _read(overrides, {*generic, *by_regime}))
    return Limits(tuple(files), regime)


def _read(path: Path, valid: set[_Key] | None) -> dict[_Key, tuple[float, bool]]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    limits = {}
    for key, value, provisional in _flatten(document, ()):
        name = ".".join(key)
        if valid is not None and key not in valid:
            raise BadInput(f"{path}: unknown key {name}; the nearest is {_nearest(key, valid)}")
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise BadInput(f"{path}: {name} must be a number from 0, such as 0.9, not {value!r}")
        if key[0] in _FRACTIONS and value >= 1:
            raise BadInput(f"{path}: {name} must be a fraction, such as 0.05 for 5%, not {value}")
        limits[key] = value, provisional
    if not limits:
        raise BadInput(f"{path} sets no limit")
    return limits


def _flatten(table: dict[str, Any], above: _Key) -> Iterator[tuple[_Key, Any, bool]]:
    provisional = table.get(_PROVISIONAL)
    marked = provisional if isinstance(provisional, list) else []
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*above, name))
        elif value is not marked:
            yield (*above, name), value, name in marked


def _nearest(key: _Key, valid: set[_Key]) -> str:
    names = sorted(".".join(each) for each in valid)
    return difflib.get_close_matches(".".join(key), names, n=1, cutoff=0)[0]
