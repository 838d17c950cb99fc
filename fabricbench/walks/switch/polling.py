"""The threads that poll ports, as with DPDK: their queues, their caches and their commands."""

from collections.abc import Iterator

from fabricbench.model.scripts import Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.steps import appctl, in_part, rule, start, vsctl
from fabricbench.walks.switch.packets import PACKETS, udp_from_port

# These threads would wait for ever on a stopped clock. They sleep when idle, to spare the cores.
_OPENING = (
    *bridges.EMPTY_DATABASE,
    start("ovs-vswitchd --enable-dummy --disable-system --dummy-numa=0,0,1,1"),
    vsctl(
        "set Open_vSwitch . other_config:pmd-cpu-mask=3 other_config:pmd-perf-metrics=true "
        "other_config:pmd-sleep-max=2000 other_config:pmd-maxsleep=2000"
    ),
    bridges.bridge("br0"),
    bridges.interface("p1", "type=dummy-pmd ofport_request=1 options:n_rxq=4"),
    bridges.interface("p2", "type=dummy-pmd ofport_request=2 options:numa_id=1"),
    rule("ip,actions=ct(commit),output:2"),
)
_SETTINGS = (
    "Open_vSwitch . other_config:pmd-rxq-assign=group other_config:smc-enable=true",
    "Interface p1 other_config:pmd-rxq-affinity='\"0:0,1:1\"' other_config:tx-steering=hash",
    "Open_vSwitch . other_config:pmd-auto-lb=true other_config:pmd-rxq-isolate=false",
    "Open_vSwitch . other_config:pmd-cpu-mask=5 other_config:tx-flush-interval=50",
    "Open_vSwitch . other_config:pmd-rxq-assign=roundrobin other_config:emc-insert-inv-prob=1",
    "Interface p1 options:n_rxq=2 other_config:emc-enable=false",
)
_QUESTIONS = (
    "pmd-perf-log-set on -us 1",
    "pmd-stats-show",
    "pmd-perf-show -it 2 -ms 2",
    "pmd-rxq-show -secs 5",
    "pmd-sleep-show",
    "pmd-rxq-rebalance",
    "pmd-perf-log-set off",
    "subtable-lookup-prio-set autovalidator 9",
    "miniflow-parser-set study 9",
    "miniflow-parser-get",
)


def _steps() -> Iterator[Step]:
    yield bridges.DEBUG_LOGGING
    for settings in _SETTINGS:
        sending = bridges.receive(1, udp_from_port("$n"), times=10)
        yield from in_part(settings, [vsctl(f"set {settings}"), sending])
    for question in _QUESTIONS:
        yield appctl(f"dpif-netdev/{question}")
    yield from in_part("packets", (bridges.receive(1, each.text) for each in PACKETS.values()))
    yield appctl("dpctl/dump-flows -m")
    yield vsctl("del-port p1")


POLLING = Script("threads that poll", _OPENING, tuple(_steps()))
