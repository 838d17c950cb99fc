"""The bundled drivers and workloads. They register as a suite's own do, and come first."""

from fabricbench.agent.drivers.bridge import LinuxBridgeDriver
from fabricbench.agent.drivers.bystanders import BystanderDriver
from fabricbench.agent.drivers.cni import CniDriver
from fabricbench.agent.drivers.containers import ContainerDriver
from fabricbench.agent.drivers.existing import ExistingNetworkDriver
from fabricbench.agent.drivers.firewall import FirewallDriver
from fabricbench.agent.drivers.interfaces import InterfaceDriver
from fabricbench.agent.drivers.ipv6 import Ipv6Driver
from fabricbench.agent.drivers.namespace import NamespaceDriver
from fabricbench.agent.drivers.ovn import OvnDriver
from fabricbench.agent.drivers.ovs import OvsDriver
from fabricbench.agent.drivers.policies import PolicyDriver
from fabricbench.agent.drivers.protocols import ProtocolDriver
from fabricbench.agent.drivers.routes import RouteDriver
from fabricbench.agent.drivers.tunnels import TunnelDriver
from fabricbench.agent.drivers.veth import VethDriver
from fabricbench.agent.drivers.vms import VmDriver
from fabricbench.agent.drivers.vpp import VppDriver
from fabricbench.agent.drivers.wires import WireDriver
from fabricbench.registry.catalog import BUNDLED
from fabricbench.registry.registry import Registry
from fabricbench.target.bridge_filter import BridgeFilterGuard
from fabricbench.target.images.containers import ContainerPreparer
from fabricbench.target.images.vms import VmPreparer
from fabricbench.topology import (
    CniLink,
    CniNetwork,
    Container,
    DockerBridge,
    DockerLink,
    ExistingEnd,
    ExistingPath,
    InternalPort,
    LinuxBridge,
    Namespace,
    OvnBridge,
    OvnCentral,
    OvnPort,
    OvnTunnel,
    OvsBridge,
    Patch,
    Tap,
    Tunnel,
    Veth,
    VhostUser,
    VirtualMachine,
    Vpp,
    Vxlan,
)
from fabricbench.topology.parts import CapturedTunnel


def pytest_fabricbench_register(registry: Registry) -> None:
    """Add the drivers in the order in which they work, and then the workloads."""
    add = registry.add_driver
    add(ExistingNetworkDriver, ExistingEnd, ExistingPath)
    add(NamespaceDriver, Namespace)
    add(ProtocolDriver)
    # OVS comes early, so that its daemons start while the others work.
    add(OvsDriver, OvsBridge, Patch, InternalPort, Vxlan, CapturedTunnel)
    add(ContainerDriver, Container, DockerBridge, DockerLink, preparer=ContainerPreparer)
    add(VppDriver, Vpp)
    add(VethDriver, Veth)
    add(InterfaceDriver)
    add(VmDriver, VirtualMachine, Tap, VhostUser, preparer=VmPreparer)
    add(LinuxBridgeDriver, LinuxBridge, preparer=BridgeFilterGuard)
    add(CniDriver, CniNetwork, CniLink)
    add(OvnDriver, OvnCentral, OvnBridge, OvnPort, OvnTunnel)
    add(TunnelDriver, Tunnel)
    add(WireDriver)
    add(RouteDriver)
    add(Ipv6Driver)
    add(PolicyDriver)
    add(FirewallDriver)
    add(BystanderDriver)

    for workload in BUNDLED:
        registry.add_workload(workload)


def bundled_registry() -> Registry:
    """Return a registry that has only the bundled drivers and workloads."""
    registry = Registry()
    pytest_fabricbench_register(registry)
    return registry
