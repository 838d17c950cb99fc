"""A network namespace inside a sandbox, and the endpoint that a probe sees."""

import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pyroute2 import IPRoute

from fabricbench.agent import linux
from fabricbench.agent.process import Process

_OWN = "/proc/thread-self/ns/net"
_NAMED = Path("/run/netns")  # where `ip netns` looks, for tune scripts

_SYSCTLS = {
    # Router solicitations and address detection are traffic that nobody asked for.
    "ipv6/conf/all/disable_ipv6": "1",
    # Otherwise the connection rate measures how soon the ports run out.
    "ipv4/tcp_max_tw_buckets": "0",
}


class NetworkNamespace:
    def __init__(self, name: str, path: str | Path = _OWN) -> None:
        self.name = name
        self.descriptor = os.open(path, os.O_RDONLY)
        _NAMED.mkdir(exist_ok=True)
        (_NAMED / name).touch()
        linux.bind(path, _NAMED / name)
        with self.entered():
            for key, value in _SYSCTLS.items():
                setting = Path("/proc/sys/net", key)
                if setting.exists():  # IPv6 may be compiled out
                    setting.write_text(value)

    @classmethod
    def create(cls, name: str) -> "NetworkNamespace":
        with _coming_back():
            linux.unshare(linux.NEW_NET)
            return cls(name)

    @contextmanager
    def entered(self) -> Iterator[None]:
        with _coming_back():
            linux.setns(self.descriptor)
            yield

    @cached_property
    def netlink(self) -> IPRoute:
        with self.entered():
            handle = IPRoute()
            handle.link("set", index=1, state="up")  # loopback; the socket opens on first use
        return handle

    def index(self, interface: str) -> int:
        with self.entered():
            return socket.if_nametoindex(interface)

    def interfaces(self) -> list[str]:
        with self.entered():
            return [name for _, name in socket.if_nameindex() if name != "lo"]

    def spawn(
        self,
        argv: Sequence[str | Path],
        environment: Mapping[str, str] | None = None,
        before_exec: Callable[[], None] | None = None,
    ) -> Process:
        with self.entered():
            return Process(argv, environment, before_exec)

    def proc_net(self, name: str) -> str:
        with self.entered():
            return Path("/proc/thread-self/net", name).read_text()

    def protocol_counters(self) -> dict[str, int]:
        """/proc/net/snmp, with keys such as `Tcp:RetransSegs`."""
        rows = [line.split() for line in self.proc_net("snmp").splitlines()]
        return {
            names[0] + name: int(value)
            for names, values in zip(rows[::2], rows[1::2], strict=True)
            for name, value in zip(names[1:], values[1:], strict=True)
        }

    def listens_on(self, port: int) -> bool:
        """Connecting to find out would spoil an iperf3 server."""
        with self.entered(), Path("/proc/thread-self/net/tcp").open("rb", buffering=0) as table:
            # Listeners come first; reading on would walk the machine's whole connection table.
            table.read(150)
            while (row := table.read(150).split()) and row[3] == b"0A":
                if row[1].endswith(b":%04X" % port):
                    return True
        return False


@dataclass(frozen=True)
class Endpoint:
    """Where a probe runs one end of its traffic."""

    namespace: NetworkNamespace
    interface: str
    address: str


@contextmanager
def _coming_back() -> Iterator[None]:
    origin = os.open(_OWN, os.O_RDONLY)
    try:
        yield
    finally:
        linux.setns(origin)
        os.close(origin)
