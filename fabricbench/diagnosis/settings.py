"""Find what is set differently on the two sides.

Each side is read in several repeats. What differs between the repeats of one side, such as a
random address, is left out.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from fabricbench.model.causes import (
    Change,
    ChangedLength,
    ChangedOrder,
    ChangedSetting,
    ChangedValue,
    NewActions,
)
from fabricbench.model.evidence import Attributes, Configuration, Entry, Listing, Setting
from fabricbench.model.text import HIDDEN, SECRET_NAME, redacted

# A side lacks a value of these kinds only if its kernel or its OVS does not know it.
_ALWAYS_SET = ("sysctl", "offload", "other")
# Values of these kinds are unrelated to each other, though they are read as one thing.
_OF_UNRELATED_VALUES = ("sysctl", "other")


def differences(new: Sequence[Configuration], old: Sequence[Configuration]) -> list[ChangedSetting]:
    """Compare the repeats of two sides. The entries' hits are those of each side's first repeat."""
    new_repeats = [_by_identity(configuration) for configuration in new]
    old_repeats = [_by_identity(configuration) for configuration in old]
    changed: list[ChangedSetting] = []
    for identity, setting in new_repeats[0].items():
        # A thing that only one side has still shows, in the listing of links or of ports.
        if any(identity not in repeat for repeat in new_repeats + old_repeats):
            continue
        in_new = [repeat[identity] for repeat in new_repeats]
        in_old = [repeat[identity] for repeat in old_repeats]
        if isinstance(setting, Attributes):
            changed += _compare_attributes(
                cast(list[Attributes], in_new), cast(list[Attributes], in_old)
            )
        else:
            changed += _compare_listings(cast(list[Listing], in_new), cast(list[Listing], in_old))
    return _merge_places(changed)


def _by_identity(configuration: Configuration) -> dict[object, Setting]:
    """Return the settings under keys by which the same ones are found in another repeat."""
    return {
        (type(setting), setting.kind, setting.place, setting.name): setting
        for setting in configuration.settings
    }


def _compare_attributes(new: list[Attributes], old: list[Attributes]) -> Iterator[ChangedSetting]:
    """Yield the values of one thing that differ, grouped as one command would have set them."""
    thing = new[0]
    groups = defaultdict(list)
    for key in {**thing.values, **old[0].values}:
        new_values = [repeat.values.get(key) for repeat in new]
        old_values = [repeat.values.get(key) for repeat in old]
        if _differ_by_chance(set(new_values), set(old_values)):
            continue
        if thing.kind in _ALWAYS_SET and None in new_values + old_values:
            continue
        # One command changes several values of an interface, or one sysctl of every interface.
        group = key.rpartition(".")[2] if thing.kind in _OF_UNRELATED_VALUES else ""
        change = ChangedValue(key, _shown(key, new_values[0]), _shown(key, old_values[0]))
        groups[group].append(change)
    for changes in groups.values():
        yield ChangedSetting(thing.kind, thing.name, (thing.place,), tuple(changes))


def _differ_by_chance(new_values: set[str | None], old_values: set[str | None]) -> bool:
    """Tell whether the sides share a value, or both vary from one repeat to the next."""
    return bool(new_values & old_values) or (len(new_values) > 1 and len(old_values) > 1)


def _shown(key: str, value: str | None) -> str | None:
    """Return a value as it may be shown, which is without secrets."""
    if SECRET_NAME.search(key):
        return HIDDEN
    return None if value is None else redacted(value)


def _compare_listings(new: list[Listing], old: list[Listing]) -> Iterator[ChangedSetting]:
    """Yield the entries that one listing gained and lost, or else how its order changed."""
    listing, old_listing = new[0], old[0]
    places = (listing.place,)
    added, removed = _only_in(new, old), _only_in(old, new)
    if not added and not removed:
        order = _changed_order(new, old)
        if order:
            yield ChangedSetting(listing.kind, listing.name, places, (order,))
        return
    changes: list[Change] = []
    if len(listing.entries) != len(old_listing.entries) and listing.kind != "program":
        changes.append(ChangedLength(len(listing.entries), len(old_listing.entries)))
    if listing.kind == "flow":
        new_actions = _actions_of(added) - _actions_of(old_listing.entries)
        if new_actions:
            changes.append(NewActions(tuple(sorted(new_actions))))
    yield ChangedSetting(listing.kind, listing.name, places, tuple(changes), added, removed)


def _changed_order(new: list[Listing], old: list[Listing]) -> ChangedOrder | None:
    """Return where two orders part, if order matters and each side keeps to one."""
    new_orders = {_texts_of(repeat.entries) for repeat in new}
    old_orders = {_texts_of(repeat.entries) for repeat in old}
    if not new[0].is_ordered or len(new_orders) > 1 or len(old_orders) > 1:
        return None
    for new_text, old_text in zip(new_orders.pop(), old_orders.pop(), strict=True):
        if new_text != old_text:
            return ChangedOrder(new_text, old_text)
    return None


def _only_in(side: list[Listing], other_side: list[Listing]) -> tuple[Entry, ...]:
    """Return the entries that every repeat of one side has more often than any of the other."""
    counts = [Counter(_texts_of(repeat.entries)) for repeat in side]
    other_counts = [Counter(_texts_of(repeat.entries)) for repeat in other_side]
    surplus = {}
    for text in counts[0]:
        fewest_here = min(repeat[text] for repeat in counts)
        most_there = max(repeat[text] for repeat in other_counts)
        surplus[text] = fewest_here - most_there
    entries = []
    for entry in _most_telling_first(side[0].entries):
        if surplus[entry.text] > 0:
            surplus[entry.text] -= 1
            entries.append(entry)
    return tuple(entries)


def _merge_places(changed: list[ChangedSetting]) -> list[ChangedSetting]:
    """Make one difference of the same difference in several places."""
    merged: dict[object, ChangedSetting] = {}
    for setting in changed:
        added, removed = frozenset(_texts_of(setting.added)), frozenset(_texts_of(setting.removed))
        identity = (setting.kind, setting.name, setting.changes, added, removed)
        earlier = merged.get(identity)
        if earlier is None:
            merged[identity] = setting
            continue
        merged[identity] = replace(
            setting,
            places=earlier.places + setting.places,
            added=_add_up(earlier.added, setting.added),
            removed=_add_up(earlier.removed, setting.removed),
        )
    return list(merged.values())


def _add_up(entries: Sequence[Entry], same_elsewhere: Sequence[Entry]) -> tuple[Entry, ...]:
    """Return the entries with the hits and drops of the same entries in another place added."""
    entries = sorted(entries, key=lambda entry: entry.text)
    same_elsewhere = sorted(same_elsewhere, key=lambda entry: entry.text)
    sums = []
    for entry, other in zip(entries, same_elsewhere, strict=False):
        hits = other.hits if entry.hits is None else entry.hits + (other.hits or 0)
        drops = entry.drops + other.drops
        is_full = entry.is_full or other.is_full
        # A set that is full in either place is shown as full.
        note = other.note if other.is_full else entry.note or other.note
        sums.append(Entry(entry.text, hits, drops, note, is_full))
    return _most_telling_first(sums)


def _most_telling_first(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    """Sort entries by the packets that they dropped, and then by those that hit them."""
    return tuple(sorted(entries, key=lambda entry: (-entry.drops, -(entry.hits or 0))))


def _texts_of(entries: Iterable[Entry]) -> tuple[str, ...]:
    return tuple(entry.text for entry in entries)


def _actions_of(flows: Iterable[Entry]) -> set[str]:
    return {flow.text.partition("actions=")[2] for flow in flows}
