"""The longest time for which a fabric carries nothing, while something is done to it.

A watcher process sends a *beat*, which is one datagram or one connection, every 10 ms. A gap starts
when a beat is sent, and ends when that one or a later one arrives. A late sender so makes no gap.
"""

import select
import socket
import struct
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from fabricbench.agent.operations.lockstep import forked
from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.route import Route
from fabricbench.model.workloads import Timeline

_BEAT_SECONDS = 0.01
_TIMESTAMP = struct.Struct("d")
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_MOST_OUTAGES = 50
_MOST_OPEN_CONNECTIONS = 50  # so that each is closed before it would send its SYN again

_Wait = tuple[float, float]
"""The time at which a gap started, and its length in seconds."""


@dataclass
class Gap:
    """What the watcher has seen. It is filled in when the `with` of `longest_gap` ends."""

    seconds: float = 0
    timeline: Timeline = Timeline(0, ())  # noqa: RUF009 (it is frozen)


class _Beats(ABC):
    """The sockets at both ends of a route."""

    socket_type: socket.SocketKind

    def __init__(self, route: Route, cleanup: ExitStack) -> None:
        self._sending_namespace = route.fabric.namespaces[route.sender.place.name]
        with route.fabric.namespaces[route.receiver.place.name].entered():
            self.receiver = cleanup.enter_context(socket.socket(type=self.socket_type))
        port = route.free_port("udp" if self.socket_type == socket.SOCK_DGRAM else "tcp")
        self._own_address = route.receiver.address, port
        self._destination = route.destination, port

    @abstractmethod
    def send(self, now: float) -> None:
        """Send one beat, without waiting."""

    @abstractmethod
    def receive(self) -> float:
        """Take the beat that has arrived, and return the time at which it was sent."""

    def _connect(self) -> socket.socket:
        """Return a new sending socket, without waiting for a handshake."""
        with self._sending_namespace.entered():
            sender = socket.socket(type=self.socket_type | socket.SOCK_NONBLOCK)
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        sender.connect_ex(self._destination)
        return sender


class _Datagrams(_Beats):
    """Each beat is a datagram that holds the time at which it was sent."""

    socket_type = socket.SOCK_DGRAM

    def __init__(self, route: Route, cleanup: ExitStack) -> None:
        super().__init__(route, cleanup)
        self.receiver.bind(self._own_address)
        self._sender = cleanup.enter_context(self._connect())

    def send(self, now: float) -> None:
        with suppress(OSError):  # a datagram that is refused is simply lost
            self._sender.send(_TIMESTAMP.pack(now))

    def receive(self) -> float:
        (sent_at,) = _TIMESTAMP.unpack(self.receiver.recv(_TIMESTAMP.size))
        return float(sent_at)


class _Connections(_Beats):
    """Each beat is a new connection, for a path whose rules deny UDP.

    Data on one connection would not do, since TCP's back-off would lengthen each gap.
    """

    socket_type = socket.SOCK_STREAM

    def __init__(self, route: Route, cleanup: ExitStack) -> None:
        super().__init__(route, cleanup)
        self.receiver.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.receiver.bind(self._own_address)
        self.receiver.listen(_MOST_OPEN_CONNECTIONS)
        self._open: deque[tuple[float, socket.socket]] = deque()

    def send(self, now: float) -> None:
        self._open.append((now, self._connect()))
        if len(self._open) > _MOST_OPEN_CONNECTIONS:
            _, oldest = self._open.popleft()
            oldest.close()

    def receive(self) -> float:
        accepted, (_, source_port) = self.receiver.accept()
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        accepted.close()
        for sent_at, sender in reversed(self._open):
            if sender.getsockname()[1] == source_port:
                return sent_at
        # NAT has changed its port, so assume that it is the oldest.
        sent_at, _ = self._open[0]
        return sent_at


@contextmanager
def longest_gap(route: Route) -> Iterator[Gap]:
    """Watch the route while the body of the `with` runs. Its traffic must pass before and after."""
    gap = Gap()
    beat_seconds = _BEAT_SECONDS * route.fabric.target.slowness
    to_watcher, to_agent = Pipe()
    with to_watcher, to_agent, ExitStack() as cleanup:
        beats = _Datagrams(route, cleanup) if route.may_send_udp else _Connections(route, cleanup)
        # The watcher has a process of its own, so that the agent's work cannot hold it up.
        with forked(lambda: _watch(beats, to_agent, beat_seconds)):
            _collect_waits(to_watcher, route, "is dead before it")
            start = time.monotonic()
            yield gap
            waits = _collect_waits(to_watcher, route, "does not come back after it")
            gap.seconds = max((length for _, length in waits), default=0)
            outages = tuple(
                (round(max(0, since - start), 4), round(length, 4))
                for since, length in sorted(waits)
                if length > beat_seconds
            )
            gap.timeline = Timeline(round(time.monotonic() - start, 4), outages)


def _collect_waits(watcher: Connection, route: Route, otherwise: str) -> list[_Wait]:
    """Wait until a new beat has got through, and return the longest gaps since the last call."""
    watcher.send(time.monotonic())
    if not watcher.poll(route.timeout):
        raise route.dead(f"the traffic beside an operation {otherwise}")
    return list(watcher.recv())


@scheduling.undisturbed()
def _watch(beats: _Beats, agent: Connection, beat_seconds: float) -> None:
    """Send beats for ever, and time the gaps between them.

    The agent asks by sending the present time. The answer waits until a beat that was sent after
    that time has arrived, and holds the longest gaps since the last answer.
    """
    waits: list[_Wait] = []
    next_beat = 0.0
    asked_at: float | None = None
    waiting_since: float | None = None
    events = select.poll()
    events.register(beats.receiver.fileno(), select.POLLIN)
    events.register(agent.fileno(), select.POLLIN)
    while True:
        now = time.monotonic()
        if now >= next_beat:
            beats.send(now)
            next_beat = now + beat_seconds
            if waiting_since is None:
                waiting_since = now
        for descriptor, _ in events.poll(1e3 * (next_beat - now)):
            if descriptor == agent.fileno():
                asked_at = agent.recv()
                next_beat = 0  # send one at once, so that the agent need not wait
                continue
            sent_at = beats.receive()
            if waiting_since is not None:
                waits.append((waiting_since, time.monotonic() - waiting_since))
                waiting_since = None
            if asked_at is not None and sent_at >= asked_at:
                shortest_first = sorted(waits, key=lambda wait: wait[1])
                agent.send(shortest_first[-_MOST_OUTAGES:])
                waits = []
                asked_at = None
