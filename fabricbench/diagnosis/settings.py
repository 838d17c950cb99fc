"""What is set differently on the two sides, without what differs between builds of one side."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from fabricbench.diagnosis.finding import one_line
from fabricbench.model.evidence import Attributes, Configuration, Entry, Kind, Listing, Setting
from fabricbench.model.text import HIDDEN, SECRET_NAME, redacted
from fabricbench.report.wording import some

Some = TypeVar("Some")

_BRIEFLY, _IN_FULL = 2, 200  # entries or values
_LONGEST_ENTRY, _IN_A_TITLE = 140, 80
_MOST_PLACES = 4
_UNSET = "unset"
# One side lacks such a value only if its kernel or its OVS does not know it.
_KNOWN_TO_BOTH = ("sysctl", "offload", "other")


@dataclass(frozen=True)
class Difference:
    kind: Kind
    name: str
    places: tuple[str, ...]
    changes: tuple[str, ...] = ()
    """Each a value beside the reference's."""
    added: tuple[Entry, ...] = ()
    """The most telling first."""
    removed: tuple[Entry, ...] = ()

    @property
    def where(self) -> str:
        places = [each for each in self.places if each]
        return f"in {some(places, _MOST_PLACES)}" if places else ""

    @property
    def title(self) -> str:
        if not (entries := self.added or self.removed):
            return one_line(f"{self.changes[0].partition(':')[0]} {self.where}")
        example = f"{'such as' if self.added else 'without'} `{_cut(entries[0].text, _IN_A_TITLE)}`"
        return one_line(f"the {self.name} {self.where}".strip() + f", {example}")

    @property
    def briefly(self) -> str:
        return self._text(_BRIEFLY, _LONGEST_ENTRY)

    @property
    def in_full(self) -> str:
        return self._text(_IN_FULL, math.inf)

    def _text(self, most: int, longest: float) -> str:
        parts = [some(self.changes, most + 1, "; ")]
        for heading, entries in (
            ("added", self.added),
            ("removed", self.removed),
        ):
            if entries:
                first = [_words(each, longest) for each in entries[:most]]
                parts.append(f"{heading}: {some(first, most, '; ', len(entries))}")
        text = "; ".join(filter(None, parts))
        text = text if self.changes else f"{self.name} {text}"
        return one_line(redacted(f"{text} ({self.where})" if self.where else text))


def differences(ours: Sequence[Configuration], theirs: Sequence[Configuration]) -> list[Difference]:
    """Each side's come from several builds. The hits are those of the first."""
    sides = [
        [{(type(k), k.kind, k.place, k.name): k for k in each.settings} for each in side]
        for side in (ours, theirs)
    ]
    found: list[Difference] = []
    for key, first in sides[0][0].items():
        # What only one side has is in a listing, of links or of ports.
        if all(key in each for side in sides for each in side):
            here, there = ([each[key] for each in side] for side in sides)
            if isinstance(first, Attributes):
                found += _of_attributes(_only(Attributes, here), _only(Attributes, there))
            else:
                found += _of_listings(_only(Listing, here), _only(Listing, there))
    return _merged(found)


def _of_attributes(ours: list[Attributes], theirs: list[Attributes]) -> Iterator[Difference]:
    first, groups = ours[0], defaultdict(list)
    for key in {**first.values, **theirs[0].values}:
        here, there = ([each.values.get(key, _UNSET) for each in side] for side in (ours, theirs))
        is_chance = {*here} & {*there} or min(len({*here}), len({*there})) > 1
        if is_chance or (first.kind in _KNOWN_TO_BOTH and _UNSET in (*here, *there)):
            continue
        # One write changes a sysctl of every interface, or several values of one thing.
        is_apart = first.kind in ("sysctl", "other")
        shown = [HIDDEN if SECRET_NAME.search(key) else redacted(k[0]) for k in (here, there)]
        groups[key.rpartition(".")[2] * is_apart].append(f"{key}: {', was '.join(shown)}")
    for lead, *others in groups.values():
        changes = (f"{first.name} {lead}".strip(), *others)
        yield Difference(first.kind, first.name, (first.place,), changes)


def _of_listings(ours: list[Listing], theirs: list[Listing]) -> Iterator[Difference]:
    first, other = ours[0], theirs[0]
    added, removed = _only_in(ours, theirs), _only_in(theirs, ours)
    here, there = (
        {tuple(k.text for k in each.entries) for each in side} for side in (ours, theirs)
    )
    changes = []
    if len(first.entries) != len(other.entries) and first.kind != "program":
        changes.append(f"{first.name}: {len(first.entries)}, was {len(other.entries)}")
    if first.kind == "flow" and (actions := _actions(added) - _actions(other.entries)):
        changes.append(f"new flow actions: {some(sorted(actions), _BRIEFLY, '; ')}")
        changes[0] = changes[0] if changes[1:] else f"{first.name} with {changes[0]}"
    if added or removed:
        yield Difference(first.kind, first.name, (first.place,), tuple(changes), added, removed)
    elif first.is_ordered and len(here) == len(there) == 1 and here != there:
        ours_there, theirs_there = next(
            (a, b) for a, b in zip(*here, *there, strict=True) if a != b
        )
        change = f"the order of {first.name}: {ours_there}, where the old has {theirs_there}"
        yield Difference(first.kind, first.name, (first.place,), (change,))


def _only_in(side: list[Listing], other: list[Listing]) -> tuple[Entry, ...]:
    """What each build of one side has more often than any of the other."""
    counts = [[Counter(k.text for k in each.entries) for each in own] for own in (side, other)]
    surplus = Counter(
        {
            text: min(k[text] for k in counts[0]) - max(k[text] for k in counts[1])
            for text in counts[0][0]
        }
    )
    found = []
    for entry in _most_telling_first(side[0].entries):
        if surplus[entry.text] > 0:
            surplus[entry.text] -= 1
            found.append(entry)
    return tuple(found)


def _merged(found: list[Difference]) -> list[Difference]:
    """One difference in several places is one."""
    merged: dict[object, Difference] = {}
    for each in found:
        texts = (frozenset(k.text for k in entries) for entries in (each.added, each.removed))
        key = (each.kind, each.name, each.changes, *texts)
        if earlier := merged.get(key):
            added, removed = (
                _summed(earlier.added, each.added),
                _summed(earlier.removed, each.removed),
            )
            each = replace(each, places=earlier.places + each.places, added=added, removed=removed)
        merged[key] = each
    return list(merged.values())


def _summed(some_entries: Sequence[Entry], others: Sequence[Entry]) -> tuple[Entry, ...]:
    pairs = zip(
        *(sorted(k, key=lambda each: each.text) for k in (some_entries, others)), strict=False
    )
    return _most_telling_first(
        [
            Entry(
                a.text,
                b.hits if a.hits is None else a.hits + (b.hits or 0),
                a.drops + b.drops,
                a.note or b.note,
            )
            for a, b in pairs
        ]
    )


def _most_telling_first(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    return tuple(sorted(entries, key=lambda each: (-each.drops, -(each.hits or 0))))


def _actions(flows: Sequence[Entry]) -> set[str]:
    return {_cut(k, _IN_A_TITLE) for k in {each.text.partition("actions=")[2] for each in flows}}


def _words(entry: Entry, longest: float) -> str:
    text = _cut(entry.text, longest)
    counts = [] if entry.hits is None else [f"{entry.hits:,} packets"]
    counts += [f"{entry.drops:,} dropped"] if entry.drops else []
    said = ", ".join(filter(None, (*counts, entry.note)))
    return f"{text} [{said}]" if said else text


def _cut(text: str, longest: float) -> str:
    text = redacted(text)
    return text if len(text) <= longest else f"{text[: int(longest)]}…"


def _only(kind: type[Some], settings: Sequence[Setting]) -> list[Some]:
    return [each for each in settings if isinstance(each, kind)]
