"""Every type of OpenFlow message, by its number, since ovs-ofctl sends only some of them.

A body of zeros and ones fits many types, and the switch must refuse the others cleanly.
"""

import struct
from collections.abc import Iterator
from random import Random

_TYPES = range(36)
_KINDS_OF_STATISTICS = range(20)
_NICIRA, _NICIRA_TYPES = 0x2320, range(10, 33)
_EXPERIMENTER = 4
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
            body = heading + b"".join(words)
            yield (struct.pack("!BBHI", version - 9, number, 8 + len(body), 1) + body).hex()
