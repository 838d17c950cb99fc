"""The tables that sockets and their packets fill."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from fabricbench.agent.operations.base import Operation
from fabricbench.agent.operations.tables.by_tool import run_lines
from fabricbench.agent.operations.tables.store import (
    ENTRIES,
    GATEWAY,
    OUT,
    PAYLOAD,
    Packets,
    Store,
    address_of,
)
from fabricbench.agent.operations.witnesses import netlink

_SERVER, _FIRST_PORT = "127.0.0.1", 20_000
_PORT_OF_PEERS = 9


class _InTheAgent(Store):
    @contextmanager
    def _measuring(self) -> Iterator[None]:
        with self.host.entered():
            before = time.thread_time()
            yield
            self.cpu_seconds += time.thread_time() - before


class UdpSockets(_InTheAgent):
    """Each socket has a port of its own, and is connected to a peer of its own."""

    def __init__(self, operation: Operation) -> None:
        super().__init__(operation)
        self._sockets: dict[int, socket.socket] = {}

    def port_of(self, entry: int) -> int:
        return _FIRST_PORT + entry

    def open(self) -> None:
        run_lines(self.operation, ["ip link set lo up"])

    def add(self, entries: range) -> None:
        ends = [(entry, (_SERVER, self.port_of(entry)), _peer_of(entry)) for entry in entries]
        with self._measuring():
            for entry, own, peer in ends:
                made = self._sockets[entry] = socket.socket(type=socket.SOCK_DGRAM)
                made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                made.bind(own)
                made.connect(peer)

    def count(self) -> int:
        with self._measuring():
            listing = self.host.proc_net("udp")
        return listing.count(f":{_PORT_OF_PEERS:04X} ")

    def empty(self, entries: range) -> None:
        with self._measuring():
            self.close()

    def close(self) -> None:
        while self._sockets:
            self._sockets.popitem()[1].close()

    def packets_for(self, entry: int, sockets: ExitStack) -> Packets:
        peer = sockets.enter_context(self.new_socket())
        peer.bind(_peer_of(entry))
        destination = _SERVER, self.port_of(entry)
        receiver = self._sockets.get(entry) or self._sockets[0]
        return Packets(lambda payload: peer.sendto(payload, destination), receiver)


class UdpSocketsOfOnePort(UdpSockets):
    """A QUIC server has one such socket for each client."""

    def port_of(self, entry: int) -> int:
        return _FIRST_PORT


class TrackedFlows(_InTheAgent):
    """A packet with a mark starts a flow. One without passes only as part of a flow."""

    def open(self) -> None:
        chain = "inet fabricbench_table out"
        lines = (
            "add table inet fabricbench_table",
            f"add chain {chain} {{ type filter hook postrouting priority 0; }}",
            f"add rule {chain} oifname {OUT} meta mark 0 ct status ! confirmed drop",
        )
        routing = f"ip route add {ENTRIES} via {GATEWAY}"
        run_lines(self.operation, (routing, *(f"nft {line}" for line in lines)))
        self._sender = self.new_socket()

    def add(self, entries: range) -> None:
        destinations = [(address_of(entry), _PORT_OF_PEERS) for entry in entries]
        self._sender.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 1)
        with self._measuring():
            for destination in destinations:
                self._sender.sendto(PAYLOAD, destination)
        self._sender.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 0)

    def count(self) -> int:
        with self._measuring():
            dump = netlink.tracked_connections(self.host)
        own_port = self._sender.getsockname()[1].to_bytes(2)
        return sum(own_port in connection for connection in dump)

    def empty(self, entries: range) -> None:
        with self._measuring():
            netlink.forget_connections(self.host)

    def close(self) -> None:
        self._sender.close()
        run_lines(self.operation, ["nft delete table inet fabricbench_table"])

    def packets_for(self, entry: int, sockets: ExitStack) -> Packets:
        destination = address_of(entry), _PORT_OF_PEERS
        return Packets(lambda payload: self._sender.sendto(payload, destination))


def _peer_of(entry: int) -> tuple[str, int]:
    return socket.inet_ntoa((0x7F010001 + entry).to_bytes(4)), _PORT_OF_PEERS
