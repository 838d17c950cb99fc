"""The longest time for which a fabric carries nothing, while something is done to it."""

import select
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from fabricbench.agent.operations.lockstep import forked
from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.route import Route

_BEAT_SECONDS = 0.01
_SENT = struct.Struct("d")


@dataclass
class Gap:
    seconds: float = 0


@contextmanager
def longest_gap(route: Route) -> Iterator[Gap]:
    """A process of its own sends a datagram on each beat, so that the agent cannot hold it up."""
    gap, (ours, theirs) = Gap(), Pipe()
    with (
        ours,
        theirs,
        _socket(route, route.sender.place.name) as sender,
        _socket(route, route.receiver.place.name) as receiver,
    ):
        receiver.bind((route.receiver.address, route.free_port()))
        sender.connect((route.destination, receiver.getsockname()[1]))
        with forked(lambda: _watch(sender, receiver, theirs)):
            _ask(ours, route, "is dead before it")
            yield gap
            gap.seconds = _ask(ours, route, "does not come back after it")


def _socket(route: Route, node: str) -> socket.socket:
    with route.fabric.namespaces[node].entered():
        return socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)


def _ask(watcher: Connection, route: Route, otherwise: str) -> float:
    watcher.send(time.monotonic())
    if not watcher.poll(route.timeout):
        raise route.dead(f"the traffic beside an operation {otherwise}")
    return float(watcher.recv())


@scheduling.undisturbed()
def _watch(sender: socket.socket, receiver: socket.socket, agent: Connection) -> None:
    """Once a datagram from after a question has come, it answers with the gap since the last.

    A gap starts when a datagram is sent, so a sender that is late makes none.
    """
    longest, due, asked, waiting_since = 0.0, 0.0, None, None
    events = select.poll()
    for each in (receiver.fileno(), agent.fileno()):
        events.register(each, select.POLLIN)
    while True:
        if (now := time.monotonic()) >= due:
            with suppress(OSError):  # a refused one is a lost one
                sender.send(_SENT.pack(now))
            due, waiting_since = now + _BEAT_SECONDS, waiting_since or now
        for descriptor, _ in events.poll(1e3 * (due - now)):
            if descriptor == agent.fileno():
                asked, due = agent.recv(), 0
                continue
            (sent,) = _SENT.unpack(receiver.recv(_SENT.size))
            if waiting_since:
                longest, waiting_since = max(longest, time.monotonic() - waiting_since), None
            if asked and sent >= asked:
                agent.send(longest)
                longest, asked = 0, None
