"""A network namespace inside a sandbox."""

import os
import socket
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from pyroute2 import IPRoute
from pyroute2.ethtool.ioctl import IoctlEthtool

from fabricbench.agent.inheritance import reset_inherited_settings
from fabricbench.agent.place import TCP_LISTENING, USUAL_GSO_SIZE, Place
from fabricbench.agent.process import Process
from fabricbench.host import linux
from fabricbench.model.images import SCRATCH
from fabricbench.topology import HOST

OWN = "/proc/thread-self/ns/net"
_NAMED = Path("/run/netns")  # where `ip netns` looks, for tune scripts

_IP_MTU = 14
MAIN_TABLE = 254
FORWARDS = "ipv4/ip_forward"
# On a switch's ports it would only add chatter. Ipv6Driver turns it on where there is an address.
IPV6_OFF = "ipv6/conf/all/disable_ipv6"
_OFFLOADS = (
    "tcp-segmentation-offload",
    "generic-segmentation-offload",
    "generic-receive-offload",
    "tx-checksumming",
    "scatter-gather",
)


class NetworkNamespace(Place):
    def __init__(self, name: str, path: str | Path = OWN) -> None:
        self.name = name
        self.path = _NAMED / name
        self.descriptor = os.open(path, os.O_RDONLY)
        self._processes: list[Process] = []
        _NAMED.mkdir(exist_ok=True)
        self.path.touch()
        linux.bind(path, self.path)
        if self.sysctl(IPV6_OFF) is not None:  # IPv6 may be compiled out
            self.set_sysctl(IPV6_OFF, "1")

    @classmethod
    def create(cls, name: str) -> "NetworkNamespace":
        with coming_back():
            linux.unshare(linux.NEW_NET)
            reset_inherited_settings()
            return cls(name)

    def show_own_devices(self) -> None:
        """Before a program starts here: a sysfs shows the devices of whoever mounted it."""
        linux.unshare(linux.NEW_MOUNT)
        if self.name != HOST:
            linux.mount_new("sysfs", "/sys")

    def close(self) -> None:
        """End what was started here, and let the kernel remove the namespace."""
        for process in self._processes:
            process.kill()
        if "netlink" in vars(self):
            self.netlink.close()
        linux.unmount(self.path)
        self.path.unlink()
        os.close(self.descriptor)

    @contextmanager
    def entered(self) -> Iterator[None]:
        with coming_back():
            linux.setns(self.descriptor)
            yield

    @cached_property
    def netlink(self) -> IPRoute:
        with self.entered():
            handle = IPRoute()
            handle.link("set", index=1, state="up")  # loopback; the socket opens on first use
        return handle

    def sysctl(self, key: str) -> str | None:
        with self.entered():
            setting = Path("/proc/sys/net", key)
            return setting.read_text().strip() if setting.exists() else None

    def set_sysctl(self, key: str, value: str) -> None:
        with self.entered():
            Path("/proc/sys/net", key).write_text(value)

    def index(self, interface: str) -> int:
        with self.entered():
            return socket.if_nametoindex(interface)

    def interfaces(self) -> list[str]:
        with self.entered():
            return [name for _, name in socket.if_nameindex() if name != "lo"]

    def mtu(self, interface: str) -> int:
        return int(self.netlink.link("get", index=self.index(interface))[0].get("mtu"))

    def gso_size(self, interface: str) -> int:
        link = self.netlink.link("get", index=self.index(interface))[0]
        return min(int(link.get("gso_max_size")), USUAL_GSO_SIZE)

    def path_mtu(self, interface: str, address: str) -> int:
        with self.entered(), socket.socket(type=socket.SOCK_DGRAM) as probe:
            if probe.connect_ex((address, 1)):  # which sends nothing
                return self.mtu(interface)
            return probe.getsockopt(socket.IPPROTO_IP, _IP_MTU)

    @contextmanager
    def ethtool(self, interface: str) -> Iterator[Any]:
        with self.entered(), closing(IoctlEthtool(interface)) as ethtool:
            yield ethtool

    def turn_offloads_off(self, interface: str) -> None:
        with self.ethtool(interface) as ethtool:
            for offload in _OFFLOADS:
                ethtool.set_offload_flag(offload, 0)

    def spawn(
        self,
        argv: Sequence[str | Path],
        environment: Mapping[str, str] | None = None,
        before_exec: Callable[[], None] | None = None,
        stdout: int | None = None,
        *,
        commanded: bool = False,
    ) -> Process:
        with self.entered():
            self._processes.append(Process(argv, environment, before_exec, stdout, commanded))
        return self._processes[-1]

    def output_of(
        self,
        argv: Sequence[str | Path],
        seconds: float,
        environment: Mapping[str, str] | None = None,
    ) -> str:
        """Without the warnings of its standard error."""
        with tempfile.NamedTemporaryFile(dir=SCRATCH) as printed:
            self.spawn(argv, environment, stdout=printed.fileno()).finish(seconds)
            return Path(printed.name).read_text(errors="replace")

    def read(self, path: Path) -> str:
        return path.read_text()

    def proc_net(self, name: str) -> str:
        with self.entered():
            return Path("/proc/thread-self/net", name).read_text()

    def listens_on(self, port: int) -> bool:
        with self.entered(), Path("/proc/thread-self/net/tcp").open("rb", buffering=0) as table:
            # Listeners come first; reading on would walk the machine's whole connection table.
            table.read(150)
            while (row := table.read(150).decode().split()) and row[3] == TCP_LISTENING:
                if row[1].endswith(f":{port:04X}"):
                    return True
        return False


@contextmanager
def coming_back() -> Iterator[None]:
    origin = os.open(OWN, os.O_RDONLY)
    try:
        yield
    finally:
        linux.setns(origin)
        os.close(origin)
