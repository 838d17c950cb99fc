"""A setting that differs between two sides, in words: as a title, briefly, or in full."""

from collections.abc import Sequence

from fabricbench.formatting import one_line, some
from fabricbench.model.causes import (
    Change,
    ChangedLength,
    ChangedOrder,
    ChangedSetting,
    ChangedValue,
    NewActions,
)
from fabricbench.model.evidence import Entry
from fabricbench.model.text import redacted

_ENTRIES_IF_BRIEF, _ENTRIES_IN_FULL = 2, 200
_CHARACTERS_IF_BRIEF, _CHARACTERS_IN_A_TITLE = 140, 80  # of one entry
_MOST_PLACES = 4
_MOST_ACTIONS = 2


def title(setting: ChangedSetting) -> str:
    """Return words that name the setting in a sentence, such as `eth0 mtu in left`."""
    where = _where(setting)
    if setting.added:
        example = f"such as `{_shortened(setting.added[0].text, _CHARACTERS_IN_A_TITLE)}`"
    elif setting.removed:
        example = f"without `{_shortened(setting.removed[0].text, _CHARACTERS_IN_A_TITLE)}`"
    else:
        return one_line(f"{_what_changed(setting.name, setting.changes[0])} {where}")
    listing = f"the {setting.name} {where}".strip()
    return one_line(f"{listing}, {example}")


def briefly(setting: ChangedSetting) -> str:
    """Return a line with the first few values and entries that differ."""
    return _line(setting, _ENTRIES_IF_BRIEF, _CHARACTERS_IF_BRIEF)


def in_full(setting: ChangedSetting) -> str:
    """Return a line with up to 200 of the values and entries that differ, none of them cut."""
    return _line(setting, _ENTRIES_IN_FULL, None)


def _line(setting: ChangedSetting, most_entries: int, most_characters: int | None) -> str:
    parts = []
    if setting.changes:
        parts.append(some(_changes(setting), most_entries + 1, "; "))
    for heading, entries in (("added", setting.added), ("removed", setting.removed)):
        if entries:
            shown = [_entry(entry, most_characters) for entry in entries[:most_entries]]
            parts.append(f"{heading}: {some(shown, most_entries, '; ', len(entries))}")
    line = "; ".join(parts)
    if not setting.changes:  # the first of which would have named the setting
        line = f"{setting.name} {line}"
    where = _where(setting)
    if where:
        line += f" ({where})"
    return one_line(redacted(line))


def _changes(setting: ChangedSetting) -> list[str]:
    """Return a phrase for each change. Only the first one names the thing that was changed."""
    lacking = "absent" if setting.kind == "kernel" else "unset"
    first, *others = setting.changes
    phrases = [f"{_what_changed(setting.name, first)}: {_how_it_changed(first, lacking)}"]
    for change in others:
        phrases.append(f"{_what_changed('', change)}: {_how_it_changed(change, lacking)}")
    return phrases


def _what_changed(name: str, change: Change) -> str:
    """Return the words before a change's colon. `name` is the thing's, and may be empty."""
    match change:
        case ChangedValue():
            return f"{name} {change.key}".strip()
        case ChangedLength():
            return name
        case NewActions():
            return f"{name} with new flow actions" if name else "new flow actions"
        case ChangedOrder():
            return f"the order of {name}"


def _how_it_changed(change: Change, lacking: str) -> str:
    """Return the words after a change's colon. `lacking` stands for a value that a side lacks."""
    match change:
        case ChangedValue():
            new = lacking if change.new is None else change.new
            old = lacking if change.old is None else change.old
            return f"{new}, was {old}"
        case ChangedLength():
            return f"{change.new}, was {change.old}"
        case NewActions():
            return _actions(change.actions)
        case ChangedOrder():
            return f"{change.new}, where the old has {change.old}"


def _actions(actions: Sequence[str]) -> str:
    shortened = {_shortened(action, _CHARACTERS_IN_A_TITLE) for action in actions}
    return some(sorted(shortened), _MOST_ACTIONS, "; ")


def _where(setting: ChangedSetting) -> str:
    """Return words such as `in left, right`, or nothing for a setting of the whole sandbox."""
    places = [place for place in setting.places if place]
    return f"in {some(places, _MOST_PLACES)}" if places else ""


def _entry(entry: Entry, most_characters: int | None) -> str:
    """Return an entry with what traffic did to it, such as `udp drop [7 packets, 7 dropped]`."""
    remarks = []
    if entry.hits is not None:
        remarks.append(f"{entry.hits:,} packets")
    if entry.drops:
        remarks.append(f"{entry.drops:,} dropped")
    if entry.note:
        remarks.append(entry.note)
    text = _shortened(entry.text, most_characters)
    return f"{text} [{', '.join(remarks)}]" if remarks else text


def _shortened(text: str, most_characters: int | None) -> str:
    """Return the text without secrets, which are hidden first since a cut one is not found."""
    text = redacted(text)
    if most_characters is None or len(text) <= most_characters:
        return text
    return f"{text[:most_characters]}…"
