"""Conversations through the connection tracker: orderly, by chance, in fragments and cut short."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from fabricbench.model.scripts import Gauge, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.bridges import receive
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, rule
from fabricbench.walks.switch.frames import ICMP, ICMPV6, TCP, UDP, WAYS, Way, udp

_CLIENT, _SERVER = 1, 2
_FIN, _SYN, _RST, _ACK = 1, 2, 4, 16
_FTP, _TFTP, _WEB = 21, 69, 80
_CONVERSATIONS_BY_CHANCE = 12
_CYCLES = 4
_WINDOW_SCALE = bytes([3, 3, 7, 1])
# These are longer than the client's own, so that FTP's helper must shift sequence numbers.
_NAT_ADDRESSES = ("10.9.100.100", "2001:db8:9999::9999")
# The datapath takes at most 32 packets in a batch, so it must split this datagram's fragments.
_FRAGMENTS_OF_A_LARGE_DATAGRAM = 40
_COUNTING_AND_FORGETTING = (
    appctl("dpctl/dump-conntrack -m -s", Gauge("learned", "connections", r"^\w+,orig=")),
    appctl("dpctl/ct-stats-show -m"),
    bridges.packets_sent(_CLIENT),
    bridges.packets_sent(_SERVER),
    appctl("dpctl/flush-conntrack zone=0"),
    *bridges.FORGETTING,
)


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    for plain, address in zip(WAYS, _NAT_ADDRESSES, strict=True):
        ways = {"without NAT": plain, "with NAT": replace(plain, translated_source=address)}
        for name, way in ways.items():
            cycle = (*_conversations(way, random), *_COUNTING_AND_FORGETTING)
            title = f"IPv{6 if way.is_ipv6 else 4} {name}"
            yield Script(title, bridges.EMPTY_SWITCH, tuple(_tracking(way)), cycle, _CYCLES)


def _tracking(way: Way) -> Iterator[Step]:
    """Let the client open any connection, and pass only what the tracker takes for valid."""
    version = "6" if way.is_ipv6 else ""
    translation = f",nat(src={way.translated_source})" if way.translated_source else ""
    any_ip = "ipv6" if way.is_ipv6 else "ip"
    yield from (bridges.port(_CLIENT), bridges.port(_SERVER))
    yield appctl("dpctl/ipf-set-min-frag v4 400")
    yield appctl("dpctl/ipf-set-min-frag v6 400")
    for match, helper in (
        (f"priority=2,tcp{version},tp_dst={_FTP}", ",alg=ftp"),
        (f"priority=2,udp{version},tp_dst={_TFTP}", ",alg=tftp"),
        (f"priority=1,{any_ip}", ""),
    ):
        yield rule(f"in_port={_CLIENT},{match},actions=ct(commit,table=1{helper}{translation})")
    yield rule(f"in_port={_SERVER},{any_ip},actions=ct(table=1,nat)")
    yield rule(f"table=1,in_port={_CLIENT},ct_state=-inv,actions=output:{_SERVER}")
    for state in ("+est", "+rel"):
        yield rule(f"table=1,in_port={_SERVER},ct_state={state},actions=output:{_CLIENT}")


def _conversations(way: Way, random: Random) -> Iterator[Step]:
    yield from in_part("web", _whole(_Connection(way, 1000, _WEB), b"GET /", b"200"))
    yield from in_part("ftp", _ftp(way))
    yield from in_part("datagrams", _datagrams(way))
    yield from in_part("fragments", _fragments(way, random))
    for port in range(2000, 2000 + _CONVERSATIONS_BY_CHANCE):
        yield from in_part(f"port {port}", _by_chance(_Connection(way, port, _WEB), random))
    whole = way.frame(TCP, _Connection(way, 3000, _WEB).segment(_CLIENT, _SYN))
    cuts = (whole[: 2 * size] for size in random.sample(range(15, len(whole) // 2), 6))
    yield from in_part("cut short", (receive(_CLIENT, frame) for frame in cuts))


class _Connection:
    """The two ends of a TCP connection, which keep their sequence numbers."""

    def __init__(self, way: Way, client_port: int, server_port: int) -> None:
        self._way = way
        self._ports = {_CLIENT: client_port, _SERVER: server_port}
        self._next = {_CLIENT: 1_000, _SERVER: 9_000}

    def segment(self, end: int, flags: int, payload: bytes = b"", skipped: int = 0) -> bytes:
        other = _CLIENT + _SERVER - end
        options = _WINDOW_SCALE if flags & _SYN else b""
        numbers = (self._next[end] + skipped) % 2**32, self._next[other] if flags & _ACK else 0
        self._next[end] += len(payload) + bool(flags & (_SYN | _FIN))
        ports, length = (self._ports[end], self._ports[other]), (5 + len(options) // 4) << 4
        return struct.pack("!HHIIBBH4x", *ports, *numbers, length, flags, 1000) + options + payload

    def sending(self, end: int, flags: int, payload: bytes = b"", skipped: int = 0) -> Step:
        way = self._way if end == _CLIENT else self._way.back
        return receive(end, way.frame(TCP, self.segment(end, flags, payload, skipped)))

    def opening(self) -> list[Step]:
        flags = ((_CLIENT, _SYN), (_SERVER, _SYN | _ACK), (_CLIENT, _ACK))
        return [self.sending(*each) for each in flags]


def _whole(connection: _Connection, request: bytes, reply: bytes) -> Iterator[Step]:
    yield from connection.opening()
    yield connection.sending(_CLIENT, _ACK, request)
    yield connection.sending(_SERVER, _ACK, reply)
    for end, flags in ((_CLIENT, _FIN | _ACK), (_SERVER, _FIN | _ACK), (_CLIENT, _ACK)):
        yield connection.sending(end, flags)


def _by_chance(connection: _Connection, random: Random) -> Iterator[Step]:
    """Yield part of a handshake, and then segments with any flags, some out of their window."""
    yield from connection.opening()[: random.randrange(4)]
    for _ in range(4):
        flags = random.choice([_SYN, _SYN | _ACK, _ACK, _ACK, _FIN | _ACK, _RST, _RST | _ACK, 0])
        skipped = random.choice([0, 0, 0, -10, 70_000, 2**30])
        yield connection.sending(random.choice([_CLIENT, _SERVER]), flags, skipped=skipped)


def _ftp(way: Way) -> Iterator[Step]:
    """Announce a data connection of each kind, and open it."""
    if way.is_ipv6:
        active, passive = f"EPRT |2|{way.source}|1281|", "229 Extended Passive Mode (|||1282|)"
    else:
        client, server = (address.replace(".", ",") for address in (way.source, way.destination))
        active, passive = f"PORT {client},5,1", f"227 Entering Passive Mode ({server},5,2)"
    yield from _whole(
        _Connection(way, 1001, _FTP), f"{active}\r\n".encode(), f"{passive}\r\n".encode()
    )
    yield _Connection(way, 1281, 20).sending(_SERVER, _SYN)
    yield _Connection(way, 1002, 1282).sending(_CLIENT, _SYN)


def _datagrams(way: Way) -> Iterator[Step]:
    """Yield an exchange of UDP, one of TFTP, a ping, and an error about the first."""
    for request, reply in ((udp(1003, 53), udp(53, 1003)), (udp(1004, _TFTP), udp(5000, 1004))):
        yield receive(_CLIENT, way.frame(UDP, request))
        yield receive(_SERVER, way.back.frame(UDP, reply))
    icmp, echo, echo_reply, unreachable = (ICMPV6, 128, 129, 1) if way.is_ipv6 else (ICMP, 8, 0, 3)
    yield receive(_CLIENT, way.frame(icmp, struct.pack("!B3xHH", echo, 5, 1)))
    yield receive(_SERVER, way.back.frame(icmp, struct.pack("!B3xHH", echo_reply, 5, 1)))
    after_nat = way.back.back  # an error quotes the datagram as the server got it
    error = struct.pack("!BB6x", unreachable, 3) + after_nat.packet(UDP, udp(1003, 53))
    yield receive(_SERVER, way.back.frame(icmp, error))


def _fragments(way: Way, random: Random) -> Iterator[Step]:
    """Yield datagrams in order, out of order, with a part twice or missing, and a large one."""
    for identity, order in enumerate(((0, 1, 2), random.sample(range(3), 3), (0, 1, 1, 2), (0, 2))):
        parts = way.fragments(udp(1005, 53, bytes(1000)), 400, identity)
        yield from (receive(_CLIENT, parts[position]) for position in order)
    large = udp(1006, 53, bytes(400 * _FRAGMENTS_OF_A_LARGE_DATAGRAM))
    yield from (receive(_CLIENT, part) for part in way.fragments(large, 400, identity=9))
