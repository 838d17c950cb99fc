"""VPP as a router between host-interfaces and vhost-user ports."""

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers.vpp_daemon import VppDaemon
from fabricbench.agent.vm.domain_xml import vhost_socket
from fabricbench.agent.vm.vhost_relay import relay
from fabricbench.host.qemu import kvm_available
from fabricbench.topology import Link, Port, VhostUser, Vpp
from fabricbench.topology.ipv6 import ipv6_address_for

# These are values of the enums in VPP's binary API.
_MODE_ETHERNET = 1
_FLAG_ADMIN_UP = 1
_RX_MODE_INTERRUPT = 2
_FLAG_QDISC_BYPASS = 1
_FLAG_CHECKSUM_AND_GSO = 2
# Version 3 of the packet socket hands over whole blocks, which adds 1.5 ms to a round trip.
_FLAG_PACKET_VERSION_2 = 8


class VppDriver(Driver):
    """Starts a VPP, and gives it an interface for each link that ends at the `Vpp` node."""

    _vpp: VppDaemon

    def create_nodes(self) -> None:
        self._vpp = VppDaemon(self.fabric)
        self.fabric.switches.append(self._vpp.process.task)

    def attach(self) -> None:
        for link in self.topology.links:
            for port in (link.a, link.b):
                if self.topology.is_a(port.node, Vpp):
                    self._add_interface(link, port)

    def start(self) -> None:
        """Put the vhost-user ports into interrupt mode.

        They would otherwise poll on a whole core, even while another fabric is measured.
        """
        if not self.topology.every(VhostUser):
            return
        for interface in self._vpp.call("sw_interface_vhost_user_dump"):
            index = interface.sw_if_index
            self._vpp.call("sw_interface_set_rx_mode", sw_if_index=index, mode=_RX_MODE_INTERRUPT)

    def dismantle(self) -> None:
        self._vpp.remove()

    def versions(self) -> dict[str, str]:
        return {"vpp": self._vpp.call("show_version").version, "vpp pages": self._vpp.pages}

    def counters(self) -> dict[str, float]:
        return self._vpp.interface_counters()

    def _add_interface(self, link: Link, port: Port) -> None:
        """Create VPP's end of a link, bring it up, and give it its addresses."""
        if isinstance(link, VhostUser):
            index = self._create_vhost_user(link)
        else:
            index = self._create_host_interface(port)
        self._vpp.call("sw_interface_set_flags", sw_if_index=index, flags=_FLAG_ADMIN_UP)
        if not port.address:
            return
        addresses = [port.address]
        if self.fabric.target.ipv6:
            addresses.append(ipv6_address_for(port.address))
        for address in addresses:
            self._vpp.call(
                "sw_interface_add_del_address", sw_if_index=index, is_add=True, prefix=address
            )

    def _create_vhost_user(self, link: VhostUser) -> int:
        """Create a vhost-user server for a VM, and return its interface's index."""
        socket = vhost_socket(link)
        if not kvm_available():  # An emulating QEMU needs a relay between it and VPP.
            socket = socket.with_suffix(".vpp")
            relay(vhost_socket(link), socket)
        reply = self._vpp.call(
            "create_vhost_user_if_v2",
            is_server=True,
            sock_filename=str(socket),
            enable_gso=self.topology.offloads,
        )
        return int(reply.sw_if_index)

    def _create_host_interface(self, port: Port) -> int:
        """Attach VPP to a Linux interface with a packet socket, and return its index in VPP."""
        flags = _FLAG_QDISC_BYPASS | _FLAG_PACKET_VERSION_2
        if self.topology.offloads:  # If this differs from the veth's, ping passes and TCP does not.
            flags |= _FLAG_CHECKSUM_AND_GSO
        reply = self._vpp.call(
            "af_packet_create_v3",
            mode=_MODE_ETHERNET,
            host_if_name=port.interface,
            use_random_hw_addr=True,
            flags=flags,
        )
        return int(reply.sw_if_index)
