"""Watch a running fabric while it carries a load: its counters, its tables and its profile."""

import os
import time
from collections.abc import Sequence

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.probes.base import Probe
from fabricbench.agent.profiler import Profiler
from fabricbench.environments import environment_of
from fabricbench.model.evidence import CounterName, Fill, Observation


class Observer:
    """Watches a fabric from the moment at which it is made until `finish`."""

    def __init__(
        self, fabric: LiveFabric, drivers: Sequence[Driver], period_nanoseconds: int
    ) -> None:
        self._drivers = drivers
        timer_rates = environment_of(fabric.target).profile_settings.timer_rates
        self._profiler = Profiler(period_nanoseconds, timer_rates, fabric.timeout)
        self._counters_at_start = self._read_counters()
        self._start = time.monotonic()

    def finish(self, flow: Probe | None) -> Observation:
        """Stop, and return what was seen. Unless a flow has sent, the unit of work is a second."""
        seconds = time.monotonic() - self._start
        rises = self._counter_rises()
        fills = self._read_fills()
        self._profiler.stop()
        if not flow or not flow.slices:
            return Observation("second", seconds, seconds, rises, fills, self._profiler.read({}))
        roles = {sender.task.pid: "sender" for sender in flow.senders}
        roles |= {receiver.task.pid: "receiver" for receiver in flow.receivers}
        if flow.works_in_the_agent:
            roles[os.getpid()] = "sender"
        return Observation(
            item=flow.item,
            items=sum(turn["done"] for turn in flow.slices),
            seconds=sum(turn["seconds"] for turn in flow.slices),
            counters=rises,
            fills=fills,
            recording=self._profiler.read(roles),
        )

    def _counter_rises(self) -> dict[CounterName, int]:
        """Return the counters that have risen since the start, each with its rise."""
        rises = {}
        for name, total in self._read_counters().items():
            rise = total - self._counters_at_start.get(name, 0)
            if rise > 0:
                rises[name] = rise
        return rises

    def _read_counters(self) -> dict[CounterName, int]:
        totals: dict[CounterName, int] = {}
        for driver in self._drivers:
            totals |= driver.statistics()
        return totals

    def _read_fills(self) -> dict[CounterName, Fill]:
        fills: dict[CounterName, Fill] = {}
        for driver in self._drivers:
            fills |= driver.fills()
        return fills
