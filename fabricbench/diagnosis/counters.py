"""Where packets died: the drop reasons, counters and tables in which the sides differ."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from fabricbench.diagnosis import topics
from fabricbench.diagnosis.finding import Finding, one_line
from fabricbench.diagnosis.profiles import Profile
from fabricbench.model.evidence import Named
from fabricbench.report.wording import number, some

_TROUBLE = re.compile(
    r"drop|err|fail|lost|loss|retrans|timeouts|overflow|full|prune|zerowindow|noroute|discard"
    r"|outrsts|noports|upcall|xlate_actions|conntrack",
    re.IGNORECASE,
)
_CAUSE = re.compile(r"drop|err|overflow|full|upcall|xlate_actions|noroute", re.IGNORECASE)
_NOTABLE, _TROUBLING = 1.5, 2.5  # times the reference's
_STANDARD_ERRORS = 3
_NEARLY_FULL = 0.9
_MOST_NAMED = 3
_UNITS = {"operation": (1, "a turn"), "byte": (1e9, "per GB"), "second": (1, "per second")}


@dataclass(frozen=True)
class _Count:
    name: str
    place: str
    ours: int
    theirs: int


class CounterDifference:
    def __init__(self, traffic: str, pairs: Sequence[tuple[Profile, Profile]]) -> None:
        self._traffic = traffic
        self._sides = list(zip(*pairs, strict=True))
        items = [sum(each.observation.items for each in side) for side in self._sides]
        kinds = {each.observation.item for side in self._sides for each in side}
        # Traffic that is dead has no unit.
        self._item = kinds.pop() if len(kinds) == 1 and all(items) else ""
        size, self._unit = _UNITS.get(self._item, (1000, f"per 1,000 {self._item}s"))
        self._amounts = [each / size for each in items] if self._item else [1, 1]
        self._unit = self._unit if self._item else "in all"

    def findings(self) -> Iterator[Finding]:
        # The host's own stack drops a copy of each frame that a userspace switch reads.
        drops = [k for k in self._drops if not (k.name.startswith("OTHERHOST") and k.theirs)]
        drops = [k for k in drops if not k.name.startswith("QUEUE_PURGE")]  # a socket has closed
        for count in [k for k in drops if self._is_troubling(k) and self._has_risen(k, drops)][:2]:
            text = f"{self._traffic}, drops {self._unit}: {self._words(count)}"
            is_vague = count.name.startswith(("NOT_SPECIFIED", "no reason"))
            yield Finding(text, 3 if is_vague else 6, topics.of_counter(count.name))
        by_topic = defaultdict(list)
        for count in self._counters:
            if _TROUBLE.search(count.name) and self._is_troubling(count):
                by_topic[topics.of_counter(count.name)].append(count)
        for topic, counts in by_topic.items():
            named = some(list(map(self._words, counts)), _MOST_NAMED, "; ")
            # Retransmits and timeouts only follow from a loss.
            weight = 5 if any(_CAUSE.search(each.name) for each in counts) else 2.5
            yield Finding(f"{self._traffic}, counters {self._unit}: {named}", weight, topic)
        yield from self._fills()

    def in_full(self) -> list[str]:
        lines = []
        for what, counts in (("drops", self._drops), ("counter", self._counters)):
            lines += [
                f"{self._traffic}, {what} {self._unit}: {self._words(each)}"
                for each in counts
                if self._exceeds(each.ours, each.theirs, *self._amounts)
                or self._exceeds(each.theirs, each.ours, *reversed(self._amounts))
            ]
        return lines + [each.text for each in self._fills()]

    @cached_property
    def _drops(self) -> list[_Count]:
        ours, theirs = (
            sum((k.samples.drops for k in side), Counter[str]()) for side in self._sides
        )
        found = (_Count(name, "", ours[name], theirs[name]) for name in ours | theirs)
        return sorted(found, key=lambda each: each.theirs - each.ours)

    @cached_property
    def _counters(self) -> list[_Count]:
        ours, theirs = (
            sum((Counter(k.observation.counters) for k in side), Counter[Named]())
            for side in self._sides
        )
        found = (_Count(k.name, k.place, ours[k], theirs[k]) for k in ours | theirs)
        return sorted(found, key=lambda each: each.theirs - each.ours)

    def _fills(self) -> Iterator[Finding]:
        ours, theirs = (side[0].observation for side in self._sides)
        places = defaultdict(list)
        for key, (entries, capacity) in ours.fills.items():
            other = theirs.fills[key].entries if key in theirs.fills else 0
            is_full = bool(capacity and entries >= _NEARLY_FULL * capacity > other)
            if is_full or (entries and not other) or self._exceeds(entries, other, 1, 1):
                places[key.name].append((is_full, entries, other, capacity, key.place))
        for name, found in places.items():
            is_full, entries, other, capacity, place = max(found, key=lambda each: each[:2])
            held = f"{entries:,} of {capacity:,}" if capacity else f"{entries:,}"
            text = f"{name} holds {held} entries, was {other:,} (in {place})"
            if self._item == "connection":
                here, there = number(entries / ours.items), number(other / theirs.items)
                text += f"; {here} for each connection, was {there}"
            yield Finding(
                one_line(f"after {self._traffic}, {text}"),
                8 if is_full else 4,
                topics.of_counter(name),
            )

    def _has_risen(self, drop: _Count, drops: Sequence[_Count]) -> bool:
        """Its reason, in all places together: another kernel names the same place otherwise."""
        same = [each for each in drops if each.name.split()[0] == drop.name.split()[0]]
        return sum(each.ours for each in same) > _NOTABLE * sum(each.theirs for each in same)

    def _is_troubling(self, count: _Count) -> bool:
        """What the clock drives is also more for each item on the slower side, but not in all."""
        here, there = self._amounts
        per_item = self._exceeds(count.ours, count.theirs, here, there, _TROUBLING)
        return per_item and count.ours > _NOTABLE * count.theirs

    @staticmethod
    def _exceeds(
        count: int, other: int, amount: float, other_amount: float, times: float = _NOTABLE
    ) -> bool:
        scale = amount / other_amount
        expected = other * scale
        error = math.sqrt(expected * (1 + scale))
        return count > max(times * expected, expected + _STANDARD_ERRORS * error + 2)

    def _words(self, count: _Count) -> str:
        ours, theirs = (
            number(n / amount) if self._item else f"{n:,}"
            for n, amount in zip((count.ours, count.theirs), self._amounts, strict=True)
        )
        where = f" (in {count.place})" if count.place else ""
        return one_line(f"{count.name} {ours}, was {theirs}{where}")
