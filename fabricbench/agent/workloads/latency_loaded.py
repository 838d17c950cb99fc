"""The round trip of a ping that waits in whatever queue a bulk flow builds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.base import Turn, tasks_of
from fabricbench.agent.probes.generated import GeneratedFlow
from fabricbench.agent.probes.route import Route
from fabricbench.model.declaring import coarse_workload, round_trip
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Load, Traffic, Workload


class _BackgroundBulk(GeneratedFlow):
    """A bulk flow that is only there to fill the queues. Nothing of it is measured."""

    def place(self) -> bool:
        """Leave it to the fair scheduler, since the pings must come first."""
        return False

    def seconds_to_send(self, size: int) -> float:
        """Estimate how long that many bytes take, at the rate that it had while warming."""
        return size * self._warming["seconds"] / max(1, self._warming["done"])

    @contextmanager
    def sending_for(self, seconds: float) -> Iterator[None]:
        """Send for that long, while the body of the `with` runs."""
        self.senders[0].tell(self.run_command(seconds))
        yield
        self.ask(self.senders[0], None, seconds)
        self.drain()


class BesideBulk(GeneratedFlow):
    """The generator sends pings, and a second pair of generators sends bulk TCP meanwhile."""

    def __init__(self, route: Route, load: Load, workload: Workload) -> None:
        super().__init__(route, load, workload)
        self._bulk = _BackgroundBulk(route, load, replace(workload, traffic=Traffic("bulk", ())))

    def open(self) -> None:
        super().open()
        self._bulk.open()

    def prepare(self) -> None:
        if not self.route.fabric.topology.has_own_kernels:
            # The pings are meant to wait for the fabric, and not for a core.
            scheduling.hurry(tasks_of([*self.senders, *self.receivers]))
        super().prepare()
        self._bulk.prepare()

    def run(self, turn: Turn) -> None:
        whole_seconds = turn.settle_seconds + turn.seconds
        share = 1.0
        most_bytes = self.route.environment.most_background_bytes
        if most_bytes:
            share = min(1, self._bulk.seconds_to_send(most_bytes) / whole_seconds)
        with self._bulk.sending_for(share * whole_seconds):
            self.slices.append(self.send(share * turn.seconds, share * turn.settle_seconds))

    def drain(self, seconds: float = 0) -> None:
        """Do not wait. The bulk flow waits for the switch, once it has stopped too."""

    def end(self) -> None:
        self._bulk.end()
        super().end()


WORKLOADS = [
    coarse_workload(
        # The tolerance is of the round trip plus 2 ms, since queues in a busy switch come and go.
        round_trip(
            "latency_loaded", "the round trip beside a bulk flow", tolerance=0.33, base=2000
        ),
        Traffic("pings", ("median",), beside_bulk=True),
        BesideBulk,
        order=170,
        form="unconstrained",
    ).feeling(Topic.QUEUEING)
]
