"""The time from adding a port to the arrival of its first packet."""

import select
import socket
import statistics
import time

from fabricbench.agent.fabric import SparePort
from fabricbench.agent.probes.base import Probe
from fabricbench.errors import FabricError
from fabricbench.model.workloads import Length, Reading

_PORTS = 3
_SECONDS_BETWEEN_PACKETS = 0.001
_TIMEOUTS = 6  # with thousands of ACLs, a controller computes for seconds


class PortUpProbe(Probe):
    def peak(self, length: Length) -> Reading:
        if not (make := self.route.fabric.make_spare_port):
            raise FabricError("port_up needs a fabric with OVN")
        return Reading(
            {"port_up": 1e3 * statistics.fmean(self._seconds(make()) for _ in range(_PORTS))}
        )

    def _seconds(self, spare: SparePort) -> float:
        route = self.route
        with route.fabric.namespaces[route.receiver.place.name].entered():
            receiver = socket.socket(type=socket.SOCK_DGRAM)
        with spare.namespace.entered():
            sender = socket.socket(type=socket.SOCK_DGRAM)
        with receiver, sender:
            receiver.bind((route.receiver.address, port := route.free_port()))
            arrivals = select.poll()
            arrivals.register(receiver, select.POLLIN)
            start = time.monotonic()
            spare.add()
            while time.monotonic() - start < _TIMEOUTS * route.timeout:
                sender.sendto(b"first", (route.destination, port))
                if arrivals.poll(1e3 * _SECONDS_BETWEEN_PACKETS):
                    return time.monotonic() - start
        raise route.dead("nothing arrives from a new port")
