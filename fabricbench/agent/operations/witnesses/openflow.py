"""Ask a bridge about its rules and meters in OpenFlow 1.5, without ovs-ofctl."""

import socket
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from fabricbench.errors import FabricError

_VERSION = 6
_HEADER = struct.Struct("!BBHI")  # version, type, length and transaction
_HELLO, _ERROR, _REQUEST, _REPLY = 0, 1, 18, 19
_MULTIPART = struct.Struct("!HH4x")  # kind and flags
_MORE_FOLLOWS = 1
_DESCRIPTION, _LISTING, _AGGREGATE, _METER_CONFIG = 0, 1, 2, 10
_FILTER = struct.Struct("!B3xII4xQQ")  # table, output port, output group, cookie and its mask
_EMPTY_MATCH = struct.pack("!HH4x", 1, 4)
_EVERY_TABLE, _ANY = 0xFF, 0xFFFF_FFFF
_WHOLE_COOKIE = 0xFFFF_FFFF_FFFF_FFFF
_STATISTIC = struct.Struct("!HBB")  # class, field and length
_RULES, _PACKETS = 3 << 1, 4 << 1  # the fields, each followed by a reserved bit
_LISTED_RULE = struct.Struct("!H6xHH")  # length, idle timeout and hard timeout
_DESCRIPTION_BYTES = 256
_METER = struct.Struct("!12xII")  # the rate and the burst of its first band


@dataclass(frozen=True)
class OpenFlowWitness:
    """A reader of one bridge, which makes a new connection for each question."""

    path: Path
    """The bridge's management socket."""
    timeout: float

    def count_rules(
        self, table: int = _EVERY_TABLE, cookie: int | None = None, output: int = _ANY
    ) -> int:
        """Count the rules in that table that have that cookie and send to that port."""
        mask = 0 if cookie is None else _WHOLE_COOKIE
        return self._total(_RULES, _FILTER.pack(table, output, _ANY, cookie or 0, mask))

    def count_rules_without_timeouts(self) -> int:
        """Count the rules that never expire. That needs a listing, so it is far slower."""
        listing = self._ask(_LISTING, _FILTER.pack(_EVERY_TABLE, _ANY, _ANY, 0, 0) + _EMPTY_MATCH)
        lasting = offset = 0
        while offset < len(listing):
            length, idle_timeout, hard_timeout = _LISTED_RULE.unpack_from(listing, offset)
            if not (idle_timeout or hard_timeout):
                lasting += 1
            offset += length
        return lasting

    def count_packets(self, table: int) -> int:
        """Count the packets that the rules in that table are known to have matched."""
        return self._total(_PACKETS, _FILTER.pack(table, _ANY, _ANY, 0, 0))

    def description(self) -> str:
        """Return the datapath's description, which `other_config:dp-desc` sets."""
        text = self._ask(_DESCRIPTION, b"")[-_DESCRIPTION_BYTES:]
        return text.partition(b"\0")[0].decode(errors="replace")

    def meter(self, number: int) -> tuple[int, int] | None:
        """Return the rate and the burst of that meter, if it exists."""
        reply = self._ask(_METER_CONFIG, struct.pack("!I4x", number))
        return _METER.unpack_from(reply) if len(reply) >= _METER.size else None

    def _total(self, wanted_field: int, rule_filter: bytes) -> int:
        """Return one field of the aggregate statistics of the rules that pass that filter."""
        reply = self._ask(_AGGREGATE, rule_filter + _EMPTY_MATCH)
        statistics = reply[4:]  # past a reserved field and the length
        while len(statistics) > _STATISTIC.size:
            _, field, length = _STATISTIC.unpack_from(statistics)
            statistics = statistics[_STATISTIC.size :]
            if field == wanted_field:
                return int.from_bytes(statistics[:length])
            statistics = statistics[length:]
        raise FabricError(f"{self.path.stem} gives no statistics of its rules")

    def _ask(self, kind: int, body: bytes) -> bytes:
        """Send a multipart request of that kind, and return the whole body of the reply."""
        request = _message(_REQUEST, _MULTIPART.pack(kind, 0) + body)
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(self.timeout)
                connection.connect(str(self.path))
                connection.sendall(_message(_HELLO, b"") + request)
                with connection.makefile("rb") as stream:
                    return self._read_reply(stream)
        except OSError as error:
            raise FabricError(f"{self.path.stem} does not answer in OpenFlow: {error}") from None

    def _read_reply(self, stream: BinaryIO) -> bytes:
        parts = []
        while header := stream.read(_HEADER.size):
            _, message_type, length, _ = _HEADER.unpack(header)
            body = stream.read(length - _HEADER.size)
            if message_type == _ERROR:
                raise FabricError(
                    f"{self.path.stem} gave the OpenFlow error {body[:4].hex(' ', 2)}"
                )
            if message_type == _REPLY:
                parts.append(body[_MULTIPART.size :])
                if not _MULTIPART.unpack_from(body)[1] & _MORE_FOLLOWS:
                    return b"".join(parts)
        raise FabricError(f"{self.path.stem} closed its OpenFlow connection")


def _message(message_type: int, body: bytes) -> bytes:
    return _HEADER.pack(_VERSION, message_type, _HEADER.size + len(body), 1) + body
