"""Network namespaces, and the sysctls and protocol counters of each."""

from contextlib import suppress
from pathlib import Path

from fabricbench.agent.fabric import Driver
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.topology import Namespace

_SYSCTLS = Path("/proc/sys/net")
_FORWARDS = "ipv4/ip_forward"
# These differ between any two namespaces, or are secrets.
_NOT_SETTINGS = {"nf_conntrack_count", "tcp_fastopen_key", "netdev_rss_key"}


class NamespaceDriver(Driver):
    def create_nodes(self) -> None:
        for node in self.topology.every(Namespace):
            self.fabric.namespaces[node.name] = NetworkNamespace.create(node.name)
            if node.forwards:
                self.fabric.namespaces[node.name].set_sysctl(_FORWARDS, "1")

    def settings(self) -> dict[str, str]:
        found = {}
        for namespace in self.fabric.in_use:
            with namespace.entered():
                for path in _SYSCTLS.rglob("*"):
                    if path.name in _NOT_SETTINGS or "ipv6" in path.parts:
                        continue
                    with suppress(OSError):  # folders, and keys that can only be written
                        key = ".".join(path.parts[3:])
                        found[f"{namespace.name} sysctl {key}"] = " ".join(path.read_text().split())
        return found

    def counters(self) -> dict[str, float]:
        each = [namespace.protocol_counters() for namespace in self.fabric.in_use]
        return {
            "retransmits": sum(counters["Tcp:RetransSegs"] for counters in each),
            "socket_drops": sum(counters["Udp:RcvbufErrors"] for counters in each),
        }

    def inventory(self, namespace: str) -> dict[str, int]:
        """Routers are the namespaces that are linked to this one and forward."""
        ends = [set(map(self.topology.namespace_of, (k.a, k.b))) for k in self.topology.links]
        linked = {name for pair in ends if namespace in pair for name in pair} - {namespace}
        there = [self.fabric.namespaces[name] for name in linked & self.fabric.namespaces.keys()]
        return {"routers": sum(each.sysctl(_FORWARDS) == "1" for each in there)}
