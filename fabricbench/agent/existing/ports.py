"""Choose and try the few ports that traffic between existing ends may use.

A firewall, or what an earlier flow has left behind, must not look like a slow path.
"""

import secrets
import time
from collections.abc import Iterator, Mapping
from functools import partial

from fabricbench.agent.probes.generated import PORT_IN_USE, numbers
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import FabricError
from fabricbench.model.existing import PORTS
from fabricbench.topology.paths import Transport

_PROTOCOLS: dict[str, Transport] = {"requests": "tcp", "pings": "udp"}
_CONNECT_MS = 2500  # This allows for one lost SYN.
_TRIES = 3
_SECONDS_PER_PORT = 5  # Each port then rests for well over TIME_WAIT's minute.


class RestedPorts(Iterator[int]):
    """Gives out destination ports for flows that leave thousands of source ports in TIME_WAIT.

    A second such flow to the same port would search long for each free source port. So time is
    cut into periods, each with its own port and at most one flow. The time of day picks the port,
    so that the next run keeps clear of this one's too.
    """

    def __init__(self, start_of_run: float) -> None:
        self._last_period = _period_at(start_of_run)

    def __next__(self) -> int:
        if _period_at(time.time()) == self._last_period:
            time.sleep(_SECONDS_PER_PORT - time.time() % _SECONDS_PER_PORT)
        self._last_period = _period_at(time.time())
        return PORTS[self._last_period % len(PORTS)]


def _period_at(time_of_day: float) -> int:
    return int(time_of_day / _SECONDS_PER_PORT)


def require_free(route: Route) -> None:
    """Raise if a port of --dport is taken at the receiver.

    This waits a while for a port, since the run's other side may be trying it just now.
    """

    def is_free(kind: str, port: int) -> bool:
        argv = ["generator", "serve", kind, route.destination, str(port)]
        server = route.receiver.place.spawn(argv, commanded=True)
        is_taken = not server.ask(None, route.timeout) and server.status == PORT_IN_USE
        server.kill()
        return not is_taken

    for kind, protocol in _PROTOCOLS.items():
        for port in route.fabric.target.ports_for(protocol):
            if not holds_within(route.timeout / 2, partial(is_free, kind, port)):
                name = route.receiver.place.name
                raise FabricError(f"--dport: {protocol.upper()} port {port} is taken at {name}")


def try_ports(route: Route, kind: str) -> float | None:
    """Exchange a message on every free port, and return the shortest round trip in seconds.

    `kind` is `requests` for TCP, or `pings` for UDP. Raise if any port does not answer. Return
    None if all ports of --dport are in use, since the run's other side is then trying them.
    """
    options = [f"token={secrets.randbits(62)}", f"connect_ms={_CONNECT_MS}"]
    source = f"source={route.sender.address}"

    def argv(role: str, port: int) -> list[str]:
        return ["generator", role, kind, route.destination, str(port), *options]

    requested_ports = route.fabric.target.ports_for(_PROTOCOLS[kind])
    servers = {
        port: route.receiver.place.spawn(argv("serve", port), commanded=True)
        for port in requested_ports or PORTS
    }
    senders: dict[int, Program] = {}
    try:
        for port, server in servers.items():
            is_listening = server.ask(None, route.timeout)
            if is_listening:
                senders[port] = route.sender.place.spawn(
                    [*argv("send", port), source], commanded=True
                )
            elif server.status != PORT_IN_USE:
                raise FabricError(server.error_text(f"did not listen on port {port}"))
        if requested_ports and not senders:
            return None
        unanswered = _unanswered_senders(senders, route.timeout)
        if unanswered or not senders:
            raise FabricError(_complaint(route, _PROTOCOLS[kind].upper(), unanswered))
        nanoseconds: list[float] = []
        for sender in senders.values():
            histogram = numbers(sender.ask("histogram", route.timeout) or "")
            nanoseconds += [float(round_trip) for round_trip in histogram]
        return min(nanoseconds) / 1e9
    finally:
        for generator in (*senders.values(), *servers.values()):
            generator.kill()


def _unanswered_senders(senders: Mapping[int, Program], seconds: float) -> dict[int, Program]:
    """Have each sender try a few times, and return those that never got an answer, by port."""
    for sender in senders.values():
        sender.ask(None, seconds)  # Its first line says that it is ready.
    unanswered = dict(senders)
    for turn in range(1, _TRIES + 1):
        # A ping's turn ends soon after its beat, so a distant end needs a longer beat.
        beat = 1000 + 300_000 * (turn - 1)
        for sender in unanswered.values():
            sender.tell(f"beat {beat}")
            sender.tell(f"run {turn} 0 1")
        unanswered = {
            port: sender for port, sender in unanswered.items() if not _got_answer(sender, seconds)
        }
    return unanswered


def _got_answer(sender: Program, seconds: float) -> bool:
    """Read a sender's replies to `beat` and `run`, and say whether it completed a round trip."""
    if not sender.ask(None, seconds):
        return False
    totals = numbers(sender.ask(None, seconds) or "")
    return bool(totals.get("done"))


def _complaint(route: Route, protocol: str, unanswered: Mapping[int, Program]) -> str:
    """Word the first port that does not answer, or else that no port was free to try."""
    ports = "ports of --dport" if route.fabric.target.ports else f"ports {PORTS[0]} to {PORTS[-1]}"
    if not unanswered:
        return f"{route.receiver.place.name} has all of its {protocol} {ports} in use"
    port, sender = next(iter(unanswered.items()))
    return (
        f"{route.receiver.place.name} does not answer {route.sender.place.name} on {protocol} port "
        f"{port} of {route.destination}: {sender.output or 'no echo'}. Open its {ports}, or narrow "
        "the run with --metrics or --directions"
    )
