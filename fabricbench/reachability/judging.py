"""Compare what gets through on two sides, and give each difference a short name."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Literal

from fabricbench.model.plan import Plan
from fabricbench.model.reachability import (
    LISTED_SOURCES,
    NUMBERED,
    USUAL_SOURCE,
    Attempt,
    Name,
    Reached,
)
from fabricbench.topology import TrafficPath

Finding = Literal[
    "closed",
    "opened",
    "not_closed",
    "not_opened",
    "closed_as_declared",
    "opened_as_declared",
    "closed_beside_dport",
]
"""Each of these is a field of `Reached`."""

_MOST_PORTS_NAMED_SINGLY = 3


@dataclass(frozen=True)
class Comparison:
    """What was tried along some paths, and what of that got through on each side."""

    paths: Mapping[str, TrafficPath]
    tried: Sequence[Attempt]
    new: Set[Attempt]
    old: Set[Attempt]
    plan: Plan

    def reached(self, ports_not_tried: int) -> Reached:
        by_finding: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in self.tried:
            if finding := self.finding(attempt):
                by_finding[finding].append(attempt)
        names = {finding: self._names_for(attempts) for finding, attempts in by_finding.items()}
        return Reached(len(self.tried), len(self.new), len(self.old), ports_not_tried, **names)

    def finding(self, attempt: Attempt) -> Finding | None:
        is_open = attempt in self.new
        should_be_open = self.plan.expectations.should_be_open(attempt)
        if should_be_open not in (None, is_open):
            return "not_opened" if should_be_open else "not_closed"
        if is_open == (attempt in self.old):
            return None
        if is_open:
            is_declared = should_be_open or self._is_of_dport(attempt)
            return "opened_as_declared" if is_declared else "opened"
        if should_be_open is False:
            return "closed_as_declared"
        if self.plan.target.ports and not self._must_stay_open(attempt):
            return "closed_beside_dport"
        return "closed"

    def _is_of_dport(self, attempt: Attempt) -> bool:
        target = self.plan.target
        if attempt.protocol in ("tcp", "transfer"):
            return attempt.number in target.ports
        return attempt.protocol in ("udp", "fragments") and attempt.number in target.udp_ports

    def _must_stay_open(self, attempt: Attempt) -> bool:
        """A tunnel goes with its own UDP port, so it must stay open only if --dport names that."""
        if rides_on := self.paths[attempt.path].rides_on:
            path, port = rides_on
            outer = Attempt(path, "udp", port)
            if outer not in self.new and not self._is_of_dport(outer):
                return False
        return self._is_of_dport(attempt)

    def _names_for(self, attempts: Collection[Attempt]) -> tuple[str, ...]:
        """Return few names that cover these attempts, which are all open or all closed when new.

        A name covers nothing that is otherwise there, so it can be declared as it is printed.
        """
        are_open = next(iter(attempts)) in self.new
        contrary, wanted = defaultdict(list), defaultdict(list)
        for attempt in self.tried:
            if (attempt in self.new) != are_open:
                contrary[attempt.path].append(attempt)
        for attempt in attempts:
            wanted[attempt.path].append(attempt)

        @cache
        def suits(name: Name) -> bool:
            if any(map(name.matches, contrary[name.path])):
                return False
            covered = {
                (each.protocol, each.number) for each in filter(name.matches, wanted[name.path])
            }
            is_of_one_port = name.numbers or name.protocol not in (None, *NUMBERED)
            return bool(is_of_one_port) or len(covered) > _MOST_PORTS_NAMED_SINGLY

        names: list[Name] = []
        for attempt in attempts:
            if not any(name.matches(attempt) for name in names):
                names.append(next(filter(suits, _broadest_first(attempt))))
        broadest_first = sorted(_with_ranges(names), key=lambda name: name.narrowness)
        return tuple(map(str, broadest_first))


def _broadest_first(attempt: Attempt) -> Iterator[Name]:
    port = range(attempt.number, attempt.number + 1) if attempt.protocol in NUMBERED else None
    sources = (LISTED_SOURCES, attempt.source) if attempt.source else (USUAL_SOURCE,)
    for protocol, numbers in ((None, None), (attempt.protocol, None), (attempt.protocol, port)):
        for source, ip in product(("", *sources), (None, attempt.ip)):
            yield Name(attempt.path, protocol, numbers, ip, source)


def _with_ranges(names: Sequence[Name]) -> list[Name]:
    """Join names that differ only in ports which follow one another."""
    joined: list[Name] = []
    for name in names:
        last = joined[-1] if joined else Name()
        is_alike = last._replace(numbers=name.numbers) == name
        if is_alike and last.numbers and name.numbers and last.numbers.stop == name.numbers.start:
            joined[-1] = last._replace(numbers=range(last.numbers.start, name.numbers.stop))
        else:
            joined.append(name)
    return joined
