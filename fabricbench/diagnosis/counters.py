"""Find where packets died: the drop reasons, counters and tables in which the sides differ."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from fabricbench.diagnosis import topics
from fabricbench.diagnosis.finding import Finding
from fabricbench.diagnosis.profiles import Pair
from fabricbench.model.causes import (
    ChangedCounters,
    ChangedDrops,
    CounterObservation,
    CounterRise,
    DropSite,
    FullerTable,
    Sent,
)
from fabricbench.model.evidence import CounterName

Key = TypeVar("Key", DropSite, CounterName)

# The kernel's and OVS's counters that tell of trouble, and those of them that tell of its cause.
# Retransmits and timeouts, for example, only follow from a loss.
_TROUBLE = re.compile(
    r"drop|err|fail|lost|loss|retrans|timeouts|overflow|full|prune|zerowindow|noroute|discard"
    r"|outrsts|noports|upcall|xlate_actions|conntrack",
    re.IGNORECASE,
)
_CAUSE = re.compile(r"drop|err|overflow|full|upcall|xlate_actions|noroute", re.IGNORECASE)

_NOTABLE, _TROUBLING = 1.5, 2.5  # times the other side's count
_STANDARD_ERRORS = 3
_NEARLY_FULL = 0.9
_MOST_DROP_SITES = 2

_WEIGHT_OF_A_DROP, _WEIGHT_OF_A_VAGUE_DROP = 6, 3
_WEIGHT_OF_A_CAUSE, _WEIGHT_OF_A_SYMPTOM = 5, 2.5
_WEIGHT_OF_A_FULL_TABLE, _WEIGHT_OF_A_FULLER_TABLE = 8, 4


@dataclass(frozen=True)
class _Count(Generic[Key]):
    """A drop site's or a counter's total on each side, over all repeats."""

    key: Key
    new: int
    old: int


class CounterDifference:
    """The comparison of both sides' drops, counters and tables under one kind of traffic."""

    def __init__(self, sent: Sent, pairs: Sequence[Pair]) -> None:
        self._sent = sent
        self._pairs = pairs
        self._drops = _totals(
            [pair.new.samples.drops for pair in pairs],
            [pair.old.samples.drops for pair in pairs],
        )
        self._counters = _totals(
            [Counter(pair.new.observation.counters) for pair in pairs],
            [Counter(pair.old.observation.counters) for pair in pairs],
        )
        self._new_items = sum(pair.new.observation.items for pair in pairs)
        self._old_items = sum(pair.old.observation.items for pair in pairs)
        item_names = {profile.observation.item for pair in pairs for profile in pair}
        self._item = item_names.pop() if len(item_names) == 1 else ""
        if not (self._item and self._new_items and self._old_items):
            # Dead traffic has no items to count by, so the totals are compared.
            self._item = ""
            self._new_items = self._old_items = 1

    def findings(self) -> Iterator[Finding]:
        """Yield the drops, counters and tables that tell of trouble on the new side."""
        yield from self._drop_findings()
        yield from self._counter_findings()
        for table in self._fuller_tables():
            weight = _WEIGHT_OF_A_FULL_TABLE if _has_filled_up(table) else _WEIGHT_OF_A_FULLER_TABLE
            yield Finding(table, weight, topics.of_table(table.table))

    def in_full(self) -> list[CounterObservation]:
        """Return every drop and counter that is notably higher on a side, and the fuller tables."""
        observed: list[CounterObservation] = []
        for drop in self._drops:
            if self._differs(drop):
                observed.append(self._changed_drops(drop))
        for counter in self._counters:
            if self._differs(counter):
                observed.append(self._changed_counters([counter]))
        return [*observed, *self._fuller_tables()]

    def _drop_findings(self) -> Iterator[Finding]:
        drops = [drop for drop in self._drops if not _is_harmless(drop)]
        risen = [drop for drop in drops if self._is_troubling(drop) and _has_risen(drop, drops)]
        for drop in risen[:_MOST_DROP_SITES]:
            is_vague = drop.key.reason in ("NOT_SPECIFIED", None)
            weight = _WEIGHT_OF_A_VAGUE_DROP if is_vague else _WEIGHT_OF_A_DROP
            yield Finding(self._changed_drops(drop), weight, topics.of_drop(drop.key))

    def _counter_findings(self) -> Iterator[Finding]:
        """Yield one finding for each topic whose counters tell of trouble."""
        by_topic = defaultdict(list)
        for counter in self._counters:
            if _tells_of(_TROUBLE, counter.key) and self._is_troubling(counter):
                by_topic[topics.of_counter(counter.key)].append(counter)
        for topic, counters in by_topic.items():
            has_cause = any(_tells_of(_CAUSE, counter.key) for counter in counters)
            weight = _WEIGHT_OF_A_CAUSE if has_cause else _WEIGHT_OF_A_SYMPTOM
            yield Finding(self._changed_counters(counters), weight, topic)

    def _fuller_tables(self) -> Iterator[FullerTable]:
        """Yield each table that holds notably more on the new side, where it is fullest."""
        new, old = self._pairs[0].new.observation, self._pairs[0].old.observation
        connections = None
        if self._item == "connection" and new.items and old.items:
            connections = (new.items, old.items)
        by_name = defaultdict(list)
        for table, (entries, capacity) in new.fills.items():
            old_entries = old.fills[table].entries if table in old.fills else 0
            fuller = FullerTable(self._sent, table, entries, old_entries, capacity, connections)
            was_unused = entries and not old_entries
            if _has_filled_up(fuller) or was_unused or _exceeds(entries, old_entries):
                by_name[table.name].append(fuller)
        for in_each_place in by_name.values():
            yield max(in_each_place, key=lambda table: (_has_filled_up(table), table.entries))

    def _differs(self, count: _Count[Key]) -> bool:
        """Tell whether a count is notably higher, for each item, on either side."""
        scale = self._new_items / self._old_items
        return _exceeds(count.new, count.old, scale) or _exceeds(count.old, count.new, 1 / scale)

    def _is_troubling(self, count: _Count[Key]) -> bool:
        """Tell whether a count is far higher on the new side, both for each item and in all.

        A counter that the clock drives is also higher for each item on a slower side, but it is
        not higher in all.
        """
        scale = self._new_items / self._old_items
        is_higher_per_item = _exceeds(count.new, count.old, scale, times=_TROUBLING)
        return is_higher_per_item and count.new > _NOTABLE * count.old

    def _changed_drops(self, drop: _Count[DropSite]) -> ChangedDrops:
        new, old = drop.new / self._new_items, drop.old / self._old_items
        return ChangedDrops(self._sent, self._item, drop.key, new, old)

    def _changed_counters(self, counters: Sequence[_Count[CounterName]]) -> ChangedCounters:
        rises = tuple(
            CounterRise(counter.key, counter.new / self._new_items, counter.old / self._old_items)
            for counter in counters
        )
        return ChangedCounters(self._sent, self._item, rises)


def _totals(new_repeats: list[Counter[Key]], old_repeats: list[Counter[Key]]) -> list[_Count[Key]]:
    """Add up each side's repeats. The counts that rose most on the new side come first."""
    new = sum(new_repeats, Counter[Key]())
    old = sum(old_repeats, Counter[Key]())
    counts = [_Count(key, new[key], old[key]) for key in new | old]
    return sorted(counts, key=lambda count: count.old - count.new)


def _exceeds(count: int, other_count: int, scale: float = 1, times: float = _NOTABLE) -> bool:
    """Tell whether a count is so many `times` the other, and higher than chance would make it.

    `scale` is how much more traffic the first count's side carried. Counts are Poisson variables.
    """
    expected = other_count * scale
    standard_error = math.sqrt(expected * (1 + scale))
    return count > max(times * expected, expected + _STANDARD_ERRORS * standard_error + 2)


def _tells_of(pattern: re.Pattern[str], counter: CounterName) -> bool:
    """Tell whether a counter's name fits a pattern. An interface's errors and drops fit any."""
    return counter.source == "interface" or bool(pattern.search(counter.name))


def _is_harmless(drop: _Count[DropSite]) -> bool:
    """Tell whether a healthy fabric drops such packets too."""
    if drop.key.reason == "QUEUE_PURGE":  # a socket has closed
        return True
    # The host's own stack drops a copy of each frame that a userspace switch reads.
    return drop.key.reason == "OTHERHOST" and drop.old > 0


def _has_risen(drop: _Count[DropSite], all_drops: Sequence[_Count[DropSite]]) -> bool:
    """Tell whether a drop's reason rose in all functions together, which kernels name apart."""
    alike = [other for other in all_drops if other.key.reason == drop.key.reason]
    return sum(other.new for other in alike) > _NOTABLE * sum(other.old for other in alike)


def _has_filled_up(table: FullerTable) -> bool:
    """Tell whether a table is nearly full on the new side only."""
    if not table.capacity:
        return False
    return table.entries >= _NEARLY_FULL * table.capacity > table.old_entries
