"""Which address of each end the traffic uses."""

from collections.abc import Sequence
from ipaddress import ip_address

from fabricbench.agent.existing.relay import Relay
from fabricbench.errors import FabricError

Pair = tuple[str, str]


def choose(ends: Sequence[Relay], given: Sequence[Pair]) -> tuple[Pair, Pair | None]:
    """Those for all traffic, and those for IPv6 if there are any. A choice is never guessed."""
    for pair in given:
        _require_own(ends, pair)
    by_family = {ip_address(pair[0]).version: pair for pair in given}
    usual = by_family.get(4) or by_family.get(6) or _the_only(ends)
    beside = [
        [each for each in _own(end, other, 6) if end.interfaces[each] == end.interfaces[address]]
        for end, other, address in zip(ends, reversed(ends), usual, strict=True)
    ]
    return usual, by_family.get(6) or ((min(beside[0]), min(beside[1])) if all(beside) else None)


def _own(end: Relay, other: Relay, family: int) -> list[str]:
    """An address that both have, such as that of Docker's bridge, leads to neither."""
    alone = (each for each in end.interfaces if each not in other.interfaces)
    return [each for each in alone if ip_address(each).version == family]


def _the_only(ends: Sequence[Relay]) -> Pair:
    a, b = ends
    for family in (4, 6):
        if (near := _own(a, b, family)) and (far := _own(b, a, family)):
            if near[1:] or far[1:]:
                raise FabricError(
                    f"{_listed(a)}, and {_listed(b)}: choose the path with --addresses=A,B"
                )
            return near[0], far[0]
    raise FabricError(f"the ends need addresses of their own: {_listed(a)}, and {_listed(b)}")


def _require_own(ends: Sequence[Relay], pair: Pair) -> None:
    for end, other, address in zip(ends, reversed(ends), pair, strict=True):
        if address not in end.interfaces:
            raise FabricError(f"--addresses names {address}, but {_listed(end)}")
        if address in other.interfaces:
            raise FabricError(f"both ends have {address}, so traffic to it would not leave either")


def _listed(end: Relay) -> str:
    found = ", ".join(f"{address} ({name})" for address, name in end.interfaces.items())
    return f"{end.name} has {found or 'no address on a link that is up'}"
