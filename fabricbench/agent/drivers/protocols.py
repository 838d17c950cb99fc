"""The sysctls and protocol counters of every namespace."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import FORWARDS, NetworkNamespace
from fabricbench.agent.place import Endpoint
from fabricbench.model.evidence import Attributes, Fill, Named, Setting

# These differ between any two namespaces, or are secrets.
_NOT_SETTINGS = {"nf_conntrack_count", "tcp_fastopen_key", "netdev_rss_key"}


class ProtocolDriver(Driver):
    def configuration(self) -> Iterator[Setting]:
        for namespace in self.fabric.in_use:
            with namespace.entered():
                values = dict(sorted(_sysctls()))
            yield Attributes("sysctl", namespace.name, "sysctl", values)

    def statistics(self) -> dict[Named, int]:
        return {
            Named(namespace.name, name): total
            for namespace in self.fabric.in_use
            for name, total in _nstat(namespace).items()
        }

    def fills(self) -> dict[Named, Fill]:
        found = {}
        for namespace in self.fabric.in_use:
            count, most = (
                namespace.sysctl(f"netfilter/nf_conntrack_{k}") for k in ("count", "max")
            )
            if count and most:
                found[Named(namespace.name, "the conntrack table")] = Fill(int(count), int(most))
        return found

    def counters(self) -> dict[str, float]:
        each = [namespace.protocol_counters() for namespace in self.fabric.in_use]
        return {
            "retransmits": sum(counters["Tcp:RetransSegs"] for counters in each),
            "socket_drops": sum(counters["Udp:RcvbufErrors"] for counters in each),
        }

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        for place in dict.fromkeys(end.place for end in ends):
            counters = place.protocol_counters()
            if bad := counters["Tcp:InCsumErrors"] + counters["Udp:InCsumErrors"]:
                yield (
                    f"{place.name} received {bad} packets with a bad checksum (the userspace "
                    "datapath needs userspace-tso-enable, or TX checksum offload off on the "
                    "endpoints)"
                )

    def inventory(self, namespace: str) -> dict[str, int]:
        """Routers are the namespaces that are linked to this one and forward."""
        ends = [set(map(self.topology.namespace_of, (k.a, k.b))) for k in self.topology.links]
        linked = {name for pair in ends if namespace in pair for name in pair} - {namespace}
        there = [self.fabric.namespaces[name] for name in linked & self.fabric.namespaces.keys()]
        return {"routers": sum(each.sysctl(FORWARDS) == "1" for each in there)}


def _nstat(namespace: NetworkNamespace) -> dict[str, int]:
    """The counters of nstat, under its names."""
    tables = namespace.protocol_counters() | namespace.protocol_counters("netstat")
    found = {name.replace(":", ""): total for name, total in tables.items()}
    del found["TcpCurrEstab"]  # which is no running total
    with suppress(FileNotFoundError):  # IPv6 may be compiled out
        rows = map(str.split, namespace.proc_net("snmp6").splitlines())
        found |= {name: int(total) for name, total in rows}
    return found


def _sysctls() -> Iterator[tuple[str, str]]:
    """There are thousands, and pathlib would take an emulated guest seconds over them."""
    for folder, _, names in os.walk("/proc/sys/net"):
        prefix = folder.removeprefix("/proc/sys/").replace("/", ".")
        for name in set(names) - _NOT_SETTINGS:
            with suppress(OSError), io.FileIO(f"{folder}/{name}") as setting:  # or write-only
                yield f"{prefix}.{name}", " ".join(setting.readall().decode().split())
