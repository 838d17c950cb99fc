"""How bulk TCP flows are set up, whichever program sends them."""

from fabricbench.agent.probes.route import Route
from fabricbench.model.workloads import WRITES, Load, Workload

# The window of a single-core flow. An unbounded one overruns the userspace datapath and stalls.
SINGLE_CORE_WINDOW_KIB = 100
# Cubic leaves slow start early in some connections, and those stay a fifth slower.
SINGLE_CORE_CONGESTION = "reno"
_PAYLOAD_SHARE_OF_GSO_SIZE = 0.9  # the rest is for headers, and for rounding to whole segments


def writes_single_packets(route: Route, load: Load, workload: Workload) -> bool:
    """Return whether each write of this flow is sized to make exactly one GSO packet.

    A longer write ends in a short packet, and so does each window. The number of packets, and so
    the rate, then depends on how the sizes divide, and a smaller GSO size can read as faster.
    """
    if route.environment.tcp_write_bytes or route.fabric.target.long_writes:
        return False
    return workload.writes_single_packets and load.form == "quiet"


def bytes_in_one_packet(route: Route) -> int:
    """Return the size of a write that fits into one of the sender's GSO packets."""
    gso_size = route.sender.place.gso_size(route.sender.interface)
    return round(_PAYLOAD_SHARE_OF_GSO_SIZE * gso_size)


def flow_settings(route: Route, load: Load, workload: Workload) -> dict[str, str]:
    """Return the settings that the results record for a bulk flow."""
    if load.form == "quiet":
        settings = {"congestion": SINGLE_CORE_CONGESTION, "window": f"{SINGLE_CORE_WINDOW_KIB}K"}
        if writes_single_packets(route, load, workload):
            settings[WRITES] = "one packet"
        return settings
    congestion = None
    if load.form == "peak":
        congestion = route.sender.place.sysctl("ipv4/tcp_congestion_control")
    return {"congestion": congestion or "the target's own"}
