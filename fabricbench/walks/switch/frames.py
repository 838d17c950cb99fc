"""Whole frames in hexadecimal, for what the datapath's own syntax for packets cannot say."""

import struct
from dataclasses import dataclass
from ipaddress import ip_address

from fabricbench.walks.switch.packets import DESTINATION_MAC, SOURCE_MAC

ICMP, IGMP, TCP, UDP, FRAGMENT, ICMPV6 = 1, 2, 6, 17, 44, 58
_CHECKSUM_OFFSETS = {ICMP: 2, IGMP: 2, TCP: 16, UDP: 6, ICMPV6: 2}
_MORE_FRAGMENTS = 0x2000


@dataclass(frozen=True)
class Way:
    """One direction between two hosts, of either IP version."""

    source: str
    destination: str
    destination_mac: str = DESTINATION_MAC
    source_mac: str = SOURCE_MAC
    hops: int = 64
    translated_source: str = ""
    """If NAT changes the source, replies go to this address."""

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.source

    @property
    def back(self) -> "Way":
        source = self.translated_source or self.source
        return Way(self.destination, source, self.source_mac, self.destination_mac)

    def frame(self, protocol: int, message: bytes) -> str:
        """Return a frame with that message, whose checksum is filled in."""
        return self._ethernet(self.packet(protocol, message))

    def packet(self, protocol: int, message: bytes) -> bytes:
        return self._ip(protocol, self._summed(protocol, message))

    def fragments(self, datagram: bytes, size: int, identity: int) -> list[str]:
        """Return the frames of a UDP datagram that is cut into parts of that size."""
        whole, frames = self._summed(UDP, datagram), []
        for offset in range(0, len(whole), size):
            part, has_more = whole[offset : offset + size], offset + size < len(whole)
            if self.is_ipv6:
                header = struct.pack("!BxHI", UDP, offset | has_more, identity)
                packet = self._ip(FRAGMENT, header + part)
            else:
                packet = self._ip(UDP, part, identity, offset // 8 | has_more * _MORE_FRAGMENTS)
            frames.append(self._ethernet(packet))
        return frames

    @property
    def _addresses(self) -> bytes:
        return ip_address(self.source).packed + ip_address(self.destination).packed

    def _ethernet(self, packet: bytes) -> str:
        macs = (self.destination_mac + self.source_mac).replace(":", "")
        return f"{macs}{'86dd' if self.is_ipv6 else '0800'}{packet.hex()}"

    def _ip(self, protocol: int, payload: bytes, identity: int = 0, fragment: int = 0) -> bytes:
        if self.is_ipv6:
            header = struct.pack("!IHBB", 6 << 28, len(payload), protocol, self.hops)
            return header + self._addresses + payload
        header = struct.pack(
            "!BxHHHBB", 0x45, 20 + len(payload), identity, fragment, self.hops, protocol
        )
        return header + _checksum(header + self._addresses) + self._addresses + payload

    def _summed(self, protocol: int, message: bytes) -> bytes:
        covered = message
        if protocol not in (ICMP, IGMP):
            covered = self._addresses + struct.pack("!HH", protocol, len(message)) + message
        offset = _CHECKSUM_OFFSETS[protocol]
        return message[:offset] + _checksum(covered) + message[offset + 2 :]


WAYS = (Way("10.1.0.1", "10.2.0.2"), Way("2001:db8:1::1", "2001:db8:2::2"))


def udp(source_port: int, destination_port: int, payload: bytes = bytes(18)) -> bytes:
    return struct.pack("!HHHxx", source_port, destination_port, 8 + len(payload)) + payload


def _checksum(data: bytes) -> bytes:
    """Return the Internet checksum. A sum of words in ones' complement is a sum modulo 0xFFFF."""
    total = int.from_bytes(data + bytes(len(data) % 2))
    return (0xFFFF - (total % 0xFFFF or 0xFFFF)).to_bytes(2)
