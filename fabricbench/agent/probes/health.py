"""The check before every measurement: a ping, a full-size packet and a TCP exchange."""

from collections.abc import Sequence

from fabricbench.agent.place import TCP_LISTENING
from fabricbench.agent.probes.ping import parse_ping
from fabricbench.agent.probes.route import Route
from fabricbench.agent.probes.tools import iperf3
from fabricbench.errors import FabricError
from fabricbench.host.programs import require

_IP_AND_ICMP_HEADERS = 28
_LISTENING = (TCP_LISTENING, "07")  # and for UDP, not connected


def check(route: Route) -> None:
    if route.permit:  # each of its ports has been traced
        _check_tcp(route, "TCP")
    elif ports := route.fabric.target.ports:  # rules that admit so few need not admit ping
        _require_free(route, ports)
        for _ in ports:
            _check_tcp(route, "TCP")
    else:
        _check_ping(route)
        _check_tcp(route, "ping passes, but TCP")


def _require_free(route: Route, ports: Sequence[int]) -> None:
    place = route.receiver.place
    sockets = (row.split() for k in ("tcp", "udp") for row in place.proc_net(k).splitlines()[1:])
    taken = {int(k[1].rpartition(":")[2], 16) for k in sockets if k[3] in _LISTENING}
    for port in taken.intersection(ports):
        raise FabricError(f"--dport: port {port} is taken in {place.name}")


def _check_ping(route: Route) -> None:
    if not _answers(route, 56):
        raise route.dead("ping gets no reply")
    mtu = _path_mtu(route)
    # A router that refuses the packet and says so lowers the path's MTU.
    while not _answers(route, min(mtu, 65535) - _IP_AND_ICMP_HEADERS):
        mtu, tried = _path_mtu(route), mtu
        if mtu >= tried:
            raise route.dead(
                f"small packets pass, but those of the full MTU, {tried} bytes, vanish"
            )


def _check_tcp(route: Route, symptom: str) -> None:
    """iperf3 counts only what has been read by the time that its sender is done.

    Far more than the window is enough for that, unless a proxy on the way holds it all.
    """
    brief = iperf3.run(route, ["--bytes", "512K", "--window", "64K"], symptom, may_be_empty=True)
    if brief.received_bytes == 0:
        iperf3.run(route, ["--time", "1"], symptom)


def _path_mtu(route: Route) -> int:
    return route.sender.place.path_mtu(route.sender.interface, route.receiver.address)


def _answers(route: Route, payload: int) -> bool:
    seconds = round(route.timeout / 2)
    # With a deadline, ping sends until it has one reply.
    argv = [require("ping"), "-nq", "-c1", "-i0.2", f"-w{seconds}", "-Mdo", f"-s{payload}"]
    ping = route.sender.place.spawn([*argv, route.receiver.address])
    ping.ended_within(route.timeout)
    return ping.status == 0 and parse_ping(ping.output).received > 0
