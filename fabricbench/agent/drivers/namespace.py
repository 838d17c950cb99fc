"""Network namespaces and routers."""

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import FORWARDS
from fabricbench.topology import Namespace


class NamespaceDriver(Driver):
    def create_nodes(self) -> None:
        for node in self.topology.every(Namespace):
            namespace = self.fabric.add_namespace(node.name)
            if node.forwards:
                namespace.set_sysctl(FORWARDS, "1")
