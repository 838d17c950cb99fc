"""The ends' few ports. Neither a firewall nor an earlier flow must look like a slow path."""

import secrets
import time
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product

from fabricbench.agent.probes.generated import PORT_IN_USE, numbers
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import FabricError
from fabricbench.model.existing import PORTS

_PROTOCOLS = {"requests": "TCP", "pings": "UDP"}
_CONNECT_MS = 2500  # a SYN may be lost once
_TRIES = 3
_SECONDS_OF_A_PORT = 5  # so that each rests for well over TIME_WAIT's minute


class RestedPorts(Iterator[int]):
    """For flows that leave thousands of source ports in TIME_WAIT.

    A second such flow to the same port would search long for each free one. The time of day
    picks the port, so that the next run keeps clear of this one's too.
    """

    def __init__(self, start_of_run: float) -> None:
        self._period = int(start_of_run / _SECONDS_OF_A_PORT)

    def __next__(self) -> int:
        if int(time.time() / _SECONDS_OF_A_PORT) == self._period:
            time.sleep(_SECONDS_OF_A_PORT - time.time() % _SECONDS_OF_A_PORT)
        self._period = int(time.time() / _SECONDS_OF_A_PORT)
        return PORTS[self._period % len(PORTS)]


def require_free(route: Route) -> None:
    """The ports of --dport. The run's other side may be trying one just now."""

    def is_free(kind: str, port: int) -> bool:
        argv = ["generator", "serve", kind, route.destination, str(port)]
        server = route.receiver.place.spawn(argv, commanded=True)
        is_taken = not server.ask(None, route.timeout) and server.status == PORT_IN_USE
        server.kill()
        return not is_taken

    for (kind, protocol), port in product(_PROTOCOLS.items(), route.fabric.target.ports):
        if not holds_within(route.timeout / 2, partial(is_free, kind, port)):
            name = route.receiver.place.name
            raise FabricError(f"--dport: {protocol} port {port} is taken at {name}")


def try_ports(route: Route, kind: str) -> float | None:
    """`kind` is `requests` or `pings`. Returns the shortest round trip, in seconds."""
    options = [f"token={secrets.randbits(62)}", f"connect_ms={_CONNECT_MS}"]
    source = f"source={route.sender.address}"

    def argv(role: str, port: int) -> list[str]:
        return ["generator", role, kind, route.destination, str(port), *options]

    named, place = route.fabric.target.ports, route.receiver.place
    servers = {k: place.spawn(argv("serve", k), commanded=True) for k in named or PORTS}
    senders: dict[int, Program] = {}
    try:
        for port, server in servers.items():
            if server.ask(None, route.timeout):
                senders[port] = route.sender.place.spawn(
                    [*argv("send", port), source], commanded=True
                )
            elif server.status != PORT_IN_USE:
                raise FabricError(server.report(f"did not listen on port {port}"))
        if named and not senders:  # the run's other side is trying them
            return None
        silent = _silent(senders, route.timeout)
        if silent or not senders:
            raise FabricError(_complaint(route, _PROTOCOLS[kind], silent))
        seen = (numbers(each.ask("histogram", route.timeout) or "") for each in senders.values())
        return min(float(nanoseconds) for each in seen for nanoseconds in each) / 1e9
    finally:
        for each in (*senders.values(), *servers.values()):
            each.kill()


def _silent(senders: Mapping[int, Program], seconds: float) -> dict[int, Program]:
    silent = dict(senders)
    for each in senders.values():
        each.ask(None, seconds)
    for turn in range(1, _TRIES + 1):
        for each in silent.values():
            # A ping's turn ends soon after its beat, so a far end needs a longer one.
            each.tell(f"beat {1000 + 300_000 * (turn - 1)}")
            each.tell(f"run {turn} 0 1")
        silent = {port: each for port, each in silent.items() if not _is_answered(each, seconds)}
    return silent


def _is_answered(sender: Program, seconds: float) -> bool:
    return bool(sender.ask(None, seconds) and numbers(sender.ask(None, seconds) or "").get("done"))


def _complaint(route: Route, protocol: str, silent: Mapping[int, Program]) -> str:
    ports = "ports of --dport" if route.fabric.target.ports else f"ports {PORTS[0]} to {PORTS[-1]}"
    if not silent:
        return f"{route.receiver.place.name} has all of its {protocol} {ports} in use"
    port, sender = next(iter(silent.items()))
    return (
        f"{route.receiver.place.name} does not answer {route.sender.place.name} on {protocol} port "
        f"{port} of {route.destination}: {sender.output or 'no echo'}. Open its {ports}, or narrow "
        "the run with --metrics or --directions"
    )
