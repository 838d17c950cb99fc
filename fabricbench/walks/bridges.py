"""A switch on the dummy datapath, and the steps that every script on one needs.

That datapath is the userspace one, with ports that take packets from `ovs-appctl`, and a clock that
moves only when told to. So a script gives the same counts each time, and minutes pass at once.
"""

from fabricbench.model.scripts import Command, Gauge, Step
from fabricbench.walks.steps import appctl, ofctl, start, tool, vsctl

DATAPATH = "dummy@ovs-dummy"
_MANAGERS = "db:Open_vSwitch,Open_vSwitch,manager_options"

START_DATABASE = start(f"ovsdb-server conf.db --remote=punix:db.sock --remote={_MANAGERS}")
EMPTY_DATABASE: tuple[Step, ...] = (
    tool("ip link set lo up"),
    tool("ovsdb-tool create conf.db"),
    START_DATABASE,
)


def bridge(name: str, *settings: str) -> Command:
    """Add a bridge with these settings, or else one that drops what no rule takes."""
    columns = " ".join(settings or ["fail_mode=secure"])
    return vsctl(f"add-br {name}", f"set Bridge {name} datapath_type=dummy {columns}")


def port(number: int, on_bridge: str = "br0") -> Command:
    """Add the port pNUMBER, which has that number in OpenFlow and in the datapath."""
    return interface(f"p{number}", f"type=dummy ofport_request={number}", on_bridge)


def interface(name: str, settings: str, on_bridge: str = "br0") -> Command:
    return vsctl(f"--may-exist add-port {on_bridge} {name}", f"set Interface {name} {settings}")


STEADYING: tuple[Step, ...] = (
    appctl("time/stop"),
    # The numbers of threads would otherwise follow the machine's cores.
    vsctl(
        "set Open_vSwitch . other_config:max-revalidator=100 other_config:max-idle=3600000 "
        "other_config:n-handler-threads=1 other_config:n-revalidator-threads=1"
    ),
)
STARTING = (start("ovs-vswitchd --enable-dummy --disable-system"), *STEADYING)
NO_BRIDGES = (*EMPTY_DATABASE, *STARTING)
EMPTY_SWITCH = (*NO_BRIDGES, bridge("br0"))


def receive(port_number: int, packet: str, times: int = 1) -> Command:
    return appctl(f"netdev-dummy/receive p{port_number} {packet}", times=times)


def trace(port_number: int, packet: str) -> Command:
    if packet.isalnum():
        return appctl(f"ofproto/trace br0 in_port={port_number} {packet}")
    return appctl(f"ofproto/trace ovs-dummy in_port({port_number}),{packet}")


def seconds_pass(seconds: int, steps: int = 1) -> Command:
    """Move the switch's clock on. A protocol takes one step of its own for each of `steps`."""
    return appctl(f"time/warp {seconds * 1000} {seconds * 1000 // steps}")


DEBUG_LOGGING = appctl("vlog/set console:dbg poll_loop:console:info")
"""The switch then puts each message, packet and decision into words."""

REVALIDATION = (appctl("time/warp 100"), appctl("revalidator/wait"))

FORGETTING = (appctl("revalidator/purge"), seconds_pass(400, steps=2))
"""All that is cached runs out, and memory whose release was put off goes."""

FORGET_UPCALLS = appctl("dpif-netdev/pmd-stats-clear")
CACHED_FLOWS = appctl("dpctl/show", Gauge("count", "cached flows", r"flows: (\d+)"))


def rules_held(when: str) -> Command:
    """Count the rules of all bridges, with those that the switch adds for itself and hides."""
    return appctl("memory/show", Gauge("count", f"rules in the switch {when}", r"rules:(\d+)"))


def upcalls(of_what: str) -> Command:
    """Count the upcalls since the start, or since `FORGET_UPCALLS`."""
    return appctl("dpctl/show", Gauge("count", f"upcalls {of_what}", r"missed:(\d+)"))


def packets_sent(port_number: int) -> Command:
    gauge = Gauge("delivery", f"packets sent by p{port_number}", r"tx pkts=(\d+)")
    return ofctl(f"dump-ports br0 {port_number}", gauge)
