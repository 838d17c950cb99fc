"""The time from adding a port to the arrival of its first packet."""

import select
import socket
import statistics
import time

from fabricbench.agent.fabric import SparePort
from fabricbench.agent.probes.base import Probe
from fabricbench.errors import FabricError
from fabricbench.model.declaring import wait
from fabricbench.model.workloads import Length, Reading, Workload

_PORTS = 3
_MILLISECONDS_BETWEEN_PACKETS = 1
_TIMEOUTS_TO_WAIT = 6  # with thousands of ACLs, a controller computes for seconds


class PortUpProbe(Probe):
    """The probe adds a few ports to OVN, one after another, and gives their mean time."""

    def peak(self, length: Length) -> Reading:
        make_spare_port = self.route.fabric.make_spare_port
        if not make_spare_port:
            raise FabricError("port_up needs a fabric with OVN")
        seconds = [self._seconds_to_first_packet(make_spare_port()) for _ in range(_PORTS)]
        return Reading({"port_up": 1e3 * statistics.fmean(seconds)})

    def _seconds_to_first_packet(self, spare: SparePort) -> float:
        """Add the port, and send from it until a datagram reaches the route's receiver."""
        route = self.route
        with route.fabric.namespaces[route.receiver.place.name].entered():
            receiver = socket.socket(type=socket.SOCK_DGRAM)
        with spare.namespace.entered():
            sender = socket.socket(type=socket.SOCK_DGRAM)
        with receiver, sender:
            port = route.free_port("udp")
            receiver.bind((route.receiver.address, port))
            arrivals = select.poll()
            arrivals.register(receiver, select.POLLIN)
            start = time.monotonic()
            spare.add()
            while time.monotonic() - start < _TIMEOUTS_TO_WAIT * route.timeout:
                sender.sendto(b"first", (route.destination, port))
                if arrivals.poll(_MILLISECONDS_BETWEEN_PACKETS):
                    return time.monotonic() - start
        raise route.dead("nothing arrives from a new port")


WORKLOADS = [
    Workload(
        "port_up",
        # Three daemons wake one another, so one port in several takes far longer than the rest.
        (wait("port_up", "the wait for a new port's first packet", tolerance=0.33, base=0),),
        probe=PortUpProbe,
        order=500,
        has_directions=False,
        is_special=True,
    )
]
