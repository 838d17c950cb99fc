"""Where traffic tools run: a namespace, a container or a VM. A probe cannot tell which."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fabricbench.agent.program import Program

TCP_LISTENING = "0A"
USUAL_GSO_SIZE = 65536
# Address detection would hold up the first packet, and there is no router to solicit.
_IPV6_AT_ONCE_AND_SILENT = {"accept_dad": "0", "router_solicitations": "0", "disable_ipv6": "0"}


class Place(ABC):
    name: str

    @abstractmethod
    def spawn(self, argv: Sequence[str | Path], *, commanded: bool = False) -> Program:
        """The standard input and output of one that is `commanded` are for its `ask`."""

    @abstractmethod
    def read(self, path: Path) -> str:
        """A file that a program wrote there."""

    @abstractmethod
    def proc_net(self, name: str) -> str: ...

    @abstractmethod
    def listens_on(self, port: int) -> bool:
        """Connecting to find out would spoil an iperf3 server."""

    @abstractmethod
    def mtu(self, interface: str) -> int: ...

    @abstractmethod
    def sysctl(self, key: str) -> str | None:
        """`key` is a path below /proc/sys/net."""

    @abstractmethod
    def set_sysctl(self, key: str, value: str) -> None: ...

    def turn_ipv6_on(self, interface: str) -> None:
        for key, value in _IPV6_AT_ONCE_AND_SILENT.items():
            self.set_sysctl(f"ipv6/conf/{interface}/{key}", value)

    def path_mtu(self, interface: str, address: str) -> int:
        """Of the route to `address`, where a tune script can have changed it."""
        return self.mtu(interface)

    def gso_size(self, interface: str) -> int:
        """The largest packet that TCP may hand to it, where a tune script can have lowered that."""
        return USUAL_GSO_SIZE

    def protocol_counters(self, table: str = "snmp") -> dict[str, int]:
        """/proc/net/snmp or netstat, with keys such as `Tcp:RetransSegs`."""
        rows = [line.split() for line in self.proc_net(table).splitlines()]
        return {
            names[0] + name: int(value)
            for names, values in zip(rows[::2], rows[1::2], strict=True)
            for name, value in zip(names[1:], values[1:], strict=True)
        }


@dataclass(frozen=True)
class Endpoint:
    """Where a probe runs one end of its traffic."""

    place: Place
    interface: str
    address: str
    address6: str = ""
