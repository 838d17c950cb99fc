"""A sound frame of each protocol that the switch itself speaks, in hexadecimal."""

import struct

from fabricbench.walks.switch.frames import UDP, Way, udp

_PEER = bytes.fromhex("020000000009")
_END_OF_LLDP = bytes(2)


def _frame(destination: str, ethernet_type: int, payload: bytes) -> str:
    return (bytes.fromhex(destination) + _PEER + ethernet_type.to_bytes(2) + payload).hex()


def _lldp() -> str:
    """Return the TLVs of IEEE 802.1AB and auto-attach in a frame. Each optional one comes twice."""
    avaya, digest = bytes.fromhex("00040d"), bytes(32)
    required = ((1, b"\4" + _PEER), (2, b"\5port"), (3, b"\0\x78"))
    optional = (
        (4, b"a port"),
        (5, b"a system"),
        (6, b"a description"),
        (7, b"\0\4\0\4"),
        (8, bytes([5, 1, 10, 9, 0, 1, 2, 0, 0, 0, 1, 0])),
        (127, avaya + b"\x0b" + digest + bytes([0x0C, 0, 0, 0]) + _PEER + bytes(4)),
        (127, avaya + b"\x0c" + digest + bytes([0x20, 7, 0, 0, 100])),
    )
    values = required + 2 * optional
    tlvs = b"".join((kind << 9 | len(value)).to_bytes(2) + value for kind, value in values)
    return _frame("0180c200000e", 0x88CC, tlvs + _END_OF_LLDP)


def _lacp() -> str:
    end = struct.pack("!H6sHHHB3x", 1, _PEER, 1, 1, 1, 0x3D)
    tlvs = b"\1\x14" + end + b"\2\x14" + end + b"\3\x10" + bytes(14)
    return _frame("0180c2000002", 0x8809, b"\1\1" + tlvs + bytes(52))


def _bpdu(version: int) -> str:
    """Return the message of a better root, in STP or, as version 2, in RSTP."""
    bridge, times = bytes(2) + _PEER, (0, 20 << 8, 2 << 8, 15 << 8)
    header = struct.pack("!3sHBBB", b"\x42\x42\3", 0, version, version, 0x0F)
    message = header + struct.pack("!8sI8sH4Hx", bridge, 4, bridge, 0x8001, *times)
    return _frame("0180c2000000", len(message), message)


def _cfm() -> str:
    names = b"\4\3ovs\2\3ovs".ljust(48, b"\0")
    message = struct.pack("!BBBBIH48s17x", 0, 1, 4, 70, 1, 2, names)
    return _frame("0180c2000030", 0x8902, message)


def _bfd() -> str:
    message = struct.pack("!BBBBIIIII", 0x20, 0x40, 3, 24, 9, 0, 10**6, 10**6, 0)
    way = Way("169.254.1.1", "169.254.1.0", "00:23:20:00:00:01", hops=255)
    return way.frame(UDP, udp(49152, 3784, message))


CONTROL_FRAMES = {
    "LLDP": _lldp(),
    "LACP": _lacp(),
    "STP": _bpdu(version=0),
    "RSTP": _bpdu(version=2),
    "CFM": _cfm(),
    "BFD": _bfd(),
}
