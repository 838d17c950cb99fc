"""The work of the gate's operations, once more under the detectors.

An operation itself is timed beside traffic, so its daemons cannot run with LeakSanitizer.
"""

from collections.abc import Iterator, Sequence

from fabricbench.model.scripts import SWITCH, Command, Gauge, Script, Signal, Step
from fabricbench.walks import bridges
from fabricbench.walks.bridges import EMPTY_SWITCH, receive
from fabricbench.walks.steps import appctl, in_part, in_quarters, ofctl, rule, tool, vsctl
from fabricbench.walks.switch.devices import ON_A_DEVICE
from fabricbench.walks.switch.packets import udp_from_port

_PORTS = (bridges.port(1), bridges.port(2))
_PACKETS = 400
_COPIES = 10
"""Each packet becomes those of so many clients, since to send one takes far longer."""
_SENDING = receive(1, udp_from_port("$n"), times=_PACKETS)
_CHANGES = 20
_ONE_CLIENT = "ct_nw_src=10.1.1.1,ct_nw_proto=17"
_ROUTES = {"main": 2000, "100": 20_000}
_NEIGHBOURS = 2000


def scripts(listings: Sequence[Step]) -> Iterator[Script]:
    asking = in_part("asking", listings)
    yield Script("many connections", EMPTY_SWITCH, (*_PORTS, *_connections(), *asking, *_limits()))
    yield Script("many cached flows", EMPTY_SWITCH, (*_PORTS, *_cached_flows(), *asking))
    yield Script("restarts", EMPTY_SWITCH, (*_PORTS, *_restarts()))
    yield Script("many routes and neighbours", ON_A_DEVICE, tuple(_routes_and_neighbours()))


def _from_many_clients(actions: str) -> Iterator[Step]:
    copies = (f"mod_nw_src:10.1.1.{client},resubmit(,1)" for client in range(_COPIES))
    yield rule(f"in_port=1,udp,actions={','.join(copies)}")
    yield rule(f"table=1,udp,actions={actions}")


def _connections() -> Iterator[Step]:
    """Fill a zone, flush others beside it, let it run out, and then exhaust a pool of NAT ports."""
    listing = appctl("dpctl/dump-conntrack", Gauge("learned", "tracked connections", "^udp"))
    yield from _from_many_clients("ct(commit,zone=900),output:2")
    yield from in_quarters("tracking", _SENDING)
    yield from in_part("listing", [listing])
    yield from in_part("flushing", [appctl("dpctl/flush-conntrack zone=$n", times=_PACKETS)])
    yield from in_part("running out", [*bridges.FORGETTING, _SENDING])
    translating = f"ct(commit,zone=901,nat(src=10.9.0.1:1000-{1000 + _PACKETS * _COPIES // 2}))"
    yield rule(f"table=1,udp,actions={translating},output:2")
    yield from bridges.REVALIDATION
    yield from in_quarters("translating", _SENDING)


def _limits() -> Iterator[Step]:
    """Open more connections than a zone, and then the whole table, may have."""
    few = receive(1, udp_from_port("$n"), times=_CHANGES)
    counting = "dpctl/dump-conntrack zone=902"
    yield from (rule("table=1,udp,actions=ct(commit,zone=902),output:2"), *bridges.REVALIDATION)
    for limit, limiting in (("a zone", "limits zone=902,limit=50"), ("the table", "maxconns 50")):
        gauge = Gauge("learned", f"connections at the limit of {limit}", "^udp")
        steps = [appctl("dpctl/flush-conntrack"), appctl(f"dpctl/ct-set-{limiting}"), few]
        steps += [appctl(counting, gauge), appctl(f"dpctl/flush-conntrack zone=902 {_ONE_CLIENT}")]
        yield from in_part(
            f"the limit of {limit}", [*steps, appctl("dpctl/ct-del-limits zone=902")]
        )


def _cached_flows() -> Iterator[Step]:
    """Give each packet a flow of its own, and then change a setting, a rule and the tunnels."""
    yield ofctl("add-meter br0 meter=1,kbps,band=type=drop,rate=40000000")
    yield rule("in_port=1,udp,actions=meter:1,move:udp_src->eth_src[8..23],normal")
    yield from in_quarters("upcalls", _SENDING)
    yield bridges.CACHED_FLOWS
    yield bridges.packets_sent(2)
    for number in range(_CHANGES // 4):
        changes = {
            "a setting": vsctl(f"set Bridge br0 other_config:dp-desc={number}"),
            "a rule": rule(f"priority=40000,udp,udp_src={number},actions=drop"),
        }
        for what, change in changes.items():
            yield from in_part(f"changing {what}", [change, *bridges.REVALIDATION])
    tunnel = "type=vxlan options:remote_ip=172.16.0.$n"
    adding = vsctl("add-port br0 host$n", f"set Interface host$n {tunnel}", times=100)
    yield from in_quarters("adding tunnels", adding)
    yield from in_quarters("deleting tunnels", vsctl("del-port host$n", times=100))


def _restarts() -> Iterator[Step]:
    """Restart both daemons and put the rules back, as ovs-ctl does."""
    rules = rule("udp,udp_src=$n,actions=output:2", times=_PACKETS, options="--bundle")
    waiting = "Open_vSwitch . other_config flow-restore-wait=true"
    restarting = (
        appctl("-t ovsdb-server exit"),
        tool("ovsdb-tool convert conf.db"),
        bridges.START_DATABASE,
        appctl("exit"),
        tool(f"ovs-vsctl --no-wait add {waiting}"),
        *bridges.STARTING,
        vsctl("set Open_vSwitch . external_ids:restarted=true"),
        rules,
        vsctl(f"remove {waiting}"),
    )
    traffic = receive(1, udp_from_port("$n"), times=_CHANGES)
    yield from (rules, traffic, *in_part("restarting", restarting), traffic)
    yield bridges.packets_sent(2)


def _in_bulk(line: str, count: int) -> Iterator[Step]:
    """Run that command of `ip` for so many addresses, which the switch then hears of at once."""
    printing = f'printf "{line}\\n", "100.96." int(n / 256) "." n % 256'
    program = f"BEGIN {{for (n = 0; n < {count}; n++) {printing}}}"
    yield Command(("awk", program), output_file="batch")
    yield from (Signal(SWITCH, "STOP"), tool("ip -batch batch"), Signal(SWITCH, "CONT"))
    yield from _CATCHING_UP


# The first answer may come from a round of the main loop that had begun before.
_CATCHING_UP = (appctl("version"), appctl("version"))


def _routes_and_neighbours() -> Iterator[Step]:
    for table, count in _ROUTES.items():
        yield from in_part(
            f"filling the table {table}", _in_bulk(f"route add %s dev lo table {table}", count)
        )
        for number in range(_CHANGES // 4):
            adding = tool(f"ip route add 100.95.0.{number} via 127.0.0.1 table {table}")
            yield from in_part(f"changing the table {table}", [adding, *_CATCHING_UP])
    entry = "neighbour add %s dev near lladdr 02:cc:00:00:00:01 nud permanent"
    yield from in_part("adding neighbours", _in_bulk(entry, _NEIGHBOURS))
