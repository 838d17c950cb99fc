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

CURRENT_NAMESPACE = "/proc/thread-self/ns/net"
_NAMED_NAMESPACES = Path("/run/netns")  # A tune script's `ip netns` looks here.

_IP_MTU = 14
_LOOPBACK_INDEX = 1
_TCP_ROW_BYTES = 150  # Every line of /proc/net/tcp is padded to this length.
MAIN_TABLE = 254
FORWARDS = "ipv4/ip_forward"
# IPv6 would only add chatter on a switch's ports. Ipv6Driver turns it on where there is an address.
IPV6_OFF = "ipv6/conf/all/disable_ipv6"
_OFFLOADS = (
    "tcp-segmentation-offload",
    "generic-segmentation-offload",
    "generic-receive-offload",
    "tx-checksumming",
    "scatter-gather",
)


class NetworkNamespace(Place):
    """A named network namespace, in which the agent can configure links and start programs."""

    def __init__(self, name: str, path: str | Path = CURRENT_NAMESPACE) -> None:
        """Give a name to the namespace that exists at `path`, and turn IPv6 off in it."""
        self.name = name
        self.path = _NAMED_NAMESPACES / name
        self.descriptor = os.open(path, os.O_RDONLY)
        self._processes: list[Process] = []
        _NAMED_NAMESPACES.mkdir(exist_ok=True)
        self.path.touch()
        linux.bind(path, self.path)
        if self.sysctl(IPV6_OFF) is not None:  # IPv6 may be compiled out.
            self.set_sysctl(IPV6_OFF, "1")

    @classmethod
    def create(cls, name: str) -> "NetworkNamespace":
        """Make a new namespace with the kernel's default IPv4 settings."""
        with restoring_namespace():
            linux.unshare(linux.NEW_NET)
            reset_inherited_settings()
            return cls(name)

    def show_own_devices(self) -> None:
        """Make /sys list this namespace's devices. Call it in a child, before its program starts.

        A sysfs shows the devices of the namespace that mounted it.
        """
        linux.unshare(linux.NEW_MOUNT)
        if self.name != HOST:
            linux.mount_new("sysfs", "/sys")

    def close(self) -> None:
        """End what was started here, and let the kernel remove the namespace."""
        for process in self._processes:
            process.kill()
        if "netlink" in vars(self):  # The cached property has been used.
            self.netlink.close()
        linux.unmount(self.path)
        self.path.unlink()
        os.close(self.descriptor)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Move the calling thread into this namespace for the block."""
        with restoring_namespace():
            linux.setns(self.descriptor)
            yield

    @cached_property
    def netlink(self) -> IPRoute:
        """A netlink handle for this namespace. Its first use also brings the loopback up."""
        with self.entered():
            handle = IPRoute()
            # The socket opens on first use, which must happen in here.
            handle.link("set", index=_LOOPBACK_INDEX, state="up")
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
        """Return the names of all interfaces but the loopback."""
        with self.entered():
            return [name for _, name in socket.if_nameindex() if name != "lo"]

    def mtu(self, interface: str) -> int:
        return int(self.netlink.link("get", index=self.index(interface))[0].get("mtu"))

    def gso_size(self, interface: str) -> int:
        link = self.netlink.link("get", index=self.index(interface))[0]
        return min(int(link.get("gso_max_size")), USUAL_GSO_SIZE)

    def path_mtu(self, interface: str, address: str) -> int:
        with self.entered(), socket.socket(type=socket.SOCK_DGRAM) as probe:
            # Connecting a UDP socket looks up the route, and sends nothing.
            has_route = probe.connect_ex((address, 1)) == 0
            if not has_route:
                return self.mtu(interface)
            return probe.getsockopt(socket.IPPROTO_IP, _IP_MTU)

    @contextmanager
    def ethtool(self, interface: str) -> Iterator[Any]:
        """Open pyroute2's ethtool handle on an interface for the block."""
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
        """Start a program in this namespace. It is killed when the namespace is closed."""
        with self.entered():
            process = Process(argv, environment, before_exec, stdout, commanded)
            self._processes.append(process)
        return process

    def output_of(
        self,
        argv: Sequence[str | Path],
        seconds: float,
        environment: Mapping[str, str] | None = None,
    ) -> str:
        """Run a program to its end, and return its standard output without its standard error."""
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
            table.read(_TCP_ROW_BYTES)  # Skip the heading.
            while row := table.read(_TCP_ROW_BYTES).decode().split():
                local_address, state = row[1], row[3]
                if state != TCP_LISTENING:
                    break
                if local_address.endswith(f":{port:04X}"):
                    return True
        return False


@contextmanager
def restoring_namespace() -> Iterator[None]:
    """Return the calling thread to its present network namespace after the block."""
    origin = os.open(CURRENT_NAMESPACE, os.O_RDONLY)
    try:
        yield
    finally:
        linux.setns(origin)
        os.close(origin)
