"""The tables that ip, bridge, tc, nft and ipset fill, each as a few lines for its tool."""

import socket
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from itertools import groupby
from string import Formatter
from typing import Literal

from fabricbench.agent.operations.base import Operation
from fabricbench.agent.operations.tables.store import (
    Packets,
    Store,
    address6_of,
    address_of,
    mac_of,
)

Line = str
"""A line starts with its tool, as in `ip route add ...`."""

_READING_A_FILE: dict[str, tuple[str, ...]] = {
    "ip": ("ip", "-batch"),
    "bridge": ("bridge", "-batch"),
    "tc": ("tc", "-batch"),
    "nft": ("nft", "--file"),
    "ipset": ("ipset", "restore", "-file"),
}
_FIELDS: dict[str, Callable[[int], object]] = {
    "ip": address_of,
    "ip6": address6_of,
    "mac": mac_of,
    "n": lambda entry: 1000 + entry,  # which is clear of the reserved tables and classes
}
_DISCARD_PORT = 9
_NO_ENTRY = 60_000
_HEADER_AFTER_THE_MAC = bytes.fromhex("02fbff000001 88b5")


@dataclass(frozen=True)
class Recipe:
    """The lines for one table. `{ip}`, `{ip6}`, `{mac}` and `{n}` differ for each entry."""

    adding: Line
    """This adds one entry. Several lines of one tool are joined by newlines."""
    emptying: Line
    """This removes one entry if it has any of those fields, and otherwise all."""
    dumping: Line
    mark: str
    """The dump has this text once more for each entry."""
    _: KW_ONLY
    opening: Sequence[Line] = ()
    closing: Sequence[Line] = ()
    packet: Literal["to", "to6", "from", "from6", "priority", "mac"] = "to"
    """A packet has an entry's address, number or MAC in this place."""
    frames_enter: str = ""
    """The interface to which a packet with a MAC is given."""

    def __call__(self, operation: Operation) -> Store:
        return _ByTool(operation, self)


class _ByTool(Store):
    def __init__(self, operation: Operation, recipe: Recipe) -> None:
        super().__init__(operation)
        self._recipe = recipe
        self._marks_when_empty = 0
        if recipe.adding.startswith("nft"):  # whose cost is in each transaction, and not each line
            self.changes_at_once = 1

    def open(self) -> None:
        run_lines(self.operation, self._recipe.opening)
        self._marks_when_empty = self.count()

    def add(self, entries: range) -> None:
        self._run_for_each(self._recipe.adding, entries)

    def count(self) -> int:
        dump = self._measured(self._recipe.dumping.split())
        return dump.count(self._recipe.mark) - self._marks_when_empty

    def empty(self, entries: range) -> None:
        has_fields = bool(_fields_in(self._recipe.emptying))
        self._run_for_each(self._recipe.emptying, entries if has_fields else range(1))

    def close(self) -> None:
        run_lines(self.operation, self._recipe.closing)

    def packets_for(self, entry: int, sockets: ExitStack) -> Packets:
        place = self._recipe.packet
        if place == "mac":
            sender = sockets.enter_context(self.new_socket(socket.AF_PACKET, socket.SOCK_RAW))
            sender.bind((self._recipe.frames_enter, 0))
            header = bytes.fromhex(mac_of(entry).replace(":", "")) + _HEADER_AFTER_THE_MAC
            return Packets(lambda payload: sender.send(header + payload))

        is_ipv6 = place.endswith("6")
        sender = sockets.enter_context(
            self.new_socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET)
        )
        address = address6_of if is_ipv6 else address_of
        destination = address(entry), _DISCARD_PORT
        if place.startswith("from"):
            sender.bind((address(entry), 0))
            destination = address(_NO_ENTRY), _DISCARD_PORT
        elif place == "priority":  # which names the class 1:N, where tc reads N as hexadecimal
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, int(f"1{1000 + entry}", 16))
        # A socket that is not connected looks up its route for each packet.
        return Packets(lambda payload: sender.sendto(payload, destination))

    def _run_for_each(self, template: Line, entries: range) -> None:
        tool, _, line = template.partition(" ")
        fields = [(name, _FIELDS[name]) for name in _fields_in(line)]
        lines = (line.format_map({name: of(entry) for name, of in fields}) for entry in entries)
        self._measured([*_READING_A_FILE[tool], str(self.operation.file_of(lines))])

    def _measured(self, argv: Sequence[str]) -> str:
        output = self.operation.command(*argv, is_measured=True)
        process = self.operation.programs.pop()
        self.cpu_seconds += process.task.cpu_seconds()
        process.discard()
        return output


def run_lines(operation: Operation, lines: Iterable[Line]) -> None:
    """Run lines that are not measured, with one process for those of a tool that follow on."""
    for tool, of_tool in groupby(lines, key=lambda line: line.partition(" ")[0]):
        bare = [line.partition(" ")[2] for line in of_tool]
        if tool in _READING_A_FILE:
            operation.command(*_READING_A_FILE[tool], operation.file_of(bare))
        else:
            for arguments in bare:
                operation.command(tool, *arguments.split())


def _fields_in(line: Line) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(line) if name}
