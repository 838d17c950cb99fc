"""Pods that real CNI plugins attach, called as a container runtime calls them."""

import ipaddress
import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from fabricbench.agent import shield
from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import IPV6_OFF, NetworkNamespace
from fabricbench.errors import BadInput, FabricError, NeedsRoot
from fabricbench.host import cni, linux
from fabricbench.host.programs import SEARCH_PATH, require
from fabricbench.model.evidence import Attributes, Setting
from fabricbench.model.images import SCRATCH
from fabricbench.topology import HOST, CniLink, CniNetwork

_STATE = Path("/var/lib/cni")
_WRITTEN_BY_PLUGINS = ("/var/lib", "/var/log", "/etc")
_TIMEOUTS_PER_CALL = 3  # portmap runs iptables several times for each port.


class CniDriver(Driver):
    """Attaches pods to each `CniNetwork` by calling the network's chain of plugins."""

    def __init__(self, fabric: LiveFabric) -> None:
        super().__init__(fabric)
        mapped_user_ids = Path("/proc/self/uid_map").read_text().split()[2]
        if mapped_user_ids == "1":  # This is the sandbox of a user without root.
            raise NeedsRoot("CNI plugins need root: run it with sudo")
        self._state = SCRATCH / "cni"
        self._networks = {network.name: network for network in self.topology.every(CniNetwork)}
        self._chains = {name: self._chain_of(network) for name, network in self._networks.items()}

    def attach(self) -> None:
        self._state.mkdir(exist_ok=True)
        for chain in self._chains.values():
            self._add_masters(chain)
        for route in self.topology.routes:  # A plugin may look for the host's routes.
            if route.node == HOST and route.gateway:
                self.fabric.host.netlink.route("add", dst=route.destination, gateway=route.gateway)
        for link in self.topology.every(CniLink):
            network = self._networks[link.b.node]
            try:
                self._attach_pod(link, network)
            except FabricError as error:
                raise FabricError(f"{self._source(network)}: {error}") from None

    def versions(self) -> dict[str, str]:
        """Name the user's --cni file, if a network was made from it."""
        for network in self._networks.values():
            if network.configuration is None:
                return {"cni": self._source(network)}
        return {}

    def configuration(self) -> Iterator[Setting]:
        for name, chain in self._chains.items():
            values = {"plugins": ", ".join(plugin["type"] for plugin in chain.plugins)}
            for plugin in chain.plugins:
                for key, value in plugin.items():
                    if key not in ("type", "name"):
                        values[f"{plugin['type']} {key}"] = json.dumps(value)
            yield Attributes("cni", name, "CNI", values)

    def _chain_of(self, network: CniNetwork) -> cni.Chain:
        """Parse a network's configuration, or else the user's file, and require its programs."""
        users_file = self.fabric.target.cni
        text = network.configuration or ""
        if not text and users_file:
            text = users_file.text
        try:
            chain = cni.parse(text)
        except BadInput as error:
            cause = error if network.configuration or users_file else "it needs --cni=FILE"
            raise FabricError(f"{self._source(network)}: {cause}") from None
        for name in chain.programs:
            cni.find_plugin(name, self.fabric.target.cni_path)
        if "portmap" in chain.programs:
            require("iptables")
        return chain

    def _source(self, network: CniNetwork) -> str:
        """Say where a network's configuration comes from, for messages."""
        users_file = self.fabric.target.cni
        if users_file and not network.configuration:
            return str(users_file.path)
        return f"CNI network {network.name}"

    def _add_masters(self, chain: cni.Chain) -> None:
        """Make a veth pair to stand in for each NIC of the user's machine that a plugin names."""
        host = self.fabric.host
        masters = {str(plugin["master"]) for plugin in chain.plugins if plugin.get("master")}
        for master in masters:
            if master in host.interfaces():
                continue
            peer = f"wire{len(host.interfaces())}"
            host.netlink.link("add", kind="veth", ifname=master, peer=peer)
            for end in (master, peer):
                host.netlink.link("set", index=host.index(end), state="up")

    def _attach_pod(self, link: CniLink, network: CniNetwork) -> None:
        """Call each plugin of the network for one pod, and record the addresses that it gets."""
        chain = self._chains[network.name]
        pod = self.fabric.namespace_of(link.a)
        has_ipv6_addresses = "::" in json.dumps(chain.plugins)
        if has_ipv6_addresses:
            for namespace in (self.fabric.host, pod):
                namespace.set_sysctl(IPV6_OFF, "0")
        is_receiver = link.a.node == self.topology.receiver
        host_ports = self.fabric.target.ports_to_publish(network.host_ports if is_receiver else 0)
        result: dict[str, Any] = {}
        for plugin in chain.plugins:
            result = self._call(self._request(plugin, result, host_ports), pod, link.a.interface)
        addresses = _addresses_by_ip_version(result)
        if 4 not in addresses:
            raise FabricError('its plugins give a pod no IPv4 address; the first needs an "ipam"')
        if addresses[4] in self.fabric.addresses.values():
            raise FabricError(f"its plugins give two pods the same address, {addresses[4]}")
        self.fabric.addresses[link.a.node] = addresses[4]
        if 6 in addresses:
            self.fabric.addresses6[link.a.node] = addresses[6]
        self.fabric.bring_up(link.a)

    def _request(
        self, plugin: dict[str, Any], previous_result: dict[str, Any], host_ports: Sequence[int]
    ) -> dict[str, Any]:
        """Return a plugin's configuration, with what a container runtime would add to it."""
        request = dict(plugin)
        if previous_result:
            request["prevResult"] = previous_result
        if "dataDir" in plugin.get("ipam", {}):  # That folder holds the user's own leases.
            request["ipam"] = plugin["ipam"] | {"dataDir": str(self._state)}
        if host_ports and plugin.get("capabilities", {}).get("portMappings"):
            mappings = [
                {"hostPort": port, "containerPort": port, "protocol": protocol}
                for port, protocol in product(host_ports, ("tcp", "udp"))
            ]
            request["runtimeConfig"] = {"portMappings": mappings}
        return request

    def _call(
        self, request: dict[str, Any], pod: NetworkNamespace, interface: str
    ) -> dict[str, Any]:
        """Run one plugin's ADD command for a pod, and return its result."""
        name = request["type"]
        folders = self.fabric.target.cni_path
        environment = {
            "PATH": SEARCH_PATH,
            "CNI_COMMAND": "ADD",
            "CNI_CONTAINERID": f"fabricbench-{pod.name}",
            "CNI_NETNS": str(pod.path),
            "CNI_IFNAME": interface,
            "CNI_PATH": cni.search_path(folders),
        }
        seconds = _TIMEOUTS_PER_CALL * self.fabric.timeout
        try:
            done = subprocess.run(
                [cni.find_plugin(name, folders)],
                input=json.dumps(request).encode(),
                capture_output=True,
                env=os.environ | environment,
                preexec_fn=self._confine_plugin,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise FabricError(f"the plugin {name} did not finish within {seconds:g} s") from None
        except OSError as error:
            raise FabricError(f"the plugin {name} does not run: {error.strerror}") from None
        answer = _json_object(done.stdout)
        if done.returncode or not answer:
            reason = f"{answer.get('msg', '')} {answer.get('details', '')}".strip()
            reason = reason or done.stderr.decode(errors="replace")[-300:] or "it gave no result"
            raise FabricError(f"the plugin {name} failed: {' '.join(reason.split())}")
        return answer

    def _confine_plugin(self) -> None:
        """Keep the plugin that is about to start from changing the machine's files or settings.

        It sees the leases of the calls before it, and none of the machine's.
        """
        linux.unshare(linux.NEW_MOUNT)
        for folder in _WRITTEN_BY_PLUGINS:
            shield.catch_writes(folder)
        _STATE.mkdir(exist_ok=True)
        linux.bind(self._state, _STATE)
        shield.freeze_machine_settings()


def _json_object(printed: bytes) -> dict[str, Any]:
    """Parse a plugin's output. Anything but a JSON object gives an empty result."""
    try:
        value = json.loads(printed)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _addresses_by_ip_version(result: dict[str, Any]) -> dict[int, str]:
    """Return the first IPv4 and the first IPv6 address of a plugin's result, under 4 and 6."""
    texts = [entry["address"] for entry in result.get("ips") or ()]
    for key in ("ip4", "ip6"):  # Results before version 0.3 of the specification have these.
        if result.get(key):
            texts.append(result[key]["ip"])
    addresses: dict[int, str] = {}
    for text in texts:
        address = ipaddress.ip_interface(text)
        addresses.setdefault(address.version, str(address.ip))
    return addresses
