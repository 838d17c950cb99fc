"""The check before every measurement: a ping, a full-size packet and a TCP exchange."""

from fabricbench.agent.probes.ping import parse_ping
from fabricbench.agent.probes.route import Route
from fabricbench.agent.probes.tools import iperf3
from fabricbench.host.programs import require

_IP_AND_ICMP_HEADERS = 28


def check(route: Route) -> None:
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
    _check_tcp(route)


def _check_tcp(route: Route) -> None:
    """iperf3 counts only what has been read by the time that its sender is done.

    Far more than the window is enough for that, unless a proxy on the way holds it all.
    """
    symptom = "ping passes, but TCP"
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
