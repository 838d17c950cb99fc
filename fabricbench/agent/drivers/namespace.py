"""Network namespaces and routers."""

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import FORWARDS
from fabricbench.topology import Namespace


class NamespaceDriver(Driver):
    """Creates each `Namespace`, and turns forwarding on in those that are routers."""

    def create_nodes(self) -> None:
        if self.topology.host_forwards:
            self.fabric.host.set_sysctl(FORWARDS, "1")
        for node in self.topology.every(Namespace):
            namespace = self.fabric.add_namespace(node.name)
            if node.forwards:
                namespace.set_sysctl(FORWARDS, "1")
