"""The sysctls and protocol counters of every namespace."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import FORWARDS
from fabricbench.agent.place import Endpoint

# These differ between any two namespaces, or are secrets.
_NOT_SETTINGS = {"nf_conntrack_count", "tcp_fastopen_key", "netdev_rss_key"}


class ProtocolDriver(Driver):
    def settings(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for namespace in self.fabric.in_use:
            with namespace.entered():
                found |= {f"{namespace.name} sysctl {key}": text for key, text in _sysctls()}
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


def _sysctls() -> Iterator[tuple[str, str]]:
    """There are thousands, and pathlib would take an emulated guest seconds over them."""
    for folder, _, names in os.walk("/proc/sys/net"):
        prefix = folder.removeprefix("/proc/sys/").replace("/", ".")
        for name in set(names) - _NOT_SETTINGS:
            with suppress(OSError), io.FileIO(f"{folder}/{name}") as setting:  # or write-only
                yield f"{prefix}.{name}", " ".join(setting.readall().decode().split())
