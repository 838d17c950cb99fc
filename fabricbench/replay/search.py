"""Find two of a host's ports, and services between them, that its rules permit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Address
from itertools import product

from fabricbench.errors import FabricError
from fabricbench.formatting import ranges
from fabricbench.model.captured import Replay
from fabricbench.replay.endpoints import Endpoint, endpoints_of, named_endpoint
from fabricbench.replay.tracing import Trace, Tracer, behind, is_routed
from fabricbench.topology import FIRST_PORT
from fabricbench.topology.paths import Permit

_PORTS_WANTED = 8
_PORTS_ENOUGH = 5
_MOST_CANDIDATES = 12
_MOST_PER_REMOTE_SWITCH = 2
_PARTNERS_TRIED = 2
_MOST_SERVICES = 16
_CHOICES_ENOUGH = 6
_MOST_TRACES = 2000
_USUAL_ADDRESS = "10.77.0.1"


@dataclass(frozen=True)
class Choice:
    """A choice is a pair of endpoints, with the traffic that the rules permit between them."""

    sender: Endpoint
    receiver: Endpoint
    permits: tuple[Permit, ...]
    selective_rules: int
    is_tracked: bool
    needs_static_arp: bool = False

    @property
    def merit(self) -> tuple[object, ...]:
        """Return a key for sorting. More traffic is better, if it goes through the rules at all."""
        breadths = [_breadth(permit) for permit in self.permits]
        leaves_the_host = any(
            end.tunnel or end.vlan or not end.is_captured for end in (self.sender, self.receiver)
        )
        hits_rules = self.selective_rules > 0
        return hits_rules, self.is_tracked, breadths, leaves_the_host, self.selective_rules

    def __str__(self) -> str:
        if len(self.permits) > 1:
            back = f"back, {_describe(self.permits[1])}"
        else:
            back = "no way back was found for a new connection"
        return f"from {self.sender} to {self.receiver}, {_describe(self.permits[0])}; {back}"


class Search:
    """A search traces packets between likely pairs of endpoints, until enough pairs work."""

    def __init__(self, replay: Replay, ports: Sequence[int], udp_ports: Sequence[int]) -> None:
        """Pick the endpoints to try. The ports are those of --dport, if it was given."""
        self._asked_udp_ports = tuple(udp_ports)
        self._asked_ports = ports
        self._first_port = ports[0] if ports else FIRST_PORT
        self._all = endpoints_of(replay.host)
        self._sender = replay.sender and named_endpoint(replay.host, "--from", replay.sender)
        self._receiver = replay.receiver and named_endpoint(replay.host, "--to", replay.receiver)
        self._named = [end for end in (self._sender, self._receiver) if end]
        self.candidates = self._likeliest_endpoints()
        """The twin that is traced must have a port for each of these endpoints."""
        self._denial: tuple[Endpoint, Endpoint, Trace] | None = None
        """This denied connection is shown to the user if no pair works."""

    def choices(self, tracer: Tracer) -> list[Choice]:
        """Return the pairs that work, the best first, or raise an error that says why none does."""
        self._tracer = tracer
        choices: list[Choice] = []
        for near, far in self._pairs():
            if tracer.count > _MOST_TRACES or len(choices) >= _CHOICES_ENOUGH:
                break
            if choice := self._try_pair(near, far):
                choices.append(choice)
        if not choices:
            raise FabricError(self._why_none())
        return sorted(choices, key=lambda choice: choice.merit, reverse=True)

    def _likeliest_endpoints(self) -> list[Endpoint]:
        """Return the named endpoints, then some of the host's, then some on other chassis."""
        if len(self._named) == 2:
            return self._named
        names = {end.name for end in self._named}
        others = [end for end in self._all if end.name not in names]
        local = [end for end in others if end.is_captured and end.interface.is_device]
        local.sort(key=lambda end: not end.address)
        chosen = [*self._named, *local[: _MOST_CANDIDATES // 2]]
        return [*chosen, *_remote_endpoints(others, chosen)][:_MOST_CANDIDATES]

    def _pairs(self) -> Iterator[tuple[Endpoint, Endpoint | None]]:
        """Yield the pairs to try.

        The first of a pair is plugged right into a device, and is never behind a tunnel. If the
        second is None, any way out of the switch will do.
        """
        starts = [end for end in self.candidates if end.interface.is_device]
        if len(self._named) == 2:
            for near, far in (self._named, self._named[::-1]):
                if near in starts:
                    yield near, far
            return
        for near in starts:
            if self._named and near not in self._named:
                yield near, self._named[0]
                continue
            later = self.candidates[self.candidates.index(near) + 1 :]
            partners = [end for end in later if end.address]
            partners.sort(key=lambda end: end.switch != near.switch)
            for far in partners[:_PARTNERS_TRIED]:
                yield near, far
            yield near, None

    def _try_pair(self, near: Endpoint, wanted: Endpoint | None) -> Choice | None:
        """Find where packets from `near` come out, and what the rules permit between the two."""
        near = self._completed(near, wanted, number=1)
        stranger = replace(near, mac="", address="", gateway=None)
        far = self._completed(wanted or stranger, near, number=2)
        tracer = self._tracer
        first_trace = tracer.request(near, far, "tcp", self._first_port)
        # If only the far end may connect, a reply to it still shows its port, VLAN and tunnel.
        for ports, send in product(self._services(first_trace), (tracer.request, tracer.reply)):
            trace = send(near, far, "tcp", ports[0])
            if reached := self._far_end(near, far, trace, takes_any_exit=not wanted):
                return self._better_direction(near, reached)
        if wanted and not self._denial:
            self._denial = near, far, first_trace
        return None

    def _far_end(
        self, near: Endpoint, far: Endpoint, trace: Trace, takes_any_exit: bool
    ) -> Endpoint | None:
        """Return the far end as it stands behind an exit of the trace, or None if none suits.

        A tunnel is preferred, and then a VLAN. A made-up far end cannot stand behind a port whose
        own endpoint is known.
        """
        free_ports = {
            end.interface: end
            for end in self._all
            if not end.address or end.interface is far.interface
        }
        exits = sorted(
            trace.exits, key=lambda way: (not way.tunnel, not way.vlan, way.interface.name)
        )
        for way_out in exits:
            if way_out.interface is near.interface:
                continue
            if takes_any_exit and way_out.interface in free_ports:
                free = free_ports[way_out.interface]
                return behind(replace(free, mac=far.mac, address=far.address), way_out)
            if not takes_any_exit and way_out.interface is far.interface:
                return behind(far, way_out)
        return None

    def _better_direction(self, near: Endpoint, far: Endpoint) -> Choice | None:
        """Try each end as the sender, as far as --from and --to allow, and return the better."""
        tracer = self._tracer
        outward = self._permit(near, far)
        inward = self._permit(far, near)
        choices = []
        for sender, receiver, there, back in (
            (near, far, outward, inward),
            (far, near, inward, outward),
        ):
            if not self._is_as_asked(sender, receiver):
                continue
            port = there.ports[0] if there else self._first_port
            trace = tracer.request(sender, receiver, "tcp", port)
            if not there:
                self._denial = sender, receiver, trace
                continue
            permits = (there, replace(back, direction="reverse")) if back else (there,)
            is_tracked = " ct(" in trace.text
            choices.append(Choice(sender, receiver, permits, trace.selective_rules, is_tracked))
        if not choices:
            return None
        has_arp = is_routed(near, far) or (
            tracer.resolves(near, far) and tracer.resolves(far, near)
        )
        best = max(choices, key=lambda choice: choice.merit)
        return replace(best, needs_static_arp=not has_arp)

    def _is_as_asked(self, sender: Endpoint, receiver: Endpoint) -> bool:
        """Tell whether the two agree with --from and --to."""
        if self._sender and self._sender.name != sender.name:
            return False
        return not self._receiver or self._receiver.name == receiver.name

    def _permit(self, client: Endpoint, server: Endpoint) -> Permit | None:
        """Return what the client may start, or None without TCP or without a port of --dport."""
        tracer = self._tracer
        asked_count = len(self._asked_ports)
        tcp_ports = self._open_tcp_ports(client, server)
        if not tcp_ports or len(tcp_ports) < asked_count:
            return None
        if asked_count and set(self._asked_udp_ports) != set(tcp_ports):
            asked = self._asked_udp_ports
            own = tuple(port for port in asked if tracer.permits(client, server, "udp", port))
            has_ipv6 = tracer.permits(client, server, "tcp6", tcp_ports[0])
            return Permit("forward", tuple(tcp_ports), bool(own), has_ipv6, own)
        udp_ports = [port for port in tcp_ports if tracer.permits(client, server, "udp", port)]
        has_udp = len(udp_ports) >= (asked_count or min(len(tcp_ports), _PORTS_ENOUGH))
        usable = udp_ports if has_udp else tcp_ports
        ports = tuple(usable[: asked_count or _PORTS_WANTED])
        return Permit("forward", ports, has_udp, tracer.permits(client, server, "tcp6", ports[0]))

    def _open_tcp_ports(self, client: Endpoint, server: Endpoint) -> list[int]:
        """Collect permitted ports until there are enough. A range is judged by its first port."""
        tracer = self._tracer
        open_ports: list[int] = []
        for first, *rest in self._services(tracer.request(client, server, "tcp", FIRST_PORT)):
            if len(open_ports) < _PORTS_WANTED and tracer.permits(client, server, "tcp", first):
                permitted = [port for port in rest if tracer.permits(client, server, "tcp", port)]
                open_ports += [port for port in (first, *permitted) if port not in open_ports]
        return open_ports

    def _services(self, trace: Trace) -> list[Sequence[int]]:
        """Return the port ranges to try: those of --dport, or the usual one and the rules' own."""
        if self._asked_ports:
            return [self._asked_ports]
        usual = range(FIRST_PORT, FIRST_PORT + _PORTS_WANTED)
        services = [usual, *self._tracer.services(trace)][:_MOST_SERVICES]
        return [ports[:_PORTS_WANTED] for ports in services]

    def _completed(self, endpoint: Endpoint, peer: Endpoint | None, number: int) -> Endpoint:
        """Return the endpoint with a made-up MAC and address, where it has none."""
        address = endpoint.address or self._free_address_near(peer.address if peer else "")
        return replace(endpoint, address=address, mac=endpoint.mac or f"02:fb:00:00:00:0{number}")

    def _free_address_near(self, peer_address: str) -> str:
        """Return an unused address that shares as long a prefix with the peer's as it can."""
        taken = {end.address for end in self._all}
        base = int(IPv4Address(peer_address or _USUAL_ADDRESS))
        nearest_first = (base ^ low_bits for low_bits in range(1, 1 << 16))
        # An address that ends in 0, 1 or 255 may be a network's, a router's or a broadcast.
        usable = (str(IPv4Address(number)) for number in nearest_first if 1 < number % 256 < 255)
        return next(address for address in usable if address not in taken)

    def _why_none(self) -> str:
        advice = (
            "Name others with --from, --to and --dport; a port takes an address, as eth1,10.0.0.9"
        )
        if not self._denial:
            return f"no TCP gets from one of the host's ports to another. {advice}."
        sender, receiver, trace = self._denial
        ports = ",".join(map(str, self._asked_ports))
        what = f"--dport {ports}" if ports else "any TCP port that they name"
        fate = "is not answered" if trace.reaches(receiver) else "goes this way"
        return (
            f"the rules do not permit {what} from {sender} to {receiver}. {advice}. "
            f"A connection to port {self._first_port} {fate}:\n  {trace}"
        )


def _remote_endpoints(others: list[Endpoint], chosen: list[Endpoint]) -> list[Endpoint]:
    """Return a few endpoints on other chassis for each logical switch.

    The switches of the chosen endpoints come first, and then the largest.
    """
    near_switches = {end.switch for end in chosen}
    sizes = Counter(end.switch for end in others)
    taken_from: Counter[str] = Counter()
    remote = []
    for end in sorted(
        others, key=lambda end: (end.switch not in near_switches, -sizes[end.switch])
    ):
        if not end.is_captured and taken_from[end.switch] < _MOST_PER_REMOTE_SWITCH:
            taken_from[end.switch] += 1
            remote.append(end)
    return remote


def _breadth(permit: Permit) -> tuple[bool, int]:
    """Return a key that is greater for a permit that lets more of the workloads run."""
    return permit.has_udp, min(len(permit.ports), _PORTS_ENOUGH)


def _describe(permit: Permit) -> str:
    if permit.udp_ports:
        return f"TCP to {ranges(permit.ports)} and UDP to {ranges(permit.udp_ports)}"
    protocols = "TCP and UDP" if permit.has_udp else "TCP"
    noun = "ports" if len(permit.ports) > 1 else "port"
    return f"{protocols} to {noun} {ranges(permit.ports)}"
