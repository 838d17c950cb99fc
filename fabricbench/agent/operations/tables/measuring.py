"""The operation that fills one of the kernel's tables, uses it, and empties it."""

import socket
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import repeat

from fabricbench.agent.operations.base import Operation
from fabricbench.agent.operations.tables import memory
from fabricbench.agent.operations.tables.by_tool import run_lines
from fabricbench.agent.operations.tables.kinds import TABLES
from fabricbench.agent.operations.tables.store import (
    GATEWAY,
    GATEWAY6,
    GATEWAY_MAC,
    OUT,
    OWN_ADDRESS,
    PAYLOAD,
    SINK,
    Packets,
)
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.model.workloads import MEGABYTES_OF, Reading

_SIZES_APART = 4
"""The table is measured at its size, and at this fraction of it."""
_CHANGES = 3
_BATCHES, _PACKETS_OF_A_BATCH = 5, 40


class KernelTable(Operation):
    """Each figure is CPU time, so that no wait for a lock or for RCU counts as work."""

    works_in_the_agent = True

    def prepare(self) -> None:
        self._table = TABLES[self.load.workload]
        self._store = self._table.store(self)
        self._entries = 0
        self._figures: dict[str, float] = {}
        self._undoing = ExitStack()
        try:
            self._add_link()
            self._store.open()
            self._undoing.callback(self._store.close)
            self._add(1)
        except (FabricError, MissingPrerequisite) as error:
            self.close()
            raise self.route.dead(
                f"this kernel or its tools lack {self._table.entries}: {error}"
            ) from None
        if self._profiled_figure not in ("", "_fill", "_memory"):
            self._add(self._table.size - self._entries)

    def take_turn(self, seconds: float, settle_seconds: float = 0) -> None:
        start = time.monotonic()
        if self.load.only_metric:
            self._repeat_for_a_profile()
        else:
            turn = self._next_turn(seconds, settle_seconds)
            self.run(turn)
            self.check(turn)
        self.slices.append({"done": 1, "seconds": time.monotonic() - start})

    def read(self) -> Reading:
        values = {self.load.workload + suffix: value for suffix, value in self._figures.items()}
        return Reading(values, counts=dict(self.counts), carried={"operation": 1})

    def close(self) -> None:
        # After work that was not done, the table is not as we know it, and a tool may refuse.
        with suppress(FabricError), self._undoing:
            if self._entries:
                self._store.empty(range(self._entries))

    def run(self, turn: int) -> None:
        size, figures = self._table.size, self._figures
        with self._measuring_memory():
            figures["_fill"] = self._milliseconds(lambda: self._add(size // _SIZES_APART))
            small_change, small_packet = self._change(), self._packet()
            figures["_fill"] += self._milliseconds(lambda: self._add(size - self._entries))
        figures[""], packet = self._change(), self._packet()
        figures["_growth"] = _projected(small_change, figures[""])
        if self._table.has_packets:
            figures |= {"_packet": packet, "_packet_growth": _projected(small_packet, packet)}
        figures["_dump"] = self._milliseconds(self._dump)
        figures["_empty"] = self._milliseconds(self._empty)

    def check(self, turn: int) -> None:
        """Show that the table is empty again. `run` has seen it full, by a dump and by packets."""
        self.expect_soon(lambda: not self._store.count(), f"some {self._table.entries} are left")

    @property
    def _profiled_figure(self) -> str:
        """The suffix of the one metric that a diagnosis looks into, if it does."""
        metric = self.load.only_metric
        return (metric.removeprefix(self.load.workload) or "_growth") if metric else ""

    def _repeat_for_a_profile(self) -> None:
        """Do only the step that has got slower, which the others would hide in a profile."""
        figure = self._profiled_figure
        if figure in ("_fill", "_memory"):
            self._add(self._table.size)
        elif figure.startswith("_packet"):
            self._packet(batches=20 * _BATCHES)
        else:
            {"_growth": self._change, "_dump": self._dump, "_empty": self._empty}[figure]()

    # The steps.

    def _add(self, count: int) -> None:
        self._store.add(range(self._entries, self._entries + count))
        self._entries += count

    def _change(self) -> float:
        """Return the cost of adding a few entries. The least of several tries has no hiccup."""
        count = min(self._store.changes_at_once, max(1, self._table.size // 20))
        return min(self._milliseconds(lambda: self._add(count)) for _ in range(_CHANGES))

    def _dump(self) -> None:
        self.expect(self._table.entries, self._store.count(), self._entries)

    def _empty(self) -> None:
        entries, self._entries = range(self._entries), 0
        self._store.empty(entries)

    def _packet(self, batches: int = _BATCHES) -> float:
        """Return the microseconds of a packet. A list finds its first or its last entry last."""
        if not self._table.has_packets:
            return 0
        with ExitStack() as sockets, suppress(OSError):
            if self._arrives(self._store.packets_for(self._entries + 1, sockets)):
                raise self.not_done("a packet gets through without its entry")
        worst = 0.0
        for entry in (0, self._entries - 1):
            with ExitStack() as sockets:
                packets = self._store.packets_for(entry, sockets)
                if not self._arrives(packets):
                    raise self.not_done("an entry's packet does not get through")
                worst = max(worst, min(_seconds_of_a_batch(packets) for _ in range(batches)))
        return 1e6 * worst / _PACKETS_OF_A_BATCH

    def _arrives(self, packets: Packets) -> bool:
        with self._store.watching_the_sink() as sink, suppress(OSError):
            receiver = packets.arrive_at or sink
            packets.send(PAYLOAD)
            return any(PAYLOAD in packet for packet in _waiting_at(receiver))
        return False

    def _milliseconds(self, step: Callable[[], None]) -> float:
        before = self._store.cpu_seconds
        step()
        return 1e3 * (self._store.cpu_seconds - before)

    @contextmanager
    def _measuring_memory(self) -> Iterator[None]:
        if not self.fabric.target.kernel:
            yield
            return
        before = memory.megabytes_once_steady()
        yield
        rises = {part: now - before[part] for part, now in memory.megabytes_once_steady().items()}
        self._figures["_memory"] = max(0, sum(rises.values()))
        self.counts |= {MEGABYTES_OF + part: max(0, rise) for part, rise in rises.items()}

    def _add_link(self) -> None:
        run_lines(self, [f"ip link add name {OUT} up type veth peer name {SINK}"])
        self._undoing.callback(run_lines, self, [f"ip link del {OUT}"])
        lines = [
            f"ip link set {SINK} up",
            f"ip address add {OWN_ADDRESS}/24 dev {OUT}",
            f"ip neigh add {GATEWAY} lladdr {GATEWAY_MAC} dev {OUT}",
        ]
        if self.load.workload.endswith("_ipv6"):
            self.fabric.host.turn_ipv6_on(OUT)
            lines += (
                f"ip address add fd20::1/64 dev {OUT} nodad",
                f"ip neigh add {GATEWAY6} lladdr {GATEWAY_MAC} dev {OUT}",
            )
        run_lines(self, lines)


def _seconds_of_a_batch(packets: Packets) -> float:
    """Send some packets. Each is through by the time that its call returns, so nothing waits."""
    start = time.perf_counter()
    deque(map(packets.send, repeat(PAYLOAD, _PACKETS_OF_A_BATCH)), maxlen=0)
    seconds = time.perf_counter() - start
    if packets.arrive_at:
        _waiting_at(packets.arrive_at)
    return seconds


def _waiting_at(receiver: socket.socket) -> list[bytes]:
    waiting = []
    with suppress(BlockingIOError):
        while True:
            waiting.append(receiver.recv(1500, socket.MSG_DONTWAIT))
    return waiting


def _projected(when_small: float, when_full: float) -> float:
    """Return a cost at four times the size, if it goes on rising in a straight line.

    A ratio of the two would call it a harm if only the small table had got quicker.
    """
    return when_full + _SIZES_APART * max(0, when_full - when_small)
