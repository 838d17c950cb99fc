"""The check before every measurement: a ping, a full-size packet and a TCP exchange."""

from fabricbench.agent.place import TCP_LISTENING
from fabricbench.agent.probes.ping import parse_ping
from fabricbench.agent.probes.route import Route
from fabricbench.agent.probes.tools import iperf3
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.topology.paths import TRANSPORTS

_IP_AND_ICMP_HEADERS = 28
_USUAL_PING_BYTES = 56
_LARGEST_IP_PACKET = 65535
_UDP_UNCONNECTED = "07"  # a socket's state in /proc/net/udp


def check(route: Route) -> None:
    """Raise DeadTraffic unless the route carries traffic."""
    ports = route.fabric.target.ports
    if route.permit:  # each of its ports is known to be open
        _check_tcp(route, "TCP")
    elif ports:  # rules that admit only the ports of --dport need not admit ping
        _require_free(route)
        for _ in ports:  # each check takes the next port
            _check_tcp(route, "TCP")
    else:
        _check_ping(route)
        _check_tcp(route, "ping passes, but TCP")


def _require_free(route: Route) -> None:
    """Raise if something at the receiver listens on one of the ports of --dport."""
    place = route.receiver.place
    for protocol in TRANSPORTS:
        ports = route.fabric.target.ports_for(protocol)
        for row in place.proc_net(protocol).splitlines()[1:]:
            _, local_address, _, state, *_ = row.split()
            port = int(local_address.rpartition(":")[2], 16)
            if port in ports and state in (TCP_LISTENING, _UDP_UNCONNECTED):
                raise FabricError(f"--dport: port {port} is taken in {place.name}")


def _check_ping(route: Route) -> None:
    if not _answers(route, _USUAL_PING_BYTES):
        raise route.dead("ping gets no reply")
    mtu = _path_mtu(route)
    # A router that refuses the packet and says so lowers the path's MTU.
    while not _answers(route, min(mtu, _LARGEST_IP_PACKET) - _IP_AND_ICMP_HEADERS):
        tried = mtu
        mtu = _path_mtu(route)
        if mtu >= tried:
            raise route.dead(
                f"small packets pass, but those of the full MTU, {tried} bytes, vanish"
            )


def _check_tcp(route: Route, symptom: str) -> None:
    """Send a little TCP. If none arrives, the error starts with `symptom`."""
    # iperf3 counts only what has been read by the time that its sender is done. Far more than the
    # window is enough for that, unless a proxy on the way holds it all.
    brief = iperf3.run(route, ["--bytes", "512K", "--window", "64K"], symptom, may_be_empty=True)
    if brief.received_bytes == 0:
        iperf3.run(route, ["--time", "1"], symptom)


def _path_mtu(route: Route) -> int:
    return route.sender.place.path_mtu(route.sender.interface, route.receiver.address)


def _answers(route: Route, payload: int) -> bool:
    """Return whether a ping with that many bytes, which must not be fragmented, gets a reply."""
    seconds = round(route.timeout / 2)
    # With a deadline, ping sends until it has one reply.
    argv = [require("ping"), "-nq", "-c1", "-i0.2", f"-w{seconds}", "-Mdo", f"-s{payload}"]
    ping = route.sender.place.spawn([*argv, route.receiver.address])
    ping.ended_within(route.timeout)
    return ping.status == 0 and parse_ping(ping.output).received > 0
