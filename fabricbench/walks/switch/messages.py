"""Every type of OpenFlow message, by its number, since ovs-ofctl sends only some of them.

A body of zeros and ones fits many types, and the switch must refuse the others cleanly.
"""

import struct
from collections.abc import Iterator
from itertools import product
from random import Random

_TYPES = range(36)
_KINDS_OF_STATISTICS = range(20)
_NICIRA, _NICIRA_TYPES = 0x2320, range(10, 33)
_EXPERIMENTER, _PACKET_OUT = 4, 13
_ACTION_TYPES, _NICIRA_ACTIONS = range(30), range(53)
_ACTION_SIZES = (8, 16, 24, 32)
_MATCHING_PORT_1 = bytes.fromhex("0001000c 80000004 00000001 00000000")
_BODY_SIZES = (0, 4, 8, 16, 24, 32, 40)
# After these, the switch would expect another format than the controller's own.
_NICIRA_SETTING_A_FORMAT = (12, 16)


def every_message(version: int, random: Random) -> Iterator[str]:
    """Yield messages of OpenFlow 10 to 15 in hexadecimal, several of each type."""
    statistics_request, padding = (16, b"") if version == 10 else (18, bytes(4))
    headings = [(number, b"") for number in _TYPES]
    headings += [
        (statistics_request, struct.pack("!Hxx", kind) + padding) for kind in _KINDS_OF_STATISTICS
    ]
    headings += [
        (_EXPERIMENTER, struct.pack("!II", _NICIRA, number))
        for number in _NICIRA_TYPES
        if number not in _NICIRA_SETTING_A_FORMAT
    ]
    for number, heading in headings:
        for size in _BODY_SIZES:
            words = (random.choice([0, 0, 1, 2]).to_bytes(4) for _ in range(size // 4))
            yield message(version, number, heading + b"".join(words))


def every_action(version: int, random: Random) -> Iterator[str]:
    """Yield packet-outs that have each type of action, with a few sizes of body for each."""
    headings = [(number, b"") for number in _ACTION_TYPES]
    headings += [(0xFFFF, struct.pack("!IH", _NICIRA, number)) for number in _NICIRA_ACTIONS]
    for (number, heading), size in product(headings, _ACTION_SIZES):
        filling = bytes(random.choice([0, 0, 0, 0, 0, 1, 8]) for _ in range(size))
        action = (struct.pack("!HH", number, size) + heading + filling)[:size]
        start = {
            10: struct.pack("!iHH", -1, 1, size),
            15: struct.pack("!iHxx", -1, size) + _MATCHING_PORT_1,
        }.get(version, struct.pack("!iIH6x", -1, 1, size))
        yield message(version, _PACKET_OUT, start + action + bytes(60))


def message(version: int, number: int, body: bytes) -> str:
    """Return a message of OpenFlow 10 to 15 in hexadecimal, with the type of that number."""
    return (struct.pack("!BBHI", version - 9, number, 8 + len(body), 1) + body).hex()
