"""UDP datagrams from clients that do not exist, as Ethernet frames."""

import struct
from ipaddress import IPv4Address, IPv6Address

CLIENTS, SERVER = IPv4Address("100.64.0.0"), IPv4Address("198.51.100.1")
CLIENTS6, SERVER6 = IPv6Address("2001:db8:1::"), IPv6Address("2001:db8:2::1")
SERVICE_PORT = 9000
_CLIENT_MACS, _SERVER_MAC = 0x02AA << 32, bytes.fromhex("02bb00000001")
_UDP = 17
_CLIENTS, _SERVER = int(CLIENTS), int(SERVER)


def frame(client: int = 1, port: int = 1024, mac: int = 1, size: int = 18) -> bytes:
    """From that number of client, source port and MAC."""
    fields = (0x45, 28 + size, 0, 64, _UDP)
    words = (0x4500, 28 + size, 64 << 8 | _UDP, _CLIENTS + client, _SERVER)
    checksum = 0xFFFF - (sum(words) % 0xFFFF or 0xFFFF)
    header = struct.pack("!BxHIBBHII", *fields, checksum, _CLIENTS + client, _SERVER)
    return _ethernet(mac, 0x0800) + header + _udp(port, size)


def frame6(client: int) -> bytes:
    header = struct.pack("!IHBB", 6 << 28, 26, _UDP, 64)
    addresses = (CLIENTS6 + client).packed + SERVER6.packed
    return _ethernet(1, 0x86DD) + header + addresses + _udp(1024, 18)


def _ethernet(mac: int, kind: int) -> bytes:
    return _SERVER_MAC + (_CLIENT_MACS + mac).to_bytes(6) + kind.to_bytes(2)


def _udp(port: int, size: int) -> bytes:
    return struct.pack("!HHHH", port, SERVICE_PORT, 8 + size, 0) + bytes(size)
