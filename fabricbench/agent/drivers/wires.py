"""The rate, delay and loss of links."""

from fabricbench.agent.driver import Driver
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.host.programs import require
from fabricbench.topology import Wire

_QUEUE_MS = 20  # This much traffic can wait for a wire that has a rate.
_LEAST_BURST_BYTES = 16 * 1024
_MOST_PACKETS_IN_FLIGHT = 1_000_000  # netem's default of 1,000 would cap a long, fast wire.


class WireDriver(Driver):
    """Shapes each link that has a `Wire`, with qdiscs in both directions."""

    def configure(self) -> None:
        for link in self.topology.links:
            if link.wire:
                for namespace, interface in link.queues(self.topology.namespace_of):
                    self._shape(namespace, interface, link.wire)

    def _shape(self, namespace: str, interface: str, wire: Wire) -> None:
        """Add a wire's qdiscs to one interface, each as the child of the one before."""
        parent = ["root"]
        for number, qdisc in enumerate(_qdiscs(wire), start=1):
            position = ["dev", interface, *parent, "handle", f"{number}:"]
            argv = [require("tc"), "qdisc", "add", *position, *qdisc]
            try:
                self.fabric.namespaces[namespace].spawn(argv).finish(self.fabric.timeout)
            except FabricError as error:
                if "kind is unknown" not in str(error):
                    raise
                raise MissingPrerequisite(
                    f"this kernel has no {qdisc[0]}: boot a distribution's with --kernel"
                ) from None
            parent = ["parent", f"{number}:1"]


def _qdiscs(wire: Wire) -> list[list[str]]:
    """Return tc's arguments for each qdisc that a wire needs, the outermost first.

    netem hands a packet to its child once the delay is over.
    """
    qdiscs = []
    if wire.delay_ms or wire.loss:
        delay = f"{wire.delay_ms * 1000:.0f}us"
        loss = f"{100 * wire.loss:f}%"
        limit = str(_MOST_PACKETS_IN_FLIGHT)
        qdiscs.append(["netem", "limit", limit, "delay", delay, "loss", loss])
    if wire.mbit:
        bytes_per_millisecond = wire.mbit * 1000 / 8
        burst = f"{max(_LEAST_BURST_BYTES, bytes_per_millisecond):.0f}"
        rate = f"{wire.mbit * 1e6:.0f}bit"
        qdiscs.append(["tbf", "rate", rate, "burst", burst, "latency", f"{_QUEUE_MS}ms"])
    return qdiscs
