"""Containers on a private Docker engine."""

import os
import resource
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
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

# A connection takes two sockets and two pipes in docker-proxy. This leaves room to spare.
_DESCRIPTORS_PER_PROXIED_CONNECTION = 8


class _RunningContainer(Place):
    """A container in which tools are started by joining its namespaces, as `nsenter` does.

    `docker exec` would take a tenth of a second for each, and hide them from signals and counters.
    """

    def __init__(self, name: str, init: Task, network: NetworkNamespace, engine: Engine) -> None:
        self.name = name
        self._init = init
        """The container's first process."""
        self._network = network
        self._engine = engine

    def spawn(self, argv: Sequence[str | Path], *, commanded: bool = False) -> Program:
        self.require_alive()
        return self._network.spawn(argv, before_exec=self._join_namespaces, commanded=commanded)

    def read(self, path: Path) -> str:
        return Path(f"/proc/{self._init.pid}/root{path}").read_text()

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
        """Raise if the container has died, with its exit status, its log and the engine's."""
        if self._init.is_alive():
            return
        with self._engine.reporting_failure_to(f"say why container {self.name} died"):
            status = self._engine.client.wait(self.name, self._engine.timeout)["StatusCode"]
            log = self._engine.client.logs(self.name).decode(errors="replace")
        heading = f"container {self.name} died with status {status}. Its log, and the engine's:"
        raise FabricError(with_log(heading, log + self._engine.daemon.output))

    def _join_namespaces(self) -> None:
        for kind in ("ipc", "uts", "mnt"):
            linux.setns(os.open(f"/proc/{self._init.pid}/ns/{kind}", os.O_RDONLY))


class ContainerDriver(Driver):
    """Starts each `Container` on the sandbox's own Docker engine."""

    _engine: Engine

    def create_nodes(self) -> None:
        fabric = self.fabric
        fabric.host.netlink.link("set", index=1, state="up")  # This is the loopback.
        self._engine = fabric.resident(Engine)
        fabric.daemons.append(self._engine.daemon)
        fabric.environments[HOST]["DOCKER_HOST"] = f"unix://{SOCKET}"
        containers = self.topology.every(Container)
        with self._engine.reporting_failure_to("start a container"), ThreadPoolExecutor() as pool:
            inspections = list(pool.map(self._start, containers))
        for container, inspection in zip(containers, inspections, strict=True):
            self._add_to_fabric(container, inspection)
        for proxy in self._engine.proxies():
            fabric.switches.append(proxy)
            descriptors, _ = resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE)
            fabric.most_connections = descriptors // _DESCRIPTORS_PER_PROXIED_CONNECTION

    def configure(self) -> None:
        for link in self.topology.every(DockerLink):
            self.fabric.bring_up(link.a)

    def dismantle(self) -> None:
        """Remove the containers, and the links that this fabric has added beside Docker's own."""
        client = self._engine.client
        names = [container.name for container in self.topology.every(Container)]
        with self._engine.reporting_failure_to("remove a container"), ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: client.remove_container(name, force=True), names))
        netlink = self.fabric.host.netlink
        # Deleting a link may delete its peer too, so list the links again each time.
        while leftovers := [link for link in netlink.get_links() if _belongs_to_fabric(link)]:
            netlink.link("del", index=leftovers[0]["index"])

    def versions(self) -> dict[str, str]:
        return {"docker": self._engine.version, "cgroup": f"v{self._engine.cgroup_version}"}

    def _start(self, container: Container) -> Any:
        """Create and start a container, and return what `docker inspect` says about it."""
        client = self._engine.client
        numbers = self.fabric.target.ports_to_publish(container.published_ports)
        ports = list(product(numbers, ("tcp", "udp")))
        bindings = {f"{number}/{protocol}": ("0.0.0.0", number) for number, protocol in ports}
        host_config = client.create_host_config(
            network_mode=self._network_mode(container), port_bindings=bindings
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

    def _network_mode(self, container: Container) -> str:
        if container.shares_host:
            return "host"
        if any(link.a.node == container.name for link in self.topology.every(DockerLink)):
            return "bridge"
        return "none"

    def _add_to_fabric(self, container: Container, inspection: Any) -> None:
        """Tell the fabric about a started container: its namespace, its place and its address."""
        fabric, name = self.fabric, container.name
        init = Task(inspection["State"]["Pid"])
        # A dead container has no namespace to open, so report its death first.
        _RunningContainer(name, init, fabric.host, self._engine).require_alive()
        if not container.shares_host:
            fabric.namespaces[name] = NetworkNamespace(name, f"/proc/{init.pid}/ns/net")
            with fabric.namespaces[name].entered():
                reset_inherited_settings()
        network = fabric.namespaces.get(name, fabric.host)
        running = _RunningContainer(name, init, network, self._engine)
        fabric.places[name] = running
        fabric.daemons.append(running)
        on_docker_bridge = inspection["NetworkSettings"]["Networks"].get("bridge")
        if on_docker_bridge:
            fabric.addresses[name] = on_docker_bridge["IPAddress"]


def _belongs_to_fabric(link: Any) -> bool:
    """Say whether a link is a veth or a bridge, other than Docker's own bridge."""
    kind = link.get(("linkinfo", "kind"))
    return kind in ("veth", "bridge") and link.get("ifname") != DockerBridge.name
