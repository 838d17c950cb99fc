"""VPP as a router between host-interfaces and vhost-user ports."""

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers.vpp_daemon import VppDaemon
from fabricbench.agent.vm.domain_xml import vhost_socket
from fabricbench.agent.vm.vhost_relay import relay
from fabricbench.host.qemu import kvm_available
from fabricbench.topology import Link, Port, VhostUser, Vpp
from fabricbench.topology.ipv6 import twin

_ETHERNET, _ADMIN_UP, _INTERRUPT = 1, 1, 2
# Version 3 of the packet socket hands over whole blocks, which adds 1.5 ms to a round trip.
_QDISC_BYPASS, _CHECKSUM_AND_GSO, _VERSION_2 = 1, 2, 8


class VppDriver(Driver):
    _vpp: VppDaemon

    def create_nodes(self) -> None:
        self._vpp = VppDaemon(self.fabric)
        self.fabric.switches.append(self._vpp.process.task)

    def attach(self) -> None:
        for link in self.topology.links:
            for port in (link.a, link.b):
                if self.topology.is_a(port.node, Vpp):
                    self._add(link, port)

    def start(self) -> None:
        """A vhost-user port would poll a whole core, in other fabrics' turns too."""
        if self.topology.every(VhostUser):
            for each in self._vpp.call("sw_interface_vhost_user_dump"):
                index = each.sw_if_index
                self._vpp.call("sw_interface_set_rx_mode", sw_if_index=index, mode=_INTERRUPT)

    def dismantle(self) -> None:
        self._vpp.remove()

    def versions(self) -> dict[str, str]:
        return {"vpp": self._vpp.call("show_version").version, "vpp pages": self._vpp.pages}

    def counters(self) -> dict[str, float]:
        return self._vpp.interface_counters()

    def _add(self, link: Link, port: Port) -> None:
        vpp, offloads = self._vpp, self.topology.offloads
        if isinstance(link, VhostUser):
            socket = vhost_socket(link)
            if not kvm_available():
                socket = socket.with_suffix(".vpp")
                relay(vhost_socket(link), socket)
            made = vpp.call(
                "create_vhost_user_if_v2",
                is_server=True,
                sock_filename=str(socket),
                enable_gso=offloads,
            )
        else:
            made = vpp.call(
                "af_packet_create_v3",
                mode=_ETHERNET,
                host_if_name=port.interface,
                use_random_hw_addr=True,
                # If this differs from the veth's offloads, ping passes and TCP does not.
                flags=_QDISC_BYPASS | _VERSION_2 | _CHECKSUM_AND_GSO * offloads,
            )
        index = made.sw_if_index
        vpp.call("sw_interface_set_flags", sw_if_index=index, flags=_ADMIN_UP)
        if port.address:
            for each in [port.address] + [twin(port.address)] * self.fabric.target.ipv6:
                vpp.call(
                    "sw_interface_add_del_address", sw_if_index=index, is_add=True, prefix=each
                )
