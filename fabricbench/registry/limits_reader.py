"""Read the limits files. A mistyped key is refused, since it would leave a default in force."""

import difflib
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from fabricbench.errors import BadInput
from fabricbench.model.limits import SHARED, Key, Limits, Table, floor_key, nearest
from fabricbench.model.target import Regime
from fabricbench.model.text import read_text
from fabricbench.model.workloads import Metric
from fabricbench.registry.catalog import KNOWN_METRICS, METRICS

_PROVISIONAL = "provisional"
_SECTIONS_OF_FRACTIONS = ("tolerance", "baseline", "history")
_REGIMES = get_args(Regime)
_LARGEST_VALUE = 1e100
_LONGEST_KEY = 300
_LIKENESS_OF_A_TYPING_MISTAKE = 0.87  # the share of two names' letters that agree


@dataclass(frozen=True)
class OwnSuite:
    """What a user's suite adds to the limits."""

    file: Path | None = None
    """The suite's own limits.toml."""
    sections: Collection[str] = ()
    """The sections that its tests read, in which it may have keys of its own."""


_BUNDLED_SUITE = OwnSuite()


def load_limits(
    defaults: Path,
    overrides: Path | None,
    regime: Regime,
    suite: OwnSuite | None = _BUNDLED_SUITE,
    metrics: Mapping[str, Metric] = METRICS,
) -> Limits:
    """Read the defaults, the suite's file and the file of --limits. Each overrides the one before.

    A `suite` of None is one whose tests are not known, so any key that it might read is accepted.
    """
    all_metrics = [*KNOWN_METRICS.values(), *metrics.values()]
    bundled = _declared_tolerances(all_metrics) | _read(defaults)
    own_sections = suite.sections if suite else ()
    known_keys = _known_keys(bundled, own_sections, all_metrics)
    own_keys: set[Key] = set()
    tables = [bundled]
    for path in (suite.file if suite else None, overrides):
        if path is None:
            continue
        table = _read(path)
        new_keys = [key for key in table if _without_regime(key) not in known_keys]
        for key in new_keys:
            if suite or key[0] in ("baseline", "history"):
                _require_own_key(path, key, known_keys | own_keys, own_sections)
        own_keys.update(map(_without_regime, new_keys))
        tables.insert(0, table)
    return Limits(tuple(tables), regime, metrics, own_keys)


def load_history_limits(defaults: Path, overrides: Path | None) -> Limits:
    """Read the limits for `fabricbench history`.

    The file may have a suite's own keys too, but no unknown one that seems meant for a history.
    """
    if overrides:
        known_keys = _known_keys(_read(defaults), (), METRICS.values())
        history_names = {name for section, name in known_keys if section == "history"}
        for key in _read(overrides):
            has_such_a_section = difflib.get_close_matches(key[0].lower(), ["history"])
            is_meant_for_history = key[-1] in history_names or has_such_a_section
            if is_meant_for_history and _without_regime(key) not in known_keys:
                _require_own_key(overrides, key, known_keys, ())
    return load_limits(defaults, overrides, "kernel", suite=None)


def _declared_tolerances(metrics: Iterable[Metric]) -> Table:
    """Return the keys of [tolerance] whose defaults are in the metrics' declarations."""
    table: Table = {}
    for metric in metrics:
        if metric.tolerance is not None:
            # The bundled operations come first, and they state the usual tolerance of their kind.
            table.setdefault(("tolerance", metric.kind or metric.name), (metric.tolerance, False))
        if metric.unconstrained_tolerance is not None:
            key = ("tolerance", f"{metric.name}_unconstrained")
            table[key] = metric.unconstrained_tolerance, False
    return table


def _without_regime(key: Key) -> Key:
    if len(key) > 2 and key[1] in _REGIMES:
        return key[0], *key[2:]
    return key


def _known_keys(bundled: Table, sections: Collection[str], metrics: Collection[Metric]) -> set[Key]:
    """Return the section and the name of each key that the engine or a bundled test may read."""
    known_keys = set(map(_without_regime, bundled))
    known_keys.update(("tolerance", metric.name) for metric in metrics)

    # Each experiment may override any floor, and whatever else the shared section has.
    shared_names = {key[-1] for key in bundled if key[0] == SHARED}
    shared_names.update(floor_key(metric, offloads=True) for metric in metrics)
    experiments = {key[0] for key in bundled}.union(sections).difference(_SECTIONS_OF_FRACTIONS)
    for experiment in experiments:
        known_keys.update((experiment, name) for name in shared_names)
    return known_keys


def _require_own_key(
    path: Path, key: Key, known_keys: set[Key], own_sections: Collection[str]
) -> None:
    """Refuse an unknown key, unless it is a suite's own.

    A suite's own key is in a section that its tests read, and does not look like a typing mistake.
    """
    section, *names = _without_regime(key)
    is_in_own_section = len(names) == 1 and own_sections and section in (*own_sections, SHARED)
    if is_in_own_section:
        name = names[0]
        neighbours = [known[-1] for known in known_keys if known[0] in (section, SHARED)]
        lookalikes = difflib.get_close_matches(
            name.lower(), neighbours, cutoff=_LIKENESS_OF_A_TYPING_MISTAKE
        )
        if name in neighbours or not lookalikes:
            return

    dotted = ".".join(key)
    message = f"{path}: unknown key {dotted}; the nearest is {nearest(dotted, _spelt(known_keys))}"
    if is_in_own_section:
        message += ". A key of your own must differ more than that"
    elif own_sections and all(known[0] != section for known in known_keys):
        message += ". A section of your own is named after a test file, less test_"
    raise BadInput(message)


def _spelt(keys: Iterable[Key]) -> Iterator[str]:
    """Yield each way in which those keys can be written: for all regimes, and for each."""
    for section, name in keys:
        yield f"{section}.{name}"
        for regime in _REGIMES:
            yield f"{section}.{regime}.{name}"


def _read(path: Path) -> Table:
    """Read one file, and refuse any value that cannot be a limit."""
    try:
        entries = list(_flatten(tomllib.loads(read_text(path, most_mib=1)), ()))
    except ValueError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply to be a limits file") from None
    table = {}
    for key, value, is_provisional in entries:
        name = ".".join(key)
        if len(name) > _LONGEST_KEY:
            raise BadInput(f"{path}: the key {name[:60]}... is too long")
        if type(value) not in (int, float) or not 0 <= value < _LARGEST_VALUE:
            raise BadInput(
                f"{path}: {name} must be a number from 0, such as 0.9, not {value!r:.60}"
            )
        if key[0] in _SECTIONS_OF_FRACTIONS and value >= 1:
            raise BadInput(f"{path}: {name} must be a fraction, such as 0.05 for 5%, not {value}")
        table[key] = value, is_provisional
    if not table:
        raise BadInput(f"{path} sets no limit")
    return table


def _flatten(toml_table: dict[str, Any], prefix: Key) -> Iterator[tuple[Key, Any, bool]]:
    """Yield the whole key of each value, the value, and whether its table calls it provisional."""
    provisional_names = toml_table.get(_PROVISIONAL)
    if not isinstance(provisional_names, list):
        provisional_names = []
    for name, value in toml_table.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*prefix, name))
        elif value is not provisional_names:
            yield (*prefix, name), value, name in provisional_names
