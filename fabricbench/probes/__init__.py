"""One probe for each kind of traffic."""

from fabricbench.probes.base import Probe
from fabricbench.probes.connect import ConnectProbe
from fabricbench.probes.latency import LatencyProbe
from fabricbench.probes.nuttcp import NuttcpProbe
from fabricbench.probes.offered import OfferedProbe, PdrProbe
from fabricbench.probes.tcp import TcpProbe
from fabricbench.probes.udp import UdpProbe

PROBES: dict[str, type[Probe]] = {
    "tcp": TcpProbe,
    "udp": UdpProbe,
    "latency": LatencyProbe,
    "connect": ConnectProbe,
    "nuttcp": NuttcpProbe,
    "pdr": PdrProbe,
    "offered": OfferedProbe,
}
