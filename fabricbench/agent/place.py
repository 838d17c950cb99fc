"""Where traffic tools run: a namespace, a container or a VM. A probe cannot tell which."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fabricbench.agent.program import Program

TCP_LISTENING = "0A"
USUAL_GSO_SIZE = 65536
# Address detection would hold up the first packet, and there is no router to solicit.
_IPV6_SETTINGS = {"accept_dad": "0", "router_solicitations": "0", "disable_ipv6": "0"}


class Place(ABC):
    """Somewhere with a network stack of its own, in which programs can be started."""

    name: str

    @abstractmethod
    def spawn(self, argv: Sequence[str | Path], *, commanded: bool = False) -> Program:
        """Start a program here. If it is `commanded`, `tell` and `ask` exchange lines with it."""

    @abstractmethod
    def read(self, path: Path) -> str:
        """Read a file that a program wrote here."""

    @abstractmethod
    def proc_net(self, name: str) -> str:
        """Read a file of this network stack's /proc/net."""

    @abstractmethod
    def listens_on(self, port: int) -> bool:
        """Say whether a TCP port is open, without connecting, which would spoil iperf3's server."""

    @abstractmethod
    def mtu(self, interface: str) -> int: ...

    @abstractmethod
    def sysctl(self, key: str) -> str | None:
        """Read the setting at this path below /proc/sys/net, or return None if there is none."""

    @abstractmethod
    def set_sysctl(self, key: str, value: str) -> None:
        """Write the setting at this path below /proc/sys/net."""

    def turn_ipv6_on(self, interface: str) -> None:
        """Enable IPv6 on an interface, so that it is usable at once and sends nothing itself."""
        for key, value in _IPV6_SETTINGS.items():
            self.set_sysctl(f"ipv6/conf/{interface}/{key}", value)

    def path_mtu(self, interface: str, address: str) -> int:
        """Return the MTU of the route to `address`.

        This is the interface's MTU, except in places where a tune script can change routes.
        """
        return self.mtu(interface)

    def gso_size(self, interface: str) -> int:
        """Return the largest packet that TCP may hand to an interface.

        This is the usual size, except in places where a tune script can lower it.
        """
        return USUAL_GSO_SIZE

    def protocol_counters(self, table: str = "snmp") -> dict[str, int]:
        """Read /proc/net/snmp or /proc/net/netstat, with keys such as `Tcp:RetransSegs`."""
        rows = [line.split() for line in self.proc_net(table).splitlines()]
        counters = {}
        # Each protocol has a row of names and then a row of values. Both start with its name.
        for names, values in zip(rows[::2], rows[1::2], strict=True):
            protocol = names[0]
            for name, value in zip(names[1:], values[1:], strict=True):
                counters[protocol + name] = int(value)
        return counters


@dataclass(frozen=True)
class Endpoint:
    """Where a probe runs one end of its traffic."""

    place: Place
    interface: str
    address: str
    address6: str = ""
