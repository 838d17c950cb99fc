"""One driver for each kind of node or link, in the order in which they work."""

from fabricbench.agent.fabric import Driver
from fabricbench.drivers.bridge import LinuxBridgeDriver
from fabricbench.drivers.bystanders import BystanderDriver
from fabricbench.drivers.containers import ContainerDriver
from fabricbench.drivers.firewall import FirewallDriver
from fabricbench.drivers.interfaces import InterfaceDriver
from fabricbench.drivers.namespace import NamespaceDriver
from fabricbench.drivers.ovs import OvsDriver
from fabricbench.drivers.routes import RouteDriver
from fabricbench.drivers.vms import VmDriver
from fabricbench.drivers.vpp import VppDriver

DRIVERS: tuple[type[Driver], ...] = (
    NamespaceDriver,
    OvsDriver,  # early, so that its daemons start while the rest is built
    ContainerDriver,
    VppDriver,
    InterfaceDriver,
    VmDriver,
    LinuxBridgeDriver,
    RouteDriver,
    FirewallDriver,
    BystanderDriver,
)
