"""How bulk TCP flows are set up, whichever program sends them."""

from fabricbench.agent.probes.route import Route
from fabricbench.model.workloads import WRITES, Load

# An unbounded flow overruns the userspace datapath and stalls on loss.
QUIET_WINDOW_KIB = 100
# Cubic leaves slow start early in some connections, and those stay a fifth slower.
QUIET_CONGESTION = "reno"
# With 128K writes, a third of the instructions copy and clear memory; with these, a tenth.
WRITE_WHEN_COUNTING = 16 * 1024
_PAYLOAD_OF_GSO_SIZE = 0.9  # the rest is for headers, and for rounding down to whole segments


def writes_single_packets(route: Route, load: Load) -> bool:
    """A longer write ends in a tail, and a window in another. Their number, and so the rate,
    then hangs on how the sizes divide: smaller packets can read faster."""
    target = route.fabric.target
    is_usual = target.clock == "wall" and not target.long_writes
    return is_usual and (load.workload, load.form) == ("tcp", "quiet")


def one_packet(route: Route) -> int:
    return round(_PAYLOAD_OF_GSO_SIZE * route.sender.place.gso_size(route.sender.interface))


def flow_settings(route: Route, load: Load) -> dict[str, str]:
    if load.form == "quiet":
        writes = {WRITES: "one packet"} if writes_single_packets(route, load) else {}
        return {"congestion": QUIET_CONGESTION, "window": f"{QUIET_WINDOW_KIB}K", **writes}
    named = load.form == "peak" and route.sender.place.sysctl("ipv4/tcp_congestion_control")
    return {"congestion": named or "the target's own"}
