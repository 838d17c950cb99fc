"""Read the kernel's routes, neighbours and tracked connections, without their tools.

pyroute2 would take seconds to decode tables of this size. The numbers are those of
linux/rtnetlink.h and linux/netfilter/nfnetlink_conntrack.h.
"""

import errno
import os
import socket
import struct
from collections.abc import Iterator

from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.errors import FabricError

_HEADER = struct.Struct("IHHII")  # length, type, flags, sequence number and port
_ATTRIBUTE = struct.Struct("HH")  # length and type
_DUMP_REQUEST, _ACKNOWLEDGED_REQUEST = 0x301, 0x5
_ERROR, _DONE = 2, 3
_TYPE_BITS = 0x3FFF
_LARGEST_DATAGRAM = 1 << 16

_GET_ROUTES, _GET_NEIGHBOURS = 26, 30
_ROUTE = struct.Struct("B3xB7x")  # family and table
_NEIGHBOUR = struct.Struct("B3xi4x")  # family and interface
_DESTINATION = 1

_NETFILTER = 12
_NETFILTER_HEADER = struct.Struct("B3x")  # family
_GET_CONNECTIONS, _DELETE_CONNECTIONS = 1 << 8 | 1, 1 << 8 | 2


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


def tracked_connections(namespace: NetworkNamespace) -> list[bytes]:
    """Return the undecoded attributes of each tracked connection over IPv4."""
    request = _NETFILTER_HEADER.pack(socket.AF_INET)
    return list(_dump(namespace, _NETFILTER, _GET_CONNECTIONS, request))


def forget_connections(namespace: NetworkNamespace) -> None:
    request = _NETFILTER_HEADER.pack(socket.AF_INET)
    list(_dump(namespace, _NETFILTER, _DELETE_CONNECTIONS, request, _ACKNOWLEDGED_REQUEST))


def _destination(attributes: bytes) -> int:
    """Return a route's or neighbour's address as a number. A default route has none, so 0."""
    for kind, value in _attributes(attributes):
        if kind == _DESTINATION:
            return int.from_bytes(value)
    return 0


def _dump(
    namespace: NetworkNamespace, family: int, command: int, body: bytes, flags: int = _DUMP_REQUEST
) -> Iterator[bytes]:
    """Yield the body of each answer. A table that does not exist is an empty one."""
    with namespace.entered():
        connection = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, family)
    with connection:
        connection.send(_HEADER.pack(_HEADER.size + len(body), command, flags, 1, 0) + body)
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


def _aligned(length: int) -> int:
    return (length + 3) & ~3
