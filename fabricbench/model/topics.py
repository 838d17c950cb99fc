"""The parts of the network stack, as a declaration and a diagnosis name them."""

from enum import Enum, auto


class Topic(Enum):
    """A part of the network stack. Functions, counters and settings are related through it."""

    OVS_CONNTRACK = auto()
    CONNTRACK = auto()
    NFTABLES = auto()
    IPTABLES = auto()
    BRIDGE_NETFILTER = auto()
    OVS_SLOW_PATH = auto()
    OVS_METERS = auto()
    CHECKSUMS = auto()
    SEGMENTATION = auto()
    FRAGMENTS = auto()
    QUEUEING = auto()
    LISTEN_QUEUE = auto()
    PORT_SEARCH = auto()
    TCP_WINDOW = auto()
    EXPIRY = auto()
    MULTICAST = auto()
    MARKED_PACKETS = auto()
    OTHER_PROGRAMS = auto()
    BUSY_LINKS = auto()
    OVS = auto()
    LINUX_BRIDGE = auto()
    COPYING = auto()
    PACKET_SOCKETS = auto()
    TCP = auto()
    UDP = auto()
    IP = auto()
    DEVICES = auto()
    SCHEDULER = auto()
    POLLING = auto()
    REST_OF_KERNEL = auto()
