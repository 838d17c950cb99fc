"""Rules, groups and meters in OpenFlow's own encoding, each with a byte wrong or its end cut off.

The switch encodes them for us: an entry of a dump ends as the message does that would add it.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from fabricbench.errors import FabricError
from fabricbench.model.scripts import Script, Step, Transcript
from fabricbench.walks.declared import answers_in
from fabricbench.walks.garbling import garbled_bytes
from fabricbench.walks.steps import ofctl, rule
from fabricbench.walks.switch import notations, openflow
from fabricbench.walks.switch.actions import ACTIONS
from fabricbench.walks.switch.messages import message
from fabricbench.walks.switch.packets import PACKETS

_FLOW_MOD, _GROUP_MOD, _METER_MOD = 14, 15, 29
_HEADER_OF_A_DUMP = 16
_MATCH_IN_A_DUMP, _MATCH_IN_A_FLOW_MOD = 48, 40
_ADDING_OR_CHANGING_A_GROUP = bytes.fromhex("8000")
_ANY_BUCKET = bytes.fromhex("ffffffff")
_CHANGING_A_METER = bytes.fromhex("0001")
_MISTAKES = {_FLOW_MOD: 20, _GROUP_MOD: 100, _METER_MOD: 50}
_LINE_OF_BYTES = re.compile(r"^[0-9a-f]{8}  ([0-9a-f -]{2,47})", re.MULTILINE)


def _entries_to_dump() -> Iterator[Step]:
    for number, action in enumerate(ACTIONS):
        if action.group:
            yield ofctl(f"add-group br0 group_id={number},{action.group.format(out=2)}")
    yield from openflow.rules_with_each_action()
    for packet in PACKETS.values():
        # Every version can match the fields of these protocols.
        usual = (name for name in packet.fields if name.startswith(("ip", "tcp", "udp", "arp")))
        fields = ",".join(f"{name}={packet.fields[name]}" for name in usual)
        yield rule(f"table=6,{packet.protocol},{fields},reg0=5/7,tun_metadata0=5,actions=drop")


@dataclass(frozen=True)
class Encodings:
    """These are sound messages, each as its version, its type and its body."""

    QUESTIONS: ClassVar = Script(
        "how the switch encodes its entries",
        (*notations.OPENING, *_entries_to_dump()),
        (
            ofctl("-mmmmm dump-flows br0 table=6", version=13),
            ofctl("-mmmmm dump-groups br0", version=13),
            ofctl("-mmmmm dump-groups br0", version=15),
            ofctl("-mmmmm dump-meters br0", version=13),
        ),
    )

    messages: tuple[tuple[int, int, bytes], ...]

    @classmethod
    def read(cls, transcript: Transcript) -> "Encodings":
        rules, groups, newer_groups, meters = map(_entries_in, answers_in(transcript))
        adding_a_group = _ADDING_OR_CHANGING_A_GROUP
        messages = [(13, _FLOW_MOD, _adding_the_rule(each)) for each in rules]
        messages += ((13, _GROUP_MOD, adding_a_group + each[2:]) for each in groups)
        messages += (
            (15, _GROUP_MOD, adding_a_group + each[2:12] + _ANY_BUCKET + each[16:])
            for each in newer_groups
        )
        messages += ((13, _METER_MOD, _CHANGING_A_METER + each[2:]) for each in meters)
        return cls(tuple(sorted(messages)))

    def shared_with(self, other: "Encodings") -> "Encodings":
        """Return the other side's messages. What one version sends, any other must survive."""
        return other


def _adding_the_rule(entry: bytes) -> bytes:
    table, priority = struct.unpack_from("!2xB9xH", entry)
    no_buffer = any_port = any_group = -1
    start = struct.pack("!16xB5xHiii4x", table, priority, no_buffer, any_port, any_group)
    return start + entry[_MATCH_IN_A_DUMP:]


def _entries_in(dump: str) -> Iterator[bytes]:
    """Read the replies that ovs-ofctl has printed in hexadecimal. An entry starts with its size."""
    replies = bytes.fromhex("".join(_LINE_OF_BYTES.findall(dump)).replace("-", " "))
    if len(replies) <= _HEADER_OF_A_DUMP:
        raise FabricError(f"ovs-ofctl prints no entry in hexadecimal: {dump[:200]}")
    while replies:
        size = int.from_bytes(replies[2:4])
        entries, replies = replies[_HEADER_OF_A_DUMP:size], replies[size:]
        while entries:
            size = int.from_bytes(entries[:2])
            yield entries[:size]
            entries = entries[size:]


def scripts(encodings: Encodings, random: Random) -> Iterator[Script]:
    for version in (13, 15):
        wrong = [
            message(version, kind, garbled_bytes(body, random, first=_first_garbled(kind)))
            for its_version, kind, body in encodings.messages
            for _ in range(_MISTAKES[kind] if its_version == version else 0)
        ]
        steps = (*openflow.controllers(version), *openflow.sending(wrong), ofctl("dump-flows br0"))
        yield Script(f"malformed OpenFlow {version / 10}", notations.OPENING, steps)


def _first_garbled(kind: int) -> int:
    return _MATCH_IN_A_FLOW_MOD if kind == _FLOW_MOD else 0
