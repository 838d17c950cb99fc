"""The longest time for which a fabric carries nothing, while something is done to it."""

import select
import socket
import struct
import time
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
_SENT = struct.Struct("d")
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_MOST_OUTAGES = 50
_MOST_OPEN = 50  # so each is closed before it would send its SYN again


@dataclass
class Gap:
    seconds: float = 0
    timeline: Timeline | None = None


class _Datagrams:
    """Each beat is one."""

    kind = socket.SOCK_DGRAM

    def __init__(self, route: Route, undo: ExitStack) -> None:
        self._sending = route.fabric.namespaces[route.sender.place.name]
        with route.fabric.namespaces[route.receiver.place.name].entered():
            self.receiver = undo.enter_context(socket.socket(type=self.kind))
        self._goal = route.destination, route.free_port()
        self.prepare((route.receiver.address, self._goal[1]), undo)

    def prepare(self, own: tuple[str, int], undo: ExitStack) -> None:
        self.receiver.bind(own)
        self._sender = undo.enter_context(self._socket())

    def send(self, now: float) -> None:
        with suppress(OSError):  # a refused one is a lost one
            self._sender.send(_SENT.pack(now))

    def receive(self) -> float:
        """When the next one was sent."""
        return float(_SENT.unpack(self.receiver.recv(_SENT.size))[0])

    def _socket(self) -> socket.socket:
        with self._sending.entered():
            sender = socket.socket(type=self.kind | socket.SOCK_NONBLOCK)
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        sender.connect_ex(self._goal)
        return sender


class _Connections(_Datagrams):
    """Where the rules deny UDP. One connection would add its own back-off to a gap."""

    kind = socket.SOCK_STREAM

    def prepare(self, own: tuple[str, int], undo: ExitStack) -> None:
        self.receiver.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.receiver.bind(own)
        self.receiver.listen(_MOST_OPEN)
        self._open: deque[tuple[float, socket.socket]] = deque()

    def send(self, now: float) -> None:
        self._open.append((now, self._socket()))
        if len(self._open) > _MOST_OPEN:
            self._open.popleft()[1].close()

    def receive(self) -> float:
        accepted, (_, port) = self.receiver.accept()
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        accepted.close()
        own = (sent for sent, each in reversed(self._open) if each.getsockname()[1] == port)
        return next(own, self._open[0][0])  # its port may have been translated


@contextmanager
def longest_gap(route: Route) -> Iterator[Gap]:
    """A process of its own sends on each beat, so that the agent cannot hold it up."""
    gap, (ours, theirs) = Gap(), Pipe()
    beat_seconds = _BEAT_SECONDS * route.fabric.target.slowness
    with ours, theirs, ExitStack() as undo:
        kind = _Connections if route.permit and not route.permit.has_udp else _Datagrams
        beats = kind(route, undo)
        with forked(lambda: _watch(beats, theirs, beat_seconds)):
            _ask(ours, route, "is dead before it")
            start = time.monotonic()
            yield gap
            waits = _ask(ours, route, "does not come back after it")
            gap.seconds = max((length for _, length in waits), default=0)
            outages = (
                (round(max(0, since - start), 4), round(length, 4))
                for since, length in sorted(waits)
                if length > beat_seconds
            )
            gap.timeline = Timeline(round(time.monotonic() - start, 4), tuple(outages))


def _ask(watcher: Connection, route: Route, otherwise: str) -> list[tuple[float, float]]:
    watcher.send(time.monotonic())
    if not watcher.poll(route.timeout):
        raise route.dead(f"the traffic beside an operation {otherwise}")
    return list(watcher.recv())


@scheduling.undisturbed()
def _watch(beats: _Datagrams, agent: Connection, beat_seconds: float) -> None:
    """Once a beat from after a question has come, it answers with the longest gaps since the last.

    A gap starts when a beat is sent, so a sender that is late makes none.
    """
    waits, due, asked, waiting_since = list[tuple[float, float]](), 0.0, None, None
    events = select.poll()
    for each in (beats.receiver.fileno(), agent.fileno()):
        events.register(each, select.POLLIN)
    while True:
        if (now := time.monotonic()) >= due:
            beats.send(now)
            due, waiting_since = now + beat_seconds, waiting_since or now
        for descriptor, _ in events.poll(1e3 * (due - now)):
            if descriptor == agent.fileno():
                asked, due = agent.recv(), 0
                continue
            sent = beats.receive()
            if waiting_since:
                waits.append((waiting_since, time.monotonic() - waiting_since))
                waiting_since = None
            if asked and sent >= asked:
                agent.send(sorted(waits, key=lambda each: each[1])[-_MOST_OUTAGES:])
                waits, asked = [], None
