"""Read the limits files. A key that nothing reads is refused: it would leave a default in force."""

import difflib
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, get_args

from fabricbench.errors import BadInput
from fabricbench.model.bundled_workloads import METRICS
from fabricbench.model.limits import SHARED, Key, Limits, Table, floor_key
from fabricbench.model.target import Regime
from fabricbench.model.text import read_text
from fabricbench.model.workloads import Metric

_PROVISIONAL = "provisional"
_FRACTIONS = ("tolerance", "baseline", "history")
_LARGEST, _LONGEST_KEY = 1e100, 300
_REGIMES = get_args(Regime)
_LIKE_A_TYPING_MISTAKE = 0.87  # of two names' letters agree


@dataclass(frozen=True)
class OwnSuite:
    """What a user's suite adds to the limits."""

    file: Path | None = None
    sections: Collection[str] = ()
    names: Collection[str] = ()
    """Of the limits that its code reads. A `*` stands for a part that is computed."""


_NONE = OwnSuite()


def load_limits(
    defaults: Path,
    overrides: Path | None,
    regime: Regime,
    suite: OwnSuite | None = _NONE,
    metrics: Mapping[str, Metric] = METRICS,
) -> Limits:
    """With a `suite` of None, which is not collected, any key that it might read is accepted."""
    bundled = _read(defaults, None)
    valid = _ValidKeys(bundled, suite or _NONE, metrics.values(), knows_suite=bool(suite))
    own = [_read(path, valid) for path in (overrides, suite and suite.file) if path]
    return Limits((*own, bundled), regime, metrics)


class _ValidKeys:
    def __init__(
        self, bundled: Table, suite: OwnSuite, metrics: Collection[Metric], knows_suite: bool
    ) -> None:
        self._knows_suite = knows_suite
        self._own = suite.sections
        self._sections = {*(key[0] for key in bundled), *suite.sections} - set(_FRACTIONS)
        self._computed = [name for name in suite.names if "*" in name]
        shared = {key[-1] for key in bundled if key[0] == SHARED}
        shared |= {floor_key(metric, offloads=True) for metric in metrics}
        shared |= {name for name in suite.names if "*" not in name}
        known = {(key[0], key[-1]) for key in bundled}
        known |= {("tolerance", metric.name) for metric in metrics}
        known |= {(each, name) for each in self._sections for name in shared}
        self._known = known | {(first, each, last) for first, last in known for each in _REGIMES}

    def has(self, key: Key) -> bool:
        if key in self._known or not (self._knows_suite or key[0] in ("baseline", "history")):
            return True
        *table, name = key
        is_own = key[0] in self._own and table in ([key[0]], *([key[0], r] for r in _REGIMES))
        beside = [each[-1] for each in self._known if each[:-1] == key[:-1]]
        is_mistyped = difflib.get_close_matches(name, beside, cutoff=_LIKE_A_TYPING_MISTAKE)
        return is_own and not is_mistyped and any(fnmatchcase(name, k) for k in self._computed)

    def complaint(self, key: Key) -> str:
        names = sorted(".".join(each) for each in self._known)
        (nearest,) = difflib.get_close_matches(".".join(key), names, n=1, cutoff=0)
        text = f"unknown key {'.'.join(key)}; the nearest is {nearest}"
        if key[0] in self._own:
            return f"{text}. A key of your own is one that a test reads, as limits.{key[-1]}"
        if self._own and key[0] not in (*self._sections, *_FRACTIONS):
            return f"{text}. A section of your own is named after a test file, less test_"
        return text


def _read(path: Path, valid: _ValidKeys | None) -> Table:
    try:
        document = list(_flatten(tomllib.loads(read_text(path, most_mib=1)), ()))
    except ValueError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply to be a limits file") from None
    limits = {}
    for key, value, provisional in document:
        if len(name := ".".join(key)) > _LONGEST_KEY:
            raise BadInput(f"{path}: the key {name[:60]}... is too long")
        if valid and not valid.has(key):
            raise BadInput(f"{path}: {valid.complaint(key)}")
        if type(value) not in (int, float) or not 0 <= value < _LARGEST:
            raise BadInput(
                f"{path}: {name} must be a number from 0, such as 0.9, not {value!r:.60}"
            )
        if key[0] in _FRACTIONS and value >= 1:
            raise BadInput(f"{path}: {name} must be a fraction, such as 0.05 for 5%, not {value}")
        limits[key] = value, provisional
    if not limits:
        raise BadInput(f"{path} sets no limit")
    return limits


def _flatten(table: dict[str, Any], above: Key) -> Iterator[tuple[Key, Any, bool]]:
    provisional = table.get(_PROVISIONAL)
    marked = provisional if isinstance(provisional, list) else []
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*above, name))
        elif value is not marked:
            yield (*above, name), value, name in marked
