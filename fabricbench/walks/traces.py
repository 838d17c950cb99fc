"""Read what `ovs-appctl ofproto/trace` prints."""

import re
from dataclasses import dataclass
from ipaddress import ip_address

# The width of a field that is a plain number is not printed, and none but ct_label is wider.
_BITS_OF_A_NUMBER = 64
_BITS_OF_A_MAC = 48
_BITS_OF_A_FLAG = 1
# These words stand for an Ethernet type, and the others for an IP protocol as well.
_ETHERNET_TYPES = ("ip", "ipv6", "arp", "rarp", "mpls", "mplsm")
_MAC = re.compile(r"\w\w(:\w\w){5}")
_OUTPUT = re.compile(r"(?:^|,|clone\(|actions\(|gt\(|le\()(?:\d+(?=,|\)|$)|lb_output|tnl_pop)")
_ARGUMENTS = re.compile(r"\b(?!clone|actions|gt|le\b|sample|check_pkt_len)(\w+)\([^()]*\)")


@dataclass(frozen=True)
class Trace:
    """A packet has a megaflow and actions for each of its passes through the datapath."""

    megaflows: tuple[str, ...]
    actions: tuple[str, ...]
    slow_paths: tuple[str, ...]
    """The reasons for which the packet is handled in userspace every time."""

    @classmethod
    def read(cls, text: str) -> "Trace":
        # The numbers of recirculations depend on the packets that came before.
        text = re.sub(r"(recirc(?:_id)?[=(])0x\w+", r"\1N", text)
        slow_paths = re.findall(r"slow path because it:\n((?:\s+- .*\n?)+)", text)
        return cls(
            tuple(re.findall(r"^Megaflow: (.*)", text, re.MULTILINE)),
            tuple(re.findall(r"^Datapath actions: (.*)", text, re.MULTILINE)),
            tuple(re.findall(r"- (.*)", "".join(slow_paths))),
        )

    @property
    def unordered_actions(self) -> list[str]:
        """The parts of the actions, sorted, since a flood's ports come in any order."""
        return sorted(re.split("[,()]", ",".join(self.actions)))

    @property
    def bits(self) -> int:
        """The number of bits that the megaflows match."""
        return sum(_bits_of(term) for megaflow in self.megaflows for term in megaflow.split(","))

    @property
    def outputs(self) -> int:
        """The number of times that the packet is sent to a port."""
        outputs = 0
        for actions in self.actions:
            replaced = 1
            while replaced:  # an action's own arguments hold numbers too
                actions, replaced = _ARGUMENTS.subn(r"\1", actions)
            outputs += len(_OUTPUT.findall(actions))
        return outputs


def _bits_of(term: str) -> int:
    """Return the bits that one term of a megaflow matches, such as `nw_dst=10.0.0.0/8`."""
    name, has_value, text = term.partition("=")
    if not has_value:
        return _BITS_OF_A_NUMBER * (1 if name in (*_ETHERNET_TYPES, "eth") else 2)
    value, _, mask = text.partition("/")
    if value.startswith(("+", "-")):
        return _BITS_OF_A_FLAG * len(re.findall("[+-]", value))
    if _MAC.fullmatch(value):
        return int(mask.replace(":", ""), 16).bit_count() if mask else _BITS_OF_A_MAC
    if re.search("[.:]", value):
        if not mask:
            return ip_address(value).max_prefixlen
        return int(mask) if mask.isdecimal() else int(ip_address(mask)).bit_count()
    return int(mask, 0).bit_count() if mask else _BITS_OF_A_NUMBER
