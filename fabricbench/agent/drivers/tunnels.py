"""The kernel's own tunnels: VXLAN, Geneve, GRE and WireGuard."""

import base64
import errno
import os
from dataclasses import replace
from typing import Any

from pyroute2 import NetlinkError, WireGuard

from fabricbench.agent.driver import Driver
from fabricbench.errors import MissingPrerequisite
from fabricbench.topology import Port, Tunnel

# These hold for an IPv4 underlay. WireGuard's figure is its default, which leaves room for IPv6.
_OVERHEAD_BYTES = {"vxlan": 50, "geneve": 50, "gre": 24, "wireguard": 80}
_VXLAN_PORT = 4789
_FIRST_WIREGUARD_PORT = 51820


class TunnelDriver(Driver):
    """Builds both ends of each `Tunnel`."""

    def configure(self) -> None:
        """Build and bring up the tunnels in order, since one may run inside an earlier one."""
        for number, tunnel in enumerate(self.topology.every(Tunnel), start=1):
            ends = (
                (tunnel.a, tunnel.a_underlay, tunnel.b_underlay),
                (tunnel.b, tunnel.b_underlay, tunnel.a_underlay),
            )
            for port, local, remote in ends:
                self._add_device(port, tunnel.kind, _attributes(tunnel.kind, number, local, remote))
                mtu = self._underlay_mtu(port, local) - _OVERHEAD_BYTES[tunnel.kind]
                self.fabric.bring_up(replace(port, mtu=port.mtu or mtu))
            if tunnel.kind == "wireguard":
                self._exchange_keys(tunnel, _FIRST_WIREGUARD_PORT + number)

    def _underlay_mtu(self, port: Port, local: str) -> int:
        """Return the MTU of the interface that has a tunnel's local address."""
        namespace = self.fabric.namespace_of(port)
        (address,) = namespace.netlink.get_addr(address=local)
        return namespace.mtu(address.get("label"))

    def _add_device(self, port: Port, kind: str, attributes: dict[str, Any]) -> None:
        netlink = self.fabric.namespace_of(port).netlink
        try:
            netlink.link("add", ifname=port.interface, kind=kind, **attributes)
        except NetlinkError as error:
            if error.code != errno.EOPNOTSUPP:
                raise
            raise MissingPrerequisite(
                f"this kernel has no {kind}: boot a distribution's with --kernel"
            ) from None

    def _exchange_keys(self, tunnel: Tunnel, udp_port: int) -> None:
        """Give each end of a WireGuard tunnel a new key, and make it the other end's peer."""
        a_public_key = self._set_new_key(tunnel.a, udp_port)
        b_public_key = self._set_new_key(tunnel.b, udp_port)
        self._add_peer(tunnel.a, b_public_key, tunnel.b_underlay, udp_port)
        self._add_peer(tunnel.b, a_public_key, tunnel.a_underlay, udp_port)

    def _set_new_key(self, port: Port, udp_port: int) -> str:
        """Give a WireGuard device a random private key and its port. Return its public key."""
        with self.fabric.namespace_of(port).entered(), WireGuard() as wireguard:
            private_key = base64.b64encode(os.urandom(32)).decode()
            wireguard.set(port.interface, private_key=private_key, listen_port=udp_port)
            (device,) = wireguard.info(port.interface)
            return str(device.get("WGDEVICE_A_PUBLIC_KEY").decode())

    def _add_peer(self, port: Port, public_key: str, address: str, udp_port: int) -> None:
        peer = {
            "public_key": public_key,
            "endpoint_addr": address,
            "endpoint_port": udp_port,
            "allowed_ips": ["0.0.0.0/0", "::/0"],
        }
        with self.fabric.namespace_of(port).entered(), WireGuard() as wireguard:
            wireguard.set(port.interface, peer=peer)


def _attributes(kind: str, number: int, local: str, remote: str) -> dict[str, Any]:
    """Return pyroute2's arguments for one end of a tunnel. `number` becomes its VNI."""
    by_kind: dict[str, dict[str, Any]] = {
        "vxlan": {"id": number, "local": local, "group": remote, "port": _VXLAN_PORT},
        "geneve": {"id": number, "remote": remote},
        "gre": {"local": local, "remote": remote, "ttl": 64},
        "wireguard": {},
    }
    return {f"{kind}_{name}": value for name, value in by_kind[kind].items()}
