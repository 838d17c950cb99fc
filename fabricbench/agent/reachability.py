"""Find out which attempts get through a fabric. The agent itself is both ends of each."""

import asyncio
import errno
import secrets
import socket
import struct
import time
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from ipaddress import ip_address
from typing import NamedTuple

from fabricbench.agent.fabric import LiveFabric
from fabricbench.model.messages import TryAttempts
from fabricbench.model.reachability import Attempt
from fabricbench.model.workloads import Family
from fabricbench.topology import TrafficPath
from fabricbench.topology.ipv6 import ipv6_address_for

_ADDRESS_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
_SOCKET_TYPES = {
    "tcp": socket.SOCK_STREAM,
    "transfer": socket.SOCK_STREAM,
    "udp": socket.SOCK_DGRAM,
    "fragments": socket.SOCK_DGRAM,
}
_USUAL_BYTES = 32
_LARGE_BYTES = {"transfer": 256 * 1024, "fragments": 4000}
_MOST_BYTES_AT_ONCE = 65536
_ECHO_TYPES = {4: (8, 0), 6: (128, 129)}
_ICMP = {4: socket.IPPROTO_ICMP, 6: socket.IPPROTO_ICMPV6}
_IPV4_HEADER_BYTES = 20
_VLAN_ETHERTYPE, _EXPERIMENTAL_ETHERTYPE = 0x8100, 0x88B5
_IP_PKTINFO = 8
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_ROUNDS_WITHOUT_NEWS = 2


class _Service(NamedTuple):
    """One port on which a node answers."""

    node: str
    ip: Family
    protocol: str
    port: int


def try_attempts(fabric: LiveFabric, request: TryAttempts) -> frozenset[Attempt]:
    """Return the attempts that get through.

    A packet may be lost, or fall to a rate limit. So the others are made again, for as long as
    some more get through.
    """
    paths, attempts = request.paths, request.attempts
    for node, source in {
        (paths[each.path].sender, each.source) for each in attempts if each.source
    }:
        length = ip_address(source).max_prefixlen
        fabric.namespaces[node].netlink.addr("replace", index=1, address=source, prefixlen=length)
    # With a factory, the runner leaves this thread's own loop to pyroute2.
    with ExitStack() as sockets, asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        trial = _Trial(fabric, paths, runner.get_loop(), sockets)
        return runner.run(trial.run(attempts, request.silence_seconds, request.most_seconds))


class _Trial:
    def __init__(
        self,
        fabric: LiveFabric,
        paths: Mapping[str, TrafficPath],
        loop: asyncio.AbstractEventLoop,
        sockets: ExitStack,
    ) -> None:
        self._fabric = fabric
        self._paths = paths
        self._loop = loop
        self._servers_sockets = sockets
        self._servers: set[asyncio.Task[None]] = set()
        self._taken: set[_Service] = set()
        """Something else listens on these ports, such as the kernel's VXLAN."""
        self._got_through: set[Attempt] = set()
        self._last_arrival = 0.0

    async def run(
        self, attempts: Sequence[Attempt], silence_seconds: float, most_seconds: float
    ) -> frozenset[Attempt]:
        for service in {
            self._service_of(each) for each in attempts if each.protocol in _SOCKET_TYPES
        }:
            self._serve(service)
        deadline = time.monotonic() + most_seconds
        rounds_without_news = 0
        while rounds_without_news < _ROUNDS_WITHOUT_NEWS and time.monotonic() < deadline:
            known = len(self._got_through)
            left = [attempt for attempt in attempts if attempt not in self._got_through]
            await self._round(left, silence_seconds)
            rounds_without_news = rounds_without_news + 1 if len(self._got_through) == known else 0
        return frozenset(self._got_through)

    async def _round(self, attempts: Iterable[Attempt], silence_seconds: float) -> None:
        tasks = []
        for attempt in attempts:
            tasks.append(self._loop.create_task(self._make(attempt)))
            await asyncio.sleep(0)  # All at once, they would overflow a switch's queues.
        self._last_arrival = time.monotonic()
        while not all(task.done() for task in tasks):
            seconds_left = self._last_arrival + silence_seconds - time.monotonic()
            if seconds_left <= 0:
                break
            await asyncio.wait(tasks, timeout=seconds_left)
        for task in tasks:
            task.cancel()
        for task in tasks:
            with suppress(asyncio.CancelledError):
                await task

    # The senders.

    async def _make(self, attempt: Attempt) -> None:
        """Note the attempt if it gets through. An error is one way to be closed."""
        with suppress(OSError), ExitStack() as sockets:
            if attempt.protocol == "icmp":
                await self._ping(attempt, sockets)
            elif attempt.protocol == "vlan":
                await self._send_tagged_frame(attempt, sockets)
            elif attempt.protocol == "proto" or self._service_of(attempt) in self._taken:
                await self._send_one_way(attempt, sockets)
            else:
                await self._exchange(attempt, sockets)
            self._got_through.add(attempt)

    async def _exchange(self, attempt: Attempt, sockets: ExitStack) -> None:
        """Ask a server, which answers with its node's name. A wrong NAT leads to another node."""
        size = _LARGE_BYTES.get(attempt.protocol, _USUAL_BYTES)
        sender = await self._connect(attempt, sockets, _SOCKET_TYPES[attempt.protocol])
        await self._loop.sock_sendall(sender, bytes(size))
        if await self._receive(sender, size) != _answer_of(
            self._paths[attempt.path].receiver, size
        ):
            raise ConnectionError

    async def _ping(self, attempt: Attempt, sockets: ExitStack) -> None:
        request_type, reply_type = _ECHO_TYPES[attempt.ip]
        sender = await self._connect(attempt, sockets, socket.SOCK_RAW, _ICMP[attempt.ip])
        token = secrets.token_bytes(12)  # It starts with the echo's identifier and its number.
        checksum = -int.from_bytes(bytes([request_type, 0]) + token) % 0xFFFF
        sender.send(struct.pack("!BxH", request_type, checksum) + token)
        type_at = _IPV4_HEADER_BYTES if attempt.ip == 4 else 0
        while (await self._await_token(sender, token))[type_at] != reply_type:
            pass

    async def _send_one_way(self, attempt: Attempt, sockets: ExitStack) -> None:
        """Send what no server of ours can answer. A raw socket sees it behind the firewall."""
        kind = _SOCKET_TYPES.get(attempt.protocol, socket.SOCK_RAW)
        if kind == socket.SOCK_STREAM:  # Whatever has the port does the handshake.
            await self._connect(attempt, sockets, kind)
            return
        protocol = attempt.number if kind == socket.SOCK_RAW else socket.IPPROTO_UDP
        node, family = self._paths[attempt.path].receiver, _ADDRESS_FAMILIES[attempt.ip]
        receiver = self._socket(node, sockets, family, socket.SOCK_RAW, protocol)
        sender = await self._connect(attempt, sockets, kind, protocol)
        token = secrets.token_bytes(8)
        # Zeros are a sound header for GRE, and one that VXLAN drops.
        sender.send((bytes(8) + token).ljust(_LARGE_BYTES.get(attempt.protocol, 0)))
        await self._await_token(receiver, token)

    async def _send_tagged_frame(self, attempt: Attempt, sockets: ExitStack) -> None:
        """Send a frame to the receiver's MAC. Linux takes its tag off, with or without VLANs."""
        path = self._paths[attempt.path]
        if not self._fabric.topology.addressed_ports.keys() >= {path.sender, path.receiver}:
            raise ConnectionError
        ends = []
        for node in (path.sender, path.receiver):
            ends.append(self._socket(node, sockets, socket.AF_PACKET, socket.SOCK_RAW))
            ends[-1].bind((self._fabric.endpoint(node).interface, _EXPERIMENTAL_ETHERTYPE))
        sender, receiver = ends
        macs = b"".join(end.getsockname()[-1] for end in (receiver, sender))
        tag = struct.pack("!HHH", _VLAN_ETHERTYPE, attempt.number, _EXPERIMENTAL_ETHERTYPE)
        token = secrets.token_bytes(48)
        sender.send(macs + tag + token)
        await self._await_token(receiver, token)

    async def _connect(
        self, attempt: Attempt, sockets: ExitStack, kind: socket.SocketKind, protocol: int = 0
    ) -> socket.socket:
        path = self._paths[attempt.path]
        sender = self._socket(path.sender, sockets, _ADDRESS_FAMILIES[attempt.ip], kind, protocol)
        if source := attempt.source or _in_family(path.source, attempt.ip):
            sender.bind((source, 0))
        destination = _in_family(path.dialled, attempt.ip)
        if not destination:
            receiver = self._fabric.endpoint(path.receiver)
            destination = receiver.address if attempt.ip == 4 else receiver.address6
        if kind == socket.SOCK_STREAM:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            await self._loop.sock_connect(sender, (destination, attempt.number))
        else:
            sender.connect((destination, attempt.number))
        return sender

    # The servers.

    def _service_of(self, attempt: Attempt) -> _Service:
        node = self._paths[attempt.path].receiver
        return _Service(node, attempt.ip, attempt.protocol, attempt.number)

    def _serve(self, service: _Service) -> None:
        kind, family = _SOCKET_TYPES[service.protocol], _ADDRESS_FAMILIES[service.ip]
        try:
            server = self._socket(service.node, self._servers_sockets, family, kind)
            if service.ip == 6:
                server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            if kind == socket.SOCK_STREAM:
                server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            server.bind(("", service.port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                self._taken.add(service)
            elif error.errno != errno.EAFNOSUPPORT:
                raise
            return
        answer = _answer_of(service.node, _LARGE_BYTES.get(service.protocol, _USUAL_BYTES))
        if kind == socket.SOCK_STREAM:
            server.listen()
            self._start(self._accept(server, answer))
            return
        if service.ip == 4:
            server.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
        else:
            server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
        self._loop.add_reader(server, _answer_datagram, server, answer)

    async def _accept(self, server: socket.socket, answer: bytes) -> None:
        while True:
            connection, _ = await self._loop.sock_accept(server)
            self._start(self._answer(connection, answer))

    async def _answer(self, connection: socket.socket, answer: bytes) -> None:
        with connection, suppress(OSError):
            await self._receive(connection, len(answer))
            await self._loop.sock_sendall(connection, answer)
            await self._receive(connection, 1)  # The sender's reset leaves nothing in TIME_WAIT.

    def _start(self, serving: Coroutine[None, None, None]) -> None:
        self._servers.add(self._loop.create_task(serving))  # The loop holds a task only weakly.

    # What both use.

    def _socket(
        self, node: str, sockets: ExitStack, family: int, kind: int, protocol: int = 0
    ) -> socket.socket:
        with self._fabric.namespaces[node].entered():
            made = sockets.enter_context(socket.socket(family, kind, protocol))
        made.setblocking(False)
        return made

    async def _receive(self, connected: socket.socket, size: int) -> bytes:
        received = b""
        while len(received) < size:
            more = await self._loop.sock_recv(connected, _MOST_BYTES_AT_ONCE)
            if not more:
                raise ConnectionError
            self._last_arrival = time.monotonic()
            received += more
        return received

    async def _await_token(self, receiver: socket.socket, token: bytes) -> bytes:
        while token not in (packet := await self._loop.sock_recv(receiver, _MOST_BYTES_AT_ONCE)):
            pass
        self._last_arrival = time.monotonic()
        return packet


def _answer_of(node: str, size: int) -> bytes:
    return node.encode().ljust(size)


def _answer_datagram(server: socket.socket, answer: bytes) -> None:
    """Answer from the address that was asked, and by whichever interface the routes choose."""
    with suppress(OSError):
        _, ((level, kind, asked),), _, sender = server.recvmsg(1, socket.CMSG_SPACE(20))
        no_interface = bytes(4)
        is_ipv4 = level == socket.IPPROTO_IP
        source = no_interface + asked[4:] if is_ipv4 else asked[:16] + no_interface
        server.sendmsg([answer], [(level, kind, source)], 0, sender)


def _in_family(address: str | None, ip: Family) -> str | None:
    return ipv6_address_for(address) if address and ip == 6 else address
