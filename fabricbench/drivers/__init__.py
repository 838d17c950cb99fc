"""One driver for each kind of node or link, in the order in which they work."""

from fabricbench.agent.fabric import Driver
from fabricbench.drivers.bridge import LinuxBridgeDriver
from fabricbench.drivers.firewall import FirewallDriver
from fabricbench.drivers.interfaces import InterfaceDriver
from fabricbench.drivers.namespace import NamespaceDriver
from fabricbench.drivers.ovs import OvsDriver

DRIVERS: tuple[type[Driver], ...] = (
    OvsDriver,  # first, so that its daemons start while the rest is built
    NamespaceDriver,
    LinuxBridgeDriver,
    InterfaceDriver,
    FirewallDriver,
)
