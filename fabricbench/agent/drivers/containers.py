"""Containers on a private Docker engine."""

import os
import resource
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers.docker_engine import IMAGE, SOCKET, Engine
from fabricbench.agent.inheritance import reset_inherited_settings
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.place import Place
from fabricbench.agent.program import Program, Task, with_log
from fabricbench.errors import FabricError
from fabricbench.host import linux
from fabricbench.host.programs import require
from fabricbench.topology import HOST, Container, DockerBridge, DockerLink

_DESCRIPTORS_OF_A_PROXIED_CONNECTION = 8  # two sockets and two pipes, and room to spare


class _Inside(Place):
    """Tools join the container's namespaces, as `nsenter` does. `docker exec` would take a tenth
    of a second for each, and hide them from signals and counters."""

    def __init__(self, name: str, first: Task, network: NetworkNamespace, engine: Engine) -> None:
        self.name = name
        self._first = first
        self._network = network
        self._engine = engine

    def spawn(self, argv: Sequence[str | Path], *, commanded: bool = False) -> Program:
        self.require_alive()
        return self._network.spawn(argv, before_exec=self._join, commanded=commanded)

    def read(self, path: Path) -> str:
        return Path(f"/proc/{self._first.pid}/root{path}").read_text()

    def proc_net(self, name: str) -> str:
        return self._network.proc_net(name)

    def listens_on(self, port: int) -> bool:
        return self._network.listens_on(port)

    def mtu(self, interface: str) -> int:
        return self._network.mtu(interface)

    def sysctl(self, key: str) -> str | None:
        return self._network.sysctl(key)

    def set_sysctl(self, key: str, value: str) -> None:
        self._network.set_sysctl(key, value)

    def gso_size(self, interface: str) -> int:
        return self._network.gso_size(interface)

    def path_mtu(self, interface: str, address: str) -> int:
        return self._network.path_mtu(interface, address)

    def require_alive(self) -> None:
        if not self._first.is_alive():
            with self._engine.errors_as_ours(f"say why container {self.name} died"):
                status = self._engine.client.wait(self.name, self._engine.timeout)["StatusCode"]
                log = self._engine.client.logs(self.name).decode(errors="replace")
            heading = f"container {self.name} died with status {status}. Its log, and the engine's:"
            raise FabricError(with_log(heading, log + self._engine.daemon.output))

    def _join(self) -> None:
        for kind in ("ipc", "uts", "mnt"):
            linux.setns(os.open(f"/proc/{self._first.pid}/ns/{kind}", os.O_RDONLY))


class ContainerDriver(Driver):
    _engine: Engine

    def create_nodes(self) -> None:
        fabric, containers = self.fabric, self.topology.every(Container)
        fabric.host.netlink.link("set", index=1, state="up")
        self._engine = engine = fabric.resident(Engine)
        fabric.daemons.append(engine.daemon)
        fabric.environments[HOST]["DOCKER_HOST"] = f"unix://{SOCKET}"
        with engine.errors_as_ours("start a container"), ThreadPoolExecutor() as threads:
            started = list(threads.map(self._start, containers))
        for container, details in zip(containers, started, strict=True):
            name, first = container.name, Task(details["State"]["Pid"])
            if not first.is_alive():
                _Inside(name, first, fabric.host, engine).require_alive()
            if not container.shares_host:
                fabric.namespaces[name] = NetworkNamespace(name, f"/proc/{first.pid}/ns/net")
                with fabric.namespaces[name].entered():
                    reset_inherited_settings()
            inside = _Inside(name, first, fabric.namespaces.get(name, fabric.host), engine)
            fabric.places[name] = inside
            fabric.daemons.append(inside)
            if bridged := details["NetworkSettings"]["Networks"].get("bridge"):
                fabric.addresses[name] = bridged["IPAddress"]
        for proxy in engine.proxies():
            fabric.switches.append(proxy)
            descriptors, _ = resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE)
            fabric.most_connections = descriptors // _DESCRIPTORS_OF_A_PROXIED_CONNECTION

    def configure(self) -> None:
        for link in self.topology.every(DockerLink):
            self.fabric.bring_up(link.a)

    def dismantle(self) -> None:
        engine = self._engine
        names = [container.name for container in self.topology.every(Container)]
        with engine.errors_as_ours("remove a container"), ThreadPoolExecutor() as threads:
            list(threads.map(lambda name: engine.client.remove_container(name, force=True), names))
        netlink = self.fabric.host.netlink
        while ours := [link["index"] for link in netlink.get_links() if _is_ours(link)]:
            netlink.link("del", index=ours[0])  # which may take its peer along

    def versions(self) -> dict[str, str]:
        return {"docker": self._engine.version, "cgroup": f"v{self._engine.cgroup_version}"}

    def _start(self, container: Container) -> Any:
        client = self._engine.client
        is_bridged = any(link.a.node == container.name for link in self.topology.every(DockerLink))
        numbers = self.fabric.target.first_ports(container.published_ports)
        ports = [(number, protocol) for number in numbers for protocol in ("tcp", "udp")]
        host_config = client.create_host_config(
            network_mode="host" if container.shares_host else "bridge" if is_bridged else "none",
            port_bindings={f"{n}/{protocol}": ("0.0.0.0", n) for n, protocol in ports},
        )
        client.create_container(
            IMAGE,
            [require("sleep"), "infinity"],
            name=container.name,
            ports=ports,
            host_config=host_config,
        )
        client.start(container.name)
        return client.inspect_container(container.name)


def _is_ours(link: Any) -> bool:
    kind = link.get(("linkinfo", "kind"))
    return kind in ("veth", "bridge") and link.get("ifname") != DockerBridge.name
