"""UDP datagrams from clients that do not exist, as Ethernet frames."""

import struct
from ipaddress import IPv4Address, IPv6Address

CLIENTS = IPv4Address("100.64.0.0")
"""Client number N has this address plus N."""
SERVER = IPv4Address("198.51.100.1")
CLIENTS6 = IPv6Address("2001:db8:1::")
SERVER6 = IPv6Address("2001:db8:2::1")
SERVICE_PORT = 9000

_FIRST_CLIENT_MAC = 0x02AA << 32
_SERVER_MAC = bytes.fromhex("02bb00000001")
_ETHERTYPE_IPV4, _ETHERTYPE_IPV6 = 0x0800, 0x86DD
_UDP, _TTL = 17, 64
_IPV4_HEADER_BYTES, _UDP_HEADER_BYTES = 20, 8
_SMALLEST_PAYLOAD = 18  # which fills Ethernet's shortest frame
_USUAL_PORT = 1024
# Operations make tens of thousands of frames, and arithmetic on IPv4Address is slow.
_FIRST_CLIENT_NUMBER, _SERVER_NUMBER = int(CLIENTS), int(SERVER)


def frame(
    client: int = 1, port: int = _USUAL_PORT, mac: int = 1, size: int = _SMALLEST_PAYLOAD
) -> bytes:
    """Return a datagram of `size` bytes from that client, source port and number of MAC."""
    length = _IPV4_HEADER_BYTES + _UDP_HEADER_BYTES + size
    source = _FIRST_CLIENT_NUMBER + client
    # Modulo 0xFFFF, a 32-bit address adds as much to the checksum as its two halves do.
    total = 0x4500 + length + (_TTL << 8 | _UDP) + source + _SERVER_NUMBER
    checksum = 0xFFFF - (total % 0xFFFF or 0xFFFF)
    header = struct.pack(
        "!BxHIBBHII", 0x45, length, 0, _TTL, _UDP, checksum, source, _SERVER_NUMBER
    )
    return _ethernet_header(mac, _ETHERTYPE_IPV4) + header + _udp(port, size)


def frame6(client: int) -> bytes:
    """Return a small IPv6 datagram from that client."""
    datagram = _udp(_USUAL_PORT, _SMALLEST_PAYLOAD)
    header = struct.pack("!IHBB", 6 << 28, len(datagram), _UDP, _TTL)
    addresses = (CLIENTS6 + client).packed + SERVER6.packed
    return _ethernet_header(1, _ETHERTYPE_IPV6) + header + addresses + datagram


def _ethernet_header(mac: int, ethertype: int) -> bytes:
    return _SERVER_MAC + (_FIRST_CLIENT_MAC + mac).to_bytes(6) + ethertype.to_bytes(2)


def _udp(port: int, size: int) -> bytes:
    """Return a UDP header without a checksum, and a payload of zeros."""
    return struct.pack("!HHHH", port, SERVICE_PORT, _UDP_HEADER_BYTES + size, 0) + bytes(size)
