"""The rate, delay and loss of links."""

from fabricbench.agent.driver import Driver
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.host.programs import require
from fabricbench.topology import Wire

_QUEUE_MS = 20  # of traffic waits for a wire that has a rate
_LEAST_BURST_BYTES = 16 * 1024
_IN_FLIGHT = 1_000_000  # packets; netem's own 1,000 would cap a long, fast wire


class WireDriver(Driver):
    def configure(self) -> None:
        for link, wire in ((each, each.wire) for each in self.topology.links if each.wire):
            for namespace, interface in link.queues(self.topology.namespace_of):
                self._shape(namespace, interface, wire)

    def _shape(self, namespace: str, interface: str, wire: Wire) -> None:
        parent = ["root"]
        for number, qdisc in enumerate(_qdiscs(wire), start=1):
            argv = [
                require("tc"),
                "qdisc",
                "add",
                "dev",
                interface,
                *parent,
                "handle",
                f"{number}:",
            ]
            try:
                self.fabric.namespaces[namespace].spawn([*argv, *qdisc]).finish(self.fabric.timeout)
            except FabricError as error:
                if "kind is unknown" not in str(error):
                    raise
                raise MissingPrerequisite(
                    f"this kernel has no {qdisc[0]}: boot a distribution's with --kernel"
                ) from None
            parent = ["parent", f"{number}:1"]


def _qdiscs(wire: Wire) -> list[list[str]]:
    """The outermost first. netem hands a packet to its child once the delay is over."""
    found = []
    if wire.delay_ms or wire.loss:
        harm = ["delay", f"{wire.delay_ms * 1000:.0f}us", "loss", f"{100 * wire.loss:f}%"]
        found.append(["netem", "limit", str(_IN_FLIGHT), *harm])
    if wire.mbit:
        bytes_a_millisecond = wire.mbit * 1000 / 8
        burst = f"{max(_LEAST_BURST_BYTES, bytes_a_millisecond):.0f}"
        rate = f"{wire.mbit * 1e6:.0f}bit"
        found.append(["tbf", "rate", rate, "burst", burst, "latency", f"{_QUEUE_MS}ms"])
    return found
