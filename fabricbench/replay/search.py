"""Find two of a host's ports, and services between them, that its rules permit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Address
from itertools import chain, islice, product

from fabricbench.errors import FabricError
from fabricbench.model.captured import Replay
from fabricbench.replay.stations import Station, named_station, stations_of
from fabricbench.replay.tracing import Trace, Tracer, behind, is_routed
from fabricbench.report.wording import ranges
from fabricbench.topology import FIRST_PORT
from fabricbench.topology.parts import Permit

_PORTS_WANTED, _PORTS_ENOUGH = 8, 5
_MOST_STATIONS, _MOST_SERVICES, _PAIRS_ENOUGH = 12, 16, 6
_MOST_TRACES = 2000
_NEIGHBOURHOOD = "10.77.0.1"


@dataclass(frozen=True)
class Choice:
    sender: Station
    receiver: Station
    permits: tuple[Permit, ...]
    selective_rules: int
    is_tracked: bool
    needs_static_arp: bool = False

    @property
    def merit(self) -> tuple[object, ...]:
        """The more traffic it permits the better, if that goes through the rules at all."""
        breadths = [_breadth(each) for each in self.permits]
        leaves = any(k.tunnel or k.vlan or not k.is_captured for k in (self.sender, self.receiver))
        return self.selective_rules > 0, self.is_tracked, breadths, leaves, self.selective_rules

    def __str__(self) -> str:
        ways = [_words(each) for each in self.permits]
        back = f"back, {ways[1]}" if ways[1:] else "no way back was found for a new connection"
        return f"from {self.sender} to {self.receiver}, {ways[0]}; {back}"


class Search:
    def __init__(self, replay: Replay, ports: Sequence[int]) -> None:
        """`ports` are those of --dport."""
        self._ports, self._all = ports, stations_of(replay.host)
        self._sender, self._receiver = (
            port and named_station(replay.host, "--from", port)
            for port in (replay.sender, replay.receiver)
        )
        self._named = [each for each in (self._sender, self._receiver) if each]
        self.stations = self._likeliest()
        """Those that are tried, if they have an address."""
        self._denial: tuple[Station, Station, Trace] | None = None

    def choices(self, tracer: Tracer) -> list[Choice]:
        """The best first."""
        self._tracer, found = tracer, list[Choice]()
        for a, b in self._pairs():
            if tracer.count > _MOST_TRACES or len(found) >= _PAIRS_ENOUGH:
                break
            found += self._choice(a, b)
        if not found:
            raise FabricError(self._why_none())
        return sorted(found, key=lambda each: each.merit, reverse=True)

    def _likeliest(self) -> list[Station]:
        """The host's own, and for OVN some on the same switches and some on each other one."""
        if len(self._named) == 2:
            return self._named
        others = [k for k in self._all if all(k.name != each.name for each in self._named)]
        own = sorted((k for k in others if k.is_captured), key=lambda k: not k.address)
        own = [k for k in own if k.interface.is_device][: _MOST_STATIONS // 2]
        near = {each.switch for each in (*self._named, *own)}
        sizes, by_switch = Counter(k.switch for k in others), Counter[str]()
        remote = []
        for each in sorted(others, key=lambda k: (k.switch not in near, -sizes[k.switch])):
            if not each.is_captured and by_switch[each.switch] < 2:
                by_switch[each.switch] += 1
                remote.append(each)
        return [*self._named, *own, *remote][:_MOST_STATIONS]

    def _pairs(self) -> Iterator[tuple[Station, Station | None]]:
        """The first stands right at its port. With no second, any way out will do."""
        starts = [each for each in self.stations if each.interface.is_device]
        if len(self._named) == 2:
            yield from ((a, b) for a, b in (self._named, self._named[::-1]) if a in starts)
            return
        for a in starts:
            if not self._named or a in self._named:
                later = [k for k in self.stations[self.stations.index(a) + 1 :] if k.address]
                yield from ((a, b) for b in sorted(later, key=lambda k: k.switch != a.switch)[:2])
                yield a, None
            else:
                yield a, self._named[0]

    def _choice(self, a: Station, wanted: Station | None) -> Iterator[Choice]:
        a = self._completed(a, wanted, 1)
        b = self._completed(wanted or replace(a, mac="", address="", gateway=None), a, 2)
        tracer = self._tracer
        first = tracer.request(a, b, "tcp", (self._ports or [FIRST_PORT])[0])
        # If only the other may connect, an answer still shows its port, VLAN and tunnel.
        for ports, send in product(self._services(first), (tracer.request, tracer.reply)):
            if far := self._far_end(a, b, send(a, b, "tcp", ports[0]), is_any=not wanted):
                yield from self._both_ways(a, far)
                return
        if wanted and not self._denial:
            self._denial = a, b, first

    def _far_end(self, a: Station, b: Station, trace: Trace, is_any: bool) -> Station | None:
        """A port with a station of its own does not lead to a stranger."""
        free = {k.interface: k for k in self._all if not k.address or k.interface is b.interface}
        for each in sorted(trace.exits, key=lambda k: (not k.tunnel, not k.vlan, k.interface.name)):
            if each.interface is a.interface:
                continue
            if is_any and (own := free.get(each.interface)):
                return behind(replace(own, mac=b.mac, address=b.address), each)
            if not is_any and each.interface is b.interface:
                return behind(b, each)
        return None

    def _both_ways(self, a: Station, b: Station) -> Iterator[Choice]:
        found, tracer = [], self._tracer
        permits = self._permit(a, b), self._permit(b, a)
        for sender, receiver, (there, back) in ((a, b, permits), (b, a, permits[::-1])):
            asked = (self._sender, sender), (self._receiver, receiver)
            if any(named and named.name != own.name for named, own in asked):
                continue
            port = (there.ports if there else self._ports or [FIRST_PORT])[0]
            trace = tracer.request(sender, receiver, "tcp", port)
            if not there:
                self._denial = sender, receiver, trace
                continue
            own = (there, replace(back, direction="reverse")) if back else (there,)
            found.append(Choice(sender, receiver, own, trace.selective_rules, " ct(" in trace.text))
        if found:
            resolves = is_routed(a, b) or (tracer.resolves(a, b) and tracer.resolves(b, a))
            yield replace(max(found, key=lambda k: k.merit), needs_static_arp=not resolves)

    def _permit(self, a: Station, b: Station) -> Permit | None:
        tracer, given, ports = self._tracer, self._ports, list[int]()

        def pass_for(protocol: str, some: Sequence[int]) -> Iterator[int]:
            return (each for each in some if tracer.permits(a, b, protocol, each))

        for own in self._services(tracer.request(a, b, "tcp", FIRST_PORT)):
            if len(ports) < _PORTS_WANTED and tracer.permits(a, b, "tcp", own[0]):
                ports += [k for k in (own[0], *pass_for("tcp", own[1:])) if k not in ports]
        if not ports or len(ports) < len(given):
            return None
        for_udp = list(pass_for("udp", ports))
        has_udp = len(for_udp) >= (len(given) or min(len(ports), _PORTS_ENOUGH))
        ports = (for_udp if has_udp else ports)[: len(given) or _PORTS_WANTED]
        return Permit("forward", tuple(ports), has_udp, tracer.permits(a, b, "tcp6", ports[0]))

    def _services(self, trace: Trace) -> list[Sequence[int]]:
        usual = range(FIRST_PORT, FIRST_PORT + _PORTS_WANTED)
        named = islice(chain([usual], self._tracer.services(trace)), _MOST_SERVICES)
        return [self._ports] if self._ports else [each[:_PORTS_WANTED] for each in named]

    def _completed(self, own: Station, other: Station | None, number: int) -> Station:
        """With a MAC, and with a free address beside the other's, if it lacks them."""
        address = own.address
        if not address:
            taken = {each.address for each in self._all} | {other.address if other else ""}
            base = int(IPv4Address((other and other.address) or _NEIGHBOURHOOD))
            near = (
                str(IPv4Address(base ^ n)) for n in range(1, 1 << 16) if 1 < (base ^ n) % 256 < 255
            )
            address = next(each for each in near if each not in taken)
        return replace(own, address=address, mac=own.mac or f"02:fb:00:00:00:0{number}")

    def _why_none(self) -> str:
        advice = (
            "Name others with --from, --to and --dport; a port takes an address, as eth1,10.0.0.9"
        )
        if not self._denial:
            return f"no TCP gets from one of the host's ports to another. {advice}."
        a, b, trace = self._denial
        ports = ",".join(map(str, self._ports))
        what = f"--dport {ports}" if ports else "any TCP port that they name"
        fate = "is not answered" if trace.reaches(b) else "goes this way"
        return (
            f"the rules do not permit {what} from {a} to {b}. {advice}. A connection to port "
            f"{(self._ports or [FIRST_PORT])[0]} {fate}:\n  {trace}"
        )


def _breadth(permit: Permit) -> tuple[bool, int]:
    return permit.has_udp, min(len(permit.ports), _PORTS_ENOUGH)


def _words(permit: Permit) -> str:
    ports, listed = permit.ports, ranges(permit.ports)
    return f"TCP{' and UDP' * permit.has_udp} to port{'s' * (len(ports) > 1)} {listed}"
