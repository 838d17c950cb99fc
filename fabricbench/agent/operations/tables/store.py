"""What every table of the kernel can do, and the link by which its packets leave."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from fabricbench.agent.operations.base import Operation

OUT, SINK = "table-out", "table-sink"
"""These are the two ends of a veth pair. What a table lets out of the one arrives at the other."""
OWN_ADDRESS, GATEWAY, GATEWAY6 = "10.200.0.1", "10.200.0.2", "fd20::2"
GATEWAY_MAC = "02:fb:ff:00:00:02"
ENTRIES, ENTRIES6 = "172.16.0.0/12", "fd16::/16"
"""Each entry has an address in these networks."""
PAYLOAD = b"a packet that consults a table of the kernel".ljust(64)

_EVERY_PROTOCOL = 3


def address_of(entry: int) -> str:
    """Return an entry's address. No two of them touch, so that a set cannot merge them."""
    return socket.inet_ntoa((0xAC100004 + 4 * entry).to_bytes(4))


def address6_of(entry: int) -> str:
    return f"fd16::{entry + 1:x}:4"


def mac_of(entry: int) -> str:
    return f"02:fb:00:{entry.to_bytes(3).hex(':')}"


class Packets(NamedTuple):
    """Packets that only one entry lets through."""

    send: Callable[[bytes], object]
    arrive_at: socket.socket | None = None
    """The socket that gets them, unless they leave by `OUT`."""


class Store(ABC):
    """One table in the host namespace. Its entries are numbered from 0."""

    changes_at_once = 50
    """So many further entries make one change, so that they outweigh the start of a tool."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.host = operation.fabric.host
        self.cpu_seconds = 0.0
        """The running total of what `add`, `count` and `empty` have cost."""

    @abstractmethod
    def open(self) -> None:
        """Make what the entries go into."""

    @abstractmethod
    def add(self, entries: range) -> None: ...

    @abstractmethod
    def count(self) -> int:
        """Dump the whole table, and return the number of its entries."""

    @abstractmethod
    def empty(self, entries: range) -> None:
        """Remove all entries, which are these."""

    @abstractmethod
    def packets_for(self, entry: int, sockets: ExitStack) -> Packets: ...

    def close(self) -> None:  # noqa: B027 (most tables go with the link)
        """Remove what `open` has made."""

    def new_socket(
        self, family: int = socket.AF_INET, kind: int = socket.SOCK_DGRAM
    ) -> socket.socket:
        with self.host.entered():
            return socket.socket(family, kind)

    @contextmanager
    def watching_the_sink(self) -> Iterator[socket.socket]:
        with self.new_socket(socket.AF_PACKET, socket.SOCK_RAW) as watcher:
            watcher.bind((SINK, _EVERY_PROTOCOL))
            yield watcher
