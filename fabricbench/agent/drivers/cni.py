"""Pods that real CNI plugins attach, called as a container runtime calls them."""

import ipaddress
import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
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
_TIMEOUTS_PER_CALL = 3  # portmap runs iptables several times for each port


class CniDriver(Driver):
    def __init__(self, fabric: LiveFabric) -> None:
        super().__init__(fabric)
        if Path("/proc/self/uid_map").read_text().split()[2] == "1":  # a plain user's sandbox
            raise NeedsRoot("CNI plugins need root: run it with sudo")
        self._state = SCRATCH / "cni"
        self._networks = {each.name: each for each in self.topology.every(CniNetwork)}
        self._chains = {name: self._chain_of(each) for name, each in self._networks.items()}

    def attach(self) -> None:
        self._state.mkdir(exist_ok=True)
        for chain in self._chains.values():
            self._add_masters(chain)
        for route in self.topology.routes:  # which a plugin may look for
            if route.node == HOST and route.gateway:
                self.fabric.host.netlink.route("add", dst=route.destination, gateway=route.gateway)
        for link in self.topology.every(CniLink):
            network, pod = self._networks[link.b.node], self.fabric.namespace_of(link.a)
            try:
                self._attach(link, network, pod)
            except FabricError as error:
                raise FabricError(f"{self._source(network)}: {error}") from None

    def versions(self) -> dict[str, str]:
        own = [each for each in self._networks.values() if each.configuration is None]
        return {"cni": self._source(own[0])} if own else {}

    def configuration(self) -> Iterator[Setting]:
        for name, chain in self._chains.items():
            values = {"plugins": ", ".join(each["type"] for each in chain.plugins)}
            for plugin in chain.plugins:
                own = {k: value for k, value in plugin.items() if k not in ("type", "name")}
                values |= {f"{plugin['type']} {k}": json.dumps(value) for k, value in own.items()}
            yield Attributes("cni", name, "CNI", values)

    def _chain_of(self, network: CniNetwork) -> cni.Chain:
        own = self.fabric.target.cni
        try:
            chain = cni.parse(network.configuration or (own.text if own else ""))
        except BadInput as error:
            cause = error if network.configuration or own else "it needs --cni=FILE"
            raise FabricError(f"{self._source(network)}: {cause}") from None
        for name in chain.programs:
            cni.find_plugin(name, self.fabric.target.cni_path)
        if "portmap" in chain.programs:
            require("iptables")
        return chain

    def _source(self, network: CniNetwork) -> str:
        own = self.fabric.target.cni
        return str(own.path) if own and not network.configuration else f"CNI network {network.name}"

    def _add_masters(self, chain: cni.Chain) -> None:
        """A file may name a NIC of the user's machine. A veth pair stands in for it."""
        host = self.fabric.host
        for master in {str(each["master"]) for each in chain.plugins if each.get("master")}:
            if master not in host.interfaces():
                peer = f"wire{len(host.interfaces())}"
                host.netlink.link("add", kind="veth", ifname=master, peer=peer)
                for end in (master, peer):
                    host.netlink.link("set", index=host.index(end), state="up")

    def _attach(self, link: CniLink, network: CniNetwork, pod: NetworkNamespace) -> None:
        chain, result = self._chains[network.name], None
        if "::" in json.dumps(chain.plugins):
            for namespace in (self.fabric.host, pod):
                namespace.set_sysctl(IPV6_OFF, "0")
        is_mapped = link.a.node == self.topology.receiver
        ports = self.fabric.target.first_ports(network.host_ports * is_mapped)
        for plugin in chain.plugins:
            result = self._call(self._request(plugin, result, ports), pod, link.a.interface)
        addresses = _addresses(result or {})
        if 4 not in addresses:
            raise FabricError('its plugins give a pod no IPv4 address; the first needs an "ipam"')
        if addresses[4] in self.fabric.addresses.values():
            raise FabricError(f"its plugins give two pods the same address, {addresses[4]}")
        self.fabric.addresses[link.a.node] = addresses[4]
        self.fabric.addresses6 |= {link.a.node: addresses[6]} if 6 in addresses else {}
        self.fabric.bring_up(link.a)

    def _request(
        self, plugin: dict[str, Any], earlier: object, ports: Sequence[int]
    ) -> dict[str, Any]:
        request = plugin | ({"prevResult": earlier} if earlier else {})
        if "dataDir" in plugin.get("ipam", {}):  # the user's own leases are there
            request["ipam"] = plugin["ipam"] | {"dataDir": str(self._state)}
        if ports and plugin.get("capabilities", {}).get("portMappings"):
            mappings = [
                {"hostPort": port, "containerPort": port, "protocol": protocol}
                for port in ports
                for protocol in ("tcp", "udp")
            ]
            request["runtimeConfig"] = {"portMappings": mappings}
        return request

    def _call(self, request: dict[str, Any], pod: NetworkNamespace, interface: str) -> Any:
        name, folders = request["type"], self.fabric.target.cni_path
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
                preexec_fn=self._spare_the_machine,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise FabricError(f"the plugin {name} did not finish within {seconds:g} s") from None
        except OSError as error:
            raise FabricError(f"the plugin {name} does not run: {error.strerror}") from None
        answer = _object_in(done.stdout)
        if done.returncode or not answer:
            said = f"{answer.get('msg', '')} {answer.get('details', '')}".strip()
            said = said or done.stderr.decode(errors="replace")[-300:] or "it gave no result"
            raise FabricError(f"the plugin {name} failed: {' '.join(said.split())}")
        return answer

    def _spare_the_machine(self) -> None:
        """Each call sees the leases of the calls before it, and none of the machine's."""
        linux.unshare(linux.NEW_MOUNT)
        for folder in _WRITTEN_BY_PLUGINS:
            shield.catch_writes(folder)
        _STATE.mkdir(exist_ok=True)
        linux.bind(self._state, _STATE)
        shield.freeze_machine_settings()


def _object_in(printed: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads(printed), dict):
            return found
    return {}


def _addresses(result: dict[str, Any]) -> dict[int, str]:
    """The first of each family. Results before version 0.3 have `ip4` and `ip6`."""
    given = [each["address"] for each in result.get("ips") or ()]
    given += [result[key]["ip"] for key in ("ip4", "ip6") if result.get(key)]
    return {each.version: str(each.ip) for each in map(ipaddress.ip_interface, reversed(given))}
