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

# Over IPv4. WireGuard's is its own default, which leaves room for IPv6.
_OVERHEAD_BYTES = {"vxlan": 50, "geneve": 50, "gre": 24, "wireguard": 80}
_VXLAN_PORT, _FIRST_WIREGUARD_PORT = 4789, 51820


class TunnelDriver(Driver):
    def configure(self) -> None:
        """A tunnel may run inside an earlier one."""
        for number, tunnel in enumerate(self.topology.every(Tunnel), start=1):
            ends = (
                (tunnel.a, tunnel.a_underlay, tunnel.b_underlay),
                (tunnel.b, tunnel.b_underlay, tunnel.a_underlay),
            )
            for port, local, remote in ends:
                self._add(port, tunnel.kind, _attributes(tunnel.kind, number, local, remote))
                namespace = self.fabric.namespace_of(port)
                (address,) = namespace.netlink.get_addr(address=local)
                mtu = namespace.mtu(address.get("label")) - _OVERHEAD_BYTES[tunnel.kind]
                self.fabric.bring_up(replace(port, mtu=port.mtu or mtu))
            if tunnel.kind == "wireguard":
                self._exchange_keys(tunnel, _FIRST_WIREGUARD_PORT + number)

    def _add(self, port: Port, kind: str, attributes: dict[str, Any]) -> None:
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
        public_keys = []
        for port in (tunnel.a, tunnel.b):
            with self.fabric.namespace_of(port).entered(), WireGuard() as wireguard:
                secret = base64.b64encode(os.urandom(32)).decode()
                wireguard.set(port.interface, private_key=secret, listen_port=udp_port)
                (device,) = wireguard.info(port.interface)
                public_keys.append(device.get("WGDEVICE_A_PUBLIC_KEY").decode())
        remotes = (tunnel.b_underlay, tunnel.a_underlay)
        for port, key, remote in zip((tunnel.a, tunnel.b), public_keys[::-1], remotes, strict=True):
            peer = {"public_key": key, "endpoint_addr": remote, "endpoint_port": udp_port}
            with self.fabric.namespace_of(port).entered(), WireGuard() as wireguard:
                wireguard.set(port.interface, peer=peer | {"allowed_ips": ["0.0.0.0/0", "::/0"]})


def _attributes(kind: str, number: int, local: str, remote: str) -> dict[str, Any]:
    by_kind: dict[str, dict[str, Any]] = {
        "vxlan": {"id": number, "local": local, "group": remote, "port": _VXLAN_PORT},
        "geneve": {"id": number, "remote": remote},
        "gre": {"local": local, "remote": remote, "ttl": 64},
        "wireguard": {},
    }
    return {f"{kind}_{name}": value for name, value in by_kind[kind].items()}
