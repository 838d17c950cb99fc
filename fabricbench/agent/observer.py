"""Watch a build while it runs a load: its counters, its tables and its profile."""

import time
from collections.abc import Sequence

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.profiler import Profiler
from fabricbench.model.evidence import Named, Observation


class Observer:
    def __init__(
        self, fabric: LiveFabric, drivers: Sequence[Driver], period_nanoseconds: int
    ) -> None:
        self._drivers = drivers
        self._profiler = Profiler(period_nanoseconds, fabric.target.clock, fabric.timeout)
        self._before = self._statistics()
        self._start = time.monotonic()

    def finish(self, flow: FlowProbe | None) -> Observation:
        """Without a flow that sends, the item is a second."""
        seconds, after = time.monotonic() - self._start, self._statistics()
        fills = {name: fill for each in self._drivers for name, fill in each.fills().items()}
        self._profiler.stop()
        rises = {name: total - self._before.get(name, 0) for name, total in after.items()}
        item, items, roles = "second", seconds, {}
        if flow and flow.slices:
            item = flow.item
            items, seconds = (sum(each[k] for each in flow.slices) for k in ("done", "seconds"))
            ends = {"sender": flow.senders, "receiver": flow.receivers}
            roles = {each.task.pid: role for role, group in ends.items() for each in group}
        counters = {name: rise for name, rise in rises.items() if rise > 0}
        return Observation(item, items, seconds, counters, fills, self._profiler.read(roles))

    def _statistics(self) -> dict[Named, int]:
        return {name: total for each in self._drivers for name, total in each.statistics().items()}
