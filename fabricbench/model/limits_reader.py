"""Read the limits files. A mistyped key is refused: it would leave a default in force."""

import difflib
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from fabricbench.errors import BadInput
from fabricbench.model.bundled_workloads import METRICS
from fabricbench.model.limits import SHARED, Key, Limits, Table, floor_key, nearest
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


_NONE = OwnSuite()


def load_limits(
    defaults: Path,
    overrides: Path | None,
    regime: Regime,
    suite: OwnSuite | None = _NONE,
    metrics: Mapping[str, Metric] = METRICS,
) -> Limits:
    """With a `suite` of None, which is not collected, any key that it might read is accepted."""
    bundled = _read(defaults)
    known = _known_keys(bundled, suite.sections if suite else (), metrics.values())
    tables: list[Table] = []
    own: set[Key] = set()
    for path in filter(None, (suite.file if suite else None, overrides)):
        tables.insert(0, _read(path))
        new = [key for key in tables[0] if _in_any_regime(key) not in known]
        for key in new:
            if suite or key[0] in ("baseline", "history"):
                _require_own(path, key, known | own, suite.sections if suite else ())
        own.update(map(_in_any_regime, new))
    return Limits((*tables, bundled), regime, metrics, own)


def load_history_limits(defaults: Path, overrides: Path | None) -> Limits:
    """A file may have a suite's own sections too, but none that seems meant for a history."""
    known = _known_keys(_read(defaults), (), METRICS.values())
    names = {name for section, name in known if section == "history"}
    for key in _read(overrides) if overrides else ():
        is_meant = key[-1] in names or difflib.get_close_matches(key[0].lower(), ["history"])
        if overrides and is_meant and _in_any_regime(key) not in known:
            _require_own(overrides, key, known, ())
    return load_limits(defaults, overrides, "kernel", suite=None)


def _in_any_regime(key: Key) -> Key:
    return (key[0], *key[2:]) if key[2:] and key[1] in _REGIMES else key


def _known_keys(bundled: Table, sections: Collection[str], metrics: Collection[Metric]) -> set[Key]:
    shared = {key[-1] for key in bundled if key[0] == SHARED}
    shared |= {floor_key(metric, offloads=True) for metric in metrics}
    experiments = {*(key[0] for key in bundled), *sections} - set(_FRACTIONS)
    return {
        *map(_in_any_regime, bundled),
        *(("tolerance", metric.name) for metric in metrics),
        *((each, name) for each in experiments for name in shared),
    }


def _require_own(path: Path, key: Key, known: set[Key], sections: Collection[str]) -> None:
    """A new key is a suite's own if it is in a section that its tests read, and like no other."""
    section, *rest = _in_any_regime(key)
    is_in_place = len(rest) == 1 and sections and section in (*sections, SHARED)
    if is_in_place:
        beside = [each[-1] for each in known if each[0] in (section, SHARED)]
        alike = difflib.get_close_matches(rest[0].lower(), beside, cutoff=_LIKE_A_TYPING_MISTAKE)
        if rest[0] in beside or not alike:
            return
    names = [".".join(k) for a, b in known for k in ((a, b), *((a, r, b) for r in _REGIMES))]
    text = f"{path}: unknown key {'.'.join(key)}; the nearest is {nearest('.'.join(key), names)}"
    if is_in_place:
        text += ". A key of your own must differ more than that"
    elif sections and all(each[0] != section for each in known):
        text += ". A section of your own is named after a test file, less test_"
    raise BadInput(text)


def _read(path: Path) -> Table:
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
