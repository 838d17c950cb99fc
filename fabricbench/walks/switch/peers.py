"""A switch with every feature on, whose database, controller and links go and come back."""

from collections.abc import Iterator

from fabricbench.model.scripts import SWITCH, Script, Signal, Step
from fabricbench.walks import bridges
from fabricbench.walks.bridges import receive, seconds_pass
from fabricbench.walks.steps import appctl, in_part, ofctl, rule, tool, vsctl
from fabricbench.walks.switch.furnished import FURNITURE, TRAFFIC, features_on
from fabricbench.walks.switch.packets import PACKETS, udp_from_port
from fabricbench.walks.tls import CERTIFYING, KEYS, KEYS_OF_A_STRANGER

_RECONNECTING = seconds_pass(16, steps=8)
# A client of a cluster asks for the changes since the last that it saw, as those of OVN do.
_ON_A_CLUSTER = (
    tool("ip link set lo up"),
    tool("ovsdb-tool create standalone.db"),
    tool("ovsdb-tool create-cluster conf.db standalone.db unix:conf.raft"),
    bridges.START_DATABASE,
    tool("ovsdb-client wait unix:db.sock Open_vSwitch connected"),
    tool("ovs-vsctl --no-wait init"),
    *bridges.STARTING,
    bridges.bridge("br0"),
)


def scripts() -> Iterator[Script]:
    # Each of these has another spanning tree protocol.
    furnished = [(*FURNITURE, *in_part("features", features_on(number))) for number in (0, 1)]
    steps = (*furnished[0], *_controller(), *_links(), *_restart())
    yield Script("a switch that loses its peers", bridges.EMPTY_SWITCH, steps)
    steps = (*furnished[1], bridges.DEBUG_LOGGING, *_links(), *_database_restart())
    yield Script("a switch that loses its database", bridges.EMPTY_SWITCH, steps)
    yield Script("a switch on a cluster", _ON_A_CLUSTER, (*furnished[0], *_database_restart()))
    yield Script("controllers over TLS", (*bridges.EMPTY_SWITCH, *CERTIFYING), tuple(_over_tls()))


def _controller() -> Iterator[Step]:
    """The other bridge takes the connection, as a controller would that answers nothing."""
    steps = (
        vsctl(
            "set Controller br0 controller_rate_limit=100 controller_burst_limit=25",
            "set Bridge br0 fail_mode=standalone",
        ),
        vsctl("set-controller br1 ptcp:6653:127.0.0.1"),
        _RECONNECTING,
        receive(1, udp_from_port("$n"), times=40),
        seconds_pass(6, steps=2),
        appctl("bridge/reconnect br0"),
        vsctl("del-controller br1"),
        _RECONNECTING,
        *TRAFFIC,
    )
    yield from in_part("controller", steps)


def _over_tls() -> Iterator[Step]:
    """One bridge connects to the other, and learns the authority from that first handshake."""
    address = "127.0.0.1:6653"
    yield appctl("vlog/set stream_ssl:console:dbg")
    yield bridges.bridge("br1")
    yield vsctl("--bootstrap set-ssl own.key own.pem learned.pem")
    yield vsctl("set-controller br1 pssl:6653:127.0.0.1", f"set-controller br0 ssl:{address}")
    yield _RECONNECTING
    yield tool("ovs-ofctl --detach --no-chdir --pidfile snoop br0")
    yield vsctl("set-ssl own.key own.pem own.pem")
    yield rule("reg0=$n,actions=drop", "br1", times=2000)
    for keys in (KEYS, KEYS_OF_A_STRANGER):
        yield ofctl(f"{keys} dump-flows ssl:{address}")
    yield ofctl(f"dump-flows tcp:{address}")
    yield appctl("bridge/reconnect br0")
    yield _RECONNECTING
    yield vsctl("del-controller br0", "del-controller br1", "del-ssl")


def _links() -> Iterator[Step]:
    """Load a bond, take each link down and up, and change which bridge is the root."""
    mac_of_a_client = PACKETS["udp"].text.replace("02:00:00:00:00:01", "02:00:00:00:09:$n")
    steps = (
        rule("priority=0,actions=normal"),
        rule("priority=0,actions=normal", "br1"),
        vsctl("set Port bond0 bond_mode=balance-tcp", "set Port bond1 bond_mode=balance-tcp"),
        seconds_pass(40, steps=10),
        receive(2, f"{mac_of_a_client} --len 1400", times=40),
        seconds_pass(12, steps=2),
    )
    yield from in_part("load", steps)
    for interface in ("p6", "near", "far"):
        for state in ("down", "up"):
            changing = appctl(f"netdev-dummy/set-admin-state {interface} {state}")
            yield from in_part(interface, [changing, seconds_pass(8, steps=4)])
    for name, priority in (("br1", 8192), ("br0", 4096)):
        priorities = f"other_config:stp-priority={priority} other_config:rstp-priority={priority}"
        yield from in_part("root", [vsctl(f"set Bridge {name} {priorities}"), seconds_pass(30, 10)])
    yield from in_part("lldp", [vsctl("clear AutoAttach . mappings"), seconds_pass(6)])


def _database_restart() -> Iterator[Step]:
    steps = (
        Signal("ovsdb-server", "KILL"),
        bridges.START_DATABASE,
        _RECONNECTING,
        vsctl("set Bridge br0 other_config:dp-desc=back"),
        vsctl("remove Bridge br0 other_config dp-desc"),
    )
    yield from in_part("database", steps)


def _restart() -> Iterator[Step]:
    """Restart the switch as an upgrade does, and put its rules back."""
    waiting = "Open_vSwitch . other_config:flow-restore-wait"
    steps = (
        appctl(f"-t {SWITCH} exit"),
        tool(f"ovs-vsctl --no-wait set {waiting}=true"),
        *bridges.STARTING,
        vsctl("set Open_vSwitch . external_ids:restarted=true"),  # which waits for the bridges
        ofctl("add-flow br0 actions=normal"),
        *TRAFFIC,
        vsctl(f"set {waiting}=false"),
        *TRAFFIC,
    )
    yield from in_part("restart", steps)
