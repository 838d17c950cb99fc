"""Linux devices on the userspace datapath, with each kind of QoS, and the kernel's routes."""

from collections.abc import Iterator
from random import Random

from fabricbench.model.scripts import Script, Step
from fabricbench.walks.bridges import DEBUG_LOGGING, EMPTY_DATABASE
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, ofctl, rule, start, tool, vsctl
from fabricbench.walks.switch.frames import UDP, WAYS, udp
from fabricbench.walks.switch.polling import POLLING

ON_A_DEVICE = (
    *EMPTY_DATABASE,
    start("ovs-vswitchd --disable-system"),
    tool("ip link add near type veth peer far"),
    tool("ip link set near up"),
    tool("ip link set far up"),
    vsctl("add-br br0", "set Bridge br0 datapath_type=netdev", "add-port br0 near"),
)
_KINDS_OF_QOS = {
    "linux-htb": "max-rate=9000000",
    "linux-hfsc": "max-rate=9000000",
    "linux-sfq": "perturb=9 quantum=1500",
    "linux-codel": "target=5000 limit=900 interval=90000",
    "linux-fq_codel": "target=5000 limit=900 interval=90000 flows=9 quantum=1500",
    "linux-netem": "latency=9 limit=900 loss=1 jitter=1",
    "linux-noop": "",
}
_OF_A_QUEUE = "min-rate=9000 max-rate=900000 burst=90000 priority=1"
_OF_A_DEVICE = (
    "ingress_policing_rate=9000 ingress_policing_burst=900",
    "ingress_policing_rate=0 ingress_policing_kpkts_rate=9",
    "ingress_policing_kpkts_rate=0 mtu_request=1400",
)
_OF_THE_KERNEL = (
    "link set br0 up",
    "address add 10.9.0.1/24 dev br0",
    "address add 10.9.0.2/24 dev far",
    "route add 10.8.0.0/16 via 10.9.0.9 dev br0",
    "route add 10.7.0.0/16 dev br0 table 9",
    "route add 10.6.0.0/16 nexthop via 10.9.0.8 dev br0 nexthop via 10.9.0.9 dev br0",
    "rule add from 10.9.0.1 table 9",
    "route del 10.8.0.0/16",
    "link set far down",
)


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    steps: list[Step] = []
    for number, (kind, keys) in enumerate(_KINDS_OF_QOS.items()):
        steps += in_part(kind, _qos(number, kind, keys))
    steps.append(DEBUG_LOGGING)
    for settings in _OF_A_DEVICE:
        steps += [vsctl(f"set Interface near {settings}"), ofctl("dump-ports br0")]
    for change in _OF_THE_KERNEL:
        steps += in_part("routes", [tool(f"ip {change}"), appctl("ovs/route/show")])
    steps += [
        *in_part("traffic", _traffic()),
        appctl("dpctl/show -s"),
        ofctl("show br0"),
        tool("ip link del near"),
        vsctl("del-br br0"),
    ]
    yield Script("devices", ON_A_DEVICE, tuple(steps))
    yield POLLING


def _traffic() -> Iterator[Step]:
    """Send frames out of each kind of device. Those of `near` come back in through `far`."""
    yield tool("ip link set far up")
    yield vsctl("add-port br0 far", "add-port br0 tap0", "set Interface tap0 type=tap")
    yield ofctl("del-flows br0")
    yield rule("in_port=LOCAL,actions=flood")
    yield rule("priority=1,actions=LOCAL")
    for way in WAYS:
        frame = way.frame(UDP, udp(1234, 80))
        yield ofctl(f"packet-out br0 in_port=LOCAL,packet={frame},actions=table")
    for change in ("down", "up", "no-flood", "flood"):
        yield ofctl(f"mod-port br0 near {change}")
    yield vsctl("del-port far", "del-port tap0")


def _qos(number: int, kind: str, keys: str) -> Iterator[Step]:
    """Give the port that kind of QoS, first with all of its keys unset, and then with all set."""
    yield vsctl(
        f"--id=@queue{number} create Queue dscp=0",
        f"--id=@qos{number} create QoS type={kind} queues:1=@queue{number}",
        f"set Port near qos=@qos{number}",
    )
    yield appctl("qos/show near")
    for table, words in (("QoS", keys), ("Queue", _OF_A_QUEUE)):
        if words:
            yield vsctl(
                f"set {table} . " + " ".join(f"other_config:{key}" for key in words.split())
            )
    yield appctl("qos/show near")
    yield ofctl("queue-stats br0")
    yield vsctl("clear Port near qos", "--all destroy QoS", "--all destroy Queue")
    yield appctl("qos/show-types near")
