"""Which address of each end the traffic uses."""

from collections.abc import Sequence
from ipaddress import ip_address

from fabricbench.agent.existing.relay import Relay
from fabricbench.errors import FabricError

Pair = tuple[str, str]
"""An address of the first end, and one of the second."""


def choose(ends: Sequence[Relay], requested: Sequence[Pair]) -> tuple[Pair, Pair | None]:
    """Return the addresses for all usual traffic, and those for IPv6 if the ends have any.

    `requested` holds the pairs of --addresses. Without any, each end must have only one address
    that could be meant: the path is never guessed.
    """
    for pair in requested:
        _require_usable(ends, pair)
    by_version = {ip_address(pair[0]).version: pair for pair in requested}
    usual = by_version.get(4) or by_version.get(6) or _only_possible_pair(ends)
    return usual, by_version.get(6) or _ipv6_pair_beside(ends, usual)


def _ipv6_pair_beside(ends: Sequence[Relay], usual: Pair) -> Pair | None:
    """Return an IPv6 address of each end, on the same interfaces as the usual addresses."""
    chosen = []
    for end, other, usual_address in zip(ends, reversed(ends), usual, strict=True):
        interface = end.interfaces[usual_address]
        candidates = [
            address
            for address in _unshared_addresses(end, other, 6)
            if end.interfaces[address] == interface
        ]
        if not candidates:
            return None
        chosen.append(min(candidates))
    return chosen[0], chosen[1]


def _unshared_addresses(end: Relay, other: Relay, version: int) -> list[str]:
    """Return an end's addresses of one IP version that the other end does not have too.

    An address that both have, such as that of Docker's bridge, leads to neither.
    """
    return [
        address
        for address in end.interfaces
        if address not in other.interfaces and ip_address(address).version == version
    ]


def _only_possible_pair(ends: Sequence[Relay]) -> Pair:
    """Return each end's one IPv4 address, or else its one IPv6 address. Raise on a choice."""
    first, second = ends
    listing = f"{_list_addresses(first)}, and {_list_addresses(second)}"
    for version in (4, 6):
        at_first = _unshared_addresses(first, second, version)
        at_second = _unshared_addresses(second, first, version)
        if not (at_first and at_second):
            continue
        if len(at_first) > 1 or len(at_second) > 1:
            raise FabricError(f"{listing}: choose the path with --addresses=A,B")
        return at_first[0], at_second[0]
    raise FabricError(f"the ends need addresses of their own: {listing}")


def _require_usable(ends: Sequence[Relay], pair: Pair) -> None:
    """Raise unless each address of the pair belongs to its own end, and to that end alone."""
    for end, other, address in zip(ends, reversed(ends), pair, strict=True):
        if address not in end.interfaces:
            raise FabricError(f"--addresses names {address}, but {_list_addresses(end)}")
        if address in other.interfaces:
            raise FabricError(f"both ends have {address}, so traffic to it would not leave either")


def _list_addresses(end: Relay) -> str:
    """Word which addresses an end has, and on which interfaces."""
    addresses = ", ".join(f"{address} ({name})" for address, name in end.interfaces.items())
    return f"{end.name} has {addresses or 'no address on a link that is up'}"
