"""The bundled drivers and probes. They register as a suite's own do, and come first."""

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
from fabricbench.agent.drivers.protocols import ProtocolDriver
from fabricbench.agent.drivers.routes import RouteDriver
from fabricbench.agent.drivers.tunnels import TunnelDriver
from fabricbench.agent.drivers.veth import VethDriver
from fabricbench.agent.drivers.vms import VmDriver
from fabricbench.agent.drivers.vpp import VppDriver
from fabricbench.agent.drivers.wires import WireDriver
from fabricbench.agent.probes.base import Probe
from fabricbench.agent.probes.idle import IdleProbe
from fabricbench.agent.probes.port_up import PortUpProbe
from fabricbench.agent.probes.tools.connect import ConnectProbe
from fabricbench.agent.probes.tools.latency import LatencyProbe
from fabricbench.agent.probes.tools.nuttcp import NuttcpProbe
from fabricbench.agent.probes.tools.offered import OfferedProbe, PdrProbe
from fabricbench.agent.probes.tools.tcp import TcpProbe
from fabricbench.agent.probes.tools.udp import UdpProbe
from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.registry.operations import AREAS, OPTIONAL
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
    add = registry.add_driver
    add(ExistingNetworkDriver, ExistingEnd, ExistingPath)
    add(NamespaceDriver, Namespace)
    add(ProtocolDriver)
    # Early, since its daemons start meanwhile.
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
    add(FirewallDriver)
    add(BystanderDriver)

    probes: dict[str, type[Probe]] = {
        "tcp": TcpProbe,
        "udp": UdpProbe,
        "latency": LatencyProbe,
        "connect": ConnectProbe,
        "nuttcp": NuttcpProbe,
        "pdr": PdrProbe,
        "offered": OfferedProbe,
        "idle_cpu": IdleProbe,
        "port_up": PortUpProbe,
    }
    for name, workload in WORKLOADS.items():
        registry.add_workload(workload, probes.get(name))
    for name, operation in (each for area in AREAS.values() for each in area.items()):
        registry.add_operation(name, operation, is_special=True, is_optional=name in OPTIONAL)


def bundled_registry() -> Registry:
    pytest_fabricbench_register(registry := Registry())
    return registry
