"""The sysctls and protocol counters of every namespace."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import FORWARDS, NetworkNamespace
from fabricbench.agent.place import Endpoint
from fabricbench.model.evidence import CONNTRACK_TABLE, Attributes, CounterName, Fill, Setting

# These differ between any two namespaces, or are secrets.
_NOT_SETTINGS = {"nf_conntrack_count", "tcp_fastopen_key", "netdev_rss_key"}


class ProtocolDriver(Driver):
    """Builds nothing, and reads the sysctls and protocol counters of the namespaces in use."""

    def configuration(self) -> Iterator[Setting]:
        for namespace in self.fabric.namespaces_in_use:
            with namespace.entered():
                values = dict(sorted(_sysctls()))
            yield Attributes("sysctl", namespace.name, "sysctl", values)

    def statistics(self) -> dict[CounterName, int]:
        totals = {}
        for namespace in self.fabric.namespaces_in_use:
            for name, total in _nstat(namespace).items():
                totals[CounterName(namespace.name, name)] = total
        return totals

    def fills(self) -> dict[CounterName, Fill]:
        fills = {}
        for namespace in self.fabric.namespaces_in_use:
            entries = namespace.sysctl("netfilter/nf_conntrack_count")
            capacity = namespace.sysctl("netfilter/nf_conntrack_max")
            if entries and capacity:
                table = CounterName(namespace.name, CONNTRACK_TABLE)
                fills[table] = Fill(int(entries), int(capacity))
        return fills

    def counters(self) -> dict[str, float]:
        by_namespace = [
            namespace.protocol_counters() for namespace in self.fabric.namespaces_in_use
        ]
        return {
            "retransmits": sum(counters["Tcp:RetransSegs"] for counters in by_namespace),
            "socket_drops": sum(counters["Udp:RcvbufErrors"] for counters in by_namespace),
        }

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        """Name each end that has received packets with a bad checksum."""
        for place in dict.fromkeys(end.place for end in ends):
            counters = place.protocol_counters()
            bad = counters["Tcp:InCsumErrors"] + counters["Udp:InCsumErrors"]
            if bad:
                yield (
                    f"{place.name} received {bad} packets with a bad checksum (the userspace "
                    "datapath needs userspace-tso-enable, or TX checksum offload off on the "
                    "endpoints)"
                )

    def inventory(self, namespace: str) -> dict[str, int]:
        """Count the routers: the namespaces that are linked to this one and forward packets."""
        linked = set()
        for link in self.topology.links:
            ends = {self.topology.namespace_of(link.a), self.topology.namespace_of(link.b)}
            if namespace in ends:
                linked |= ends - {namespace}
        neighbours = [self.fabric.namespaces[name] for name in linked & set(self.fabric.namespaces)]
        return {"routers": sum(neighbour.sysctl(FORWARDS) == "1" for neighbour in neighbours)}


def _nstat(namespace: NetworkNamespace) -> dict[str, int]:
    """Return the counters that `nstat` shows, under the same names."""
    tables = namespace.protocol_counters() | namespace.protocol_counters("netstat")
    totals = {name.replace(":", ""): total for name, total in tables.items()}
    del totals["TcpCurrEstab"]  # This one is no running total.
    with suppress(FileNotFoundError):  # IPv6 may be compiled out.
        for line in namespace.proc_net("snmp6").splitlines():
            name, total_text = line.split()
            totals[name] = int(total_text)
    return totals


def _sysctls() -> Iterator[tuple[str, str]]:
    """Yield the name and value of each network sysctl of the namespace that this thread is in."""
    # There are thousands, and pathlib would take an emulated guest seconds over them.
    for folder, _, names in os.walk("/proc/sys/net"):
        prefix = folder.removeprefix("/proc/sys/").replace("/", ".")
        for name in set(names) - _NOT_SETTINGS:
            # Some can only be written.
            with suppress(OSError), io.FileIO(f"{folder}/{name}") as setting:
                yield f"{prefix}.{name}", " ".join(setting.readall().decode().split())
