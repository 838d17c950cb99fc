"""Read the kernel's routes, neighbours, rules and sets, without ip, nft or ipset.

pyroute2 would take seconds to decode tables of this size. The numbers are those of
linux/rtnetlink.h, linux/netfilter/nf_tables.h and linux/netfilter/ipset/ip_set.h.
"""

import errno
import os
import socket
import struct
from collections.abc import Iterator
from ipaddress import IPv4Address

from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.errors import FabricError

_HEADER = struct.Struct("IHHII")  # length, type, flags, sequence number and port
_ATTRIBUTE = struct.Struct("HH")  # length and type
_DUMP_REQUEST = 0x301
_ERROR, _DONE = 2, 3
_TYPE_BITS, _BIG_ENDIAN = 0x3FFF, 0x4000
_LARGEST_DATAGRAM = 1 << 16

_GET_ROUTES, _GET_NEIGHBOURS = 26, 30
_ROUTE = struct.Struct("B3xB7x")  # family and table
_NEIGHBOUR = struct.Struct("B3xi4x")  # family and interface
_DESTINATION = 1

_NETFILTER, _INET = 12, 1
_NETFILTER_HEADER = struct.Struct("B3x")  # family
_GET_RULES, _GET_ELEMENTS, _LIST_IPSETS = 10 << 8 | 7, 10 << 8 | 13, 6 << 8 | 7
_TABLE, _CHAIN, _HANDLE = 1, 2, 3
_SET, _ELEMENTS, _KEY, _VALUE, _FLAGS, _ENDS_A_RANGE = 2, 3, 1, 1, 3, 1
_IPSET_PROTOCOL, _IPSET_NAME, _IPSET_FLAGS, _IPSET_DATA, _IPSET_SIZE = 1, 2, 6, 7, 24
_OLDEST_IPSET_PROTOCOL, _HEADERS_ONLY = 6, 4


def routes(namespace: NetworkNamespace, table: int) -> set[int]:
    """Return the IPv4 destinations in a routing table, as numbers."""
    request = _ROUTE.pack(socket.AF_INET, 0)
    return {
        _destination(route[_ROUTE.size :])
        for route in _dump(namespace, socket.NETLINK_ROUTE, _GET_ROUTES, request)
        if _ROUTE.unpack_from(route)[1] == table
    }


def neighbours(namespace: NetworkNamespace, interface: str) -> set[int]:
    """Return the IPv4 neighbours on an interface, as numbers."""
    request, index = _NEIGHBOUR.pack(socket.AF_INET, 0), namespace.index(interface)
    return {
        _destination(neighbour[_NEIGHBOUR.size :])
        for neighbour in _dump(namespace, socket.NETLINK_ROUTE, _GET_NEIGHBOURS, request)
        if _NEIGHBOUR.unpack_from(neighbour)[1] == index
    }


def nft_rules(namespace: NetworkNamespace, table: str, chain: str = "") -> set[int]:
    """Return the handles of the rules in an inet table, or in one chain. No handle is reused."""
    request = _string_attribute(_TABLE, table)
    if chain:
        request += _string_attribute(_CHAIN, chain)
    rules = _dump_netfilter(namespace, _GET_RULES, request)
    return {int.from_bytes(rule[_HANDLE]) for rule in rules}


def nft_ranges(namespace: NetworkNamespace, table: str, name: str) -> set[IPv4Address]:
    """Return the first address of each range in a set of an inet table."""
    request = _string_attribute(_TABLE, table) + _string_attribute(_SET, name)
    starts = set()
    for part in _dump_netfilter(namespace, _GET_ELEMENTS, request):
        for _, packed in _attributes(part.get(_ELEMENTS, b"")):
            element = dict(_attributes(packed))
            if not int.from_bytes(element.get(_FLAGS, b"")) & _ENDS_A_RANGE:
                key = dict(_attributes(element[_KEY]))
                starts.add(IPv4Address(key[_VALUE]))
    return starts


def ipset_sizes(namespace: NetworkNamespace) -> dict[str, int]:
    """Return the number of entries in each ipset."""
    request = _attribute(_IPSET_PROTOCOL, bytes([_OLDEST_IPSET_PROTOCOL]))
    request += _attribute(_IPSET_FLAGS | _BIG_ENDIAN, _HEADERS_ONLY.to_bytes(4))
    sizes = {}
    for ipset in _dump_netfilter(namespace, _LIST_IPSETS, request):
        name = ipset[_IPSET_NAME].rstrip(b"\0").decode(errors="replace")
        details = dict(_attributes(ipset.get(_IPSET_DATA, b"")))
        sizes[name] = int.from_bytes(details.get(_IPSET_SIZE, b""))
    return sizes


def _destination(attributes: bytes) -> int:
    """Return a route's or neighbour's address as a number. A default route has none, so 0."""
    for kind, value in _attributes(attributes):
        if kind == _DESTINATION:
            return int.from_bytes(value)
    return 0


def _dump_netfilter(
    namespace: NetworkNamespace, command: int, attributes: bytes
) -> Iterator[dict[int, bytes]]:
    """Yield the attributes of each answer to a netfilter request, by their types."""
    request = _NETFILTER_HEADER.pack(_INET) + attributes
    for message in _dump(namespace, _NETFILTER, command, request):
        yield dict(_attributes(message[_NETFILTER_HEADER.size :]))


def _dump(namespace: NetworkNamespace, family: int, command: int, body: bytes) -> Iterator[bytes]:
    """Yield the body of each answer. A table or set that does not exist is an empty one."""
    with namespace.entered():
        connection = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, family)
    with connection:
        connection.send(_HEADER.pack(_HEADER.size + len(body), command, _DUMP_REQUEST, 1, 0) + body)
        while True:
            datagram = connection.recv(_LARGEST_DATAGRAM)
            offset = 0
            while offset < len(datagram):
                length, kind, *_ = _HEADER.unpack_from(datagram, offset)
                message = datagram[offset + _HEADER.size : offset + length]
                if kind in (_ERROR, _DONE):
                    code = -struct.unpack_from("i", message)[0]
                    if code not in (0, errno.ENOENT):
                        raise FabricError(f"the kernel refused a listing: {os.strerror(code)}")
                    return
                yield message
                offset += _aligned(length)


def _attributes(packed: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the value of each netlink attribute in those bytes."""
    offset = 0
    while offset < len(packed):
        length, kind = _ATTRIBUTE.unpack_from(packed, offset)
        yield kind & _TYPE_BITS, packed[offset + _ATTRIBUTE.size : offset + length]
        offset += _aligned(length)


def _attribute(kind: int, value: bytes) -> bytes:
    """Pack one netlink attribute."""
    length = _ATTRIBUTE.size + len(value)
    return (_ATTRIBUTE.pack(length, kind) + value).ljust(_aligned(length), b"\0")


def _string_attribute(kind: int, text: str) -> bytes:
    return _attribute(kind, text.encode() + b"\0")


def _aligned(length: int) -> int:
    return (length + 3) & ~3
