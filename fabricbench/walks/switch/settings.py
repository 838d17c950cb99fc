"""Turn each setting of the switch's database on and off, in random sets, beside traffic.

Columns and their values come from the schema. It does not list the keys of its maps, so those are
here, from ovs-vswitchd.conf.db(5). A version that lacks a key ignores it.
"""

import json
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, vsctl
from fabricbench.walks.switch import losses, peers
from fabricbench.walks.switch.furnished import FURNITURE, ROWS, TABLES, TRAFFIC, features_on
from fabricbench.walks.usage import keys_in

_SCRIPTS = 3
_ROUNDS_OF_A_SCRIPT = 4
_CYCLES = 4
_MAC = "02:00:00:00:00:09"

# Each word is a key with its values. A bare key is true or false.
_KEYS = {
    ("Open_vSwitch", "other_config"): """
        stats-update-interval=5000 flow-limit=5|1000 min-revalidate-pps=0|50 vlan-limit=0|2
        n-handler-threads=2 n-revalidator-threads=2 emc-insert-inv-prob=0|1 bundle-idle-timeout=1
        tx-flush-interval=50 pmd-rxq-assign=roundrobin|group pmd-sleep-max=50 pmd-cpu-mask=1
        pmd-auto-lb pmd-perf-metrics smc-enable enable-statistics explicit-sampled-drops""",
    ("Bridge", "other_config"): f"""
        datapath-id=0000000000000009 dp-desc=a dp-sn=9 hwaddr={_MAC} disable-in-band forward-bpdu
        in-band-queue=1 controller-queue-size=1 mac-aging-time=15 mac-table-size=10
        stp-system-id={_MAC} stp-priority=4096 stp-hello-time=1 stp-max-age=6 stp-forward-delay=4
        rstp-address={_MAC} rstp-priority=4096 rstp-ageing-time=10 rstp-force-protocol-version=0
        rstp-max-age=6 rstp-forward-delay=4 rstp-transmit-hold-count=1
        mcast-snooping-aging-time=15 mcast-snooping-table-size=1
        mcast-snooping-disable-flood-unregistered""",
    ("Port", "other_config"): f"""
        qinq-ethtype=802.1ad|802.1q priority-tags=if-nonzero|always bond-hash-basis=9
        lb-output-action all-members-active bond-primary=p7 bond-detect-mode=miimon
        bond-miimon-interval=100 bond-rebalance-interval=0|1000 lacp-system-id={_MAC}
        lacp-system-priority=9 lacp-time=fast lacp-fallback-ab stp-enable stp-port-priority=9
        stp-path-cost=9 rstp-enable rstp-port-priority=16 rstp-path-cost=9 rstp-port-admin-edge
        rstp-port-auto-edge rstp-port-mcheck mcast-snooping-flood mcast-snooping-flood-reports""",
    ("Interface", "other_config"): """
        cfm_interval=100|1000 cfm_extended cfm_demand cfm_opstate=down cfm_ccm_vlan=7|random
        cfm_ccm_pcp=3 lacp-port-id=9 lacp-port-priority=9 lacp-aggregation-key=9 emc-enable
        tx-steering=hash pmd-rxq-affinity=0:0""",
    ("Interface", "bfd"): f"""
        enable min_rx=100 min_tx=100 decay_min_rx=2000 forwarding_if_rx cpath_down check_tnl_key
        bfd_local_src_mac={_MAC} bfd_local_dst_mac={_MAC} bfd_remote_dst_mac={_MAC} oam mult=1
        bfd_src_ip=10.9.0.1 bfd_dst_ip=10.9.0.2""",
    ("Interface", "lldp"): "enable",
    ("Controller", "other_config"): "dscp=8",
    ("Manager", "other_config"): "dscp=8",
    ("IPFIX", "other_config"): """
        enable-tunnel-sampling enable-input-sampling enable-output-sampling virtual_obs_id=a""",
    ("CT_Timeout_Policy", "timeouts"): "icmp_first=1 tcp_syn_sent=1 udp_single=1",
}

# The daemon writes these, or they name a row, or the script could not go on without them.
_NOT_SETTINGS = frozenset(
    (
        "next_cfg",
        "cur_cfg",
        "ofport",
        "ofport_request",
        "cfm_flap_count",
        "protocols",
        "dpdk_initialized",
    )
)
_UNRELATED_CHANGES = Command(
    ("ovs-vsctl", "set", "Bridge", "br0", "other_config:unrelated=$n"), times=3
)
"""With each, the switch reads all of its settings anew. None calls for a revalidation."""


class Setting(NamedTuple):
    table: str
    column: str
    key: str
    value: object


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    """Yield scripts in which each setting is set in one round, and unset again."""
    settings = [*_of_columns(declared), *of_keys(declared)]
    for number in range(_SCRIPTS):
        random.shuffle(settings)
        steps = [*FURNITURE, *in_part("features", features_on(number))]
        if number == _SCRIPTS - 1:
            steps.append(bridges.DEBUG_LOGGING)
        for round_number in range(_ROUNDS_OF_A_SCRIPT):
            some = settings[round_number::_ROUNDS_OF_A_SCRIPT]
            steps += in_part(f"round {round_number}", _round(some, declared))
        yield Script(f"settings {number + 1}", bridges.EMPTY_SWITCH, tuple(steps))
    yield _coming_and_going()
    yield from peers.scripts()
    yield from losses.scripts(declared, random)


def _coming_and_going() -> Script:
    """Furnish the switch and empty it, which must leave neither memory nor sockets behind."""
    emptying = vsctl(
        "clear Port p2 qos",
        "--all destroy QoS",
        "--all destroy Queue",
        "clear Open_vSwitch . bridges datapaths manager_options",
    )
    using = in_part("using", [*features_on(1), *TRAFFIC, bridges.seconds_pass(4, steps=2)])
    cycle = (bridges.bridge("br0"), *FURNITURE, *using, emptying, bridges.seconds_pass(400, 2))
    return Script("features that come and go", bridges.NO_BRIDGES, (), cycle, _CYCLES)


def _round(settings: Sequence[Setting], declared: Declared) -> Iterator[Step]:
    for setting in settings:
        yield changing(setting, setting.value)
    yield from TRAFFIC
    yield _UNRELATED_CHANGES
    yield bridges.seconds_pass(16, steps=4)
    yield from TRAFFIC
    yield appctl("netdev-dummy/set-admin-state p6 down")
    yield bridges.seconds_pass(2)
    yield appctl("netdev-dummy/set-admin-state p6 up")
    for setting in settings:
        column_type = declared.columns[setting.table, setting.column]
        yield changing(setting, None if setting.key else column_type.default)


def changing(setting: Setting, value: object) -> Command:
    """Return the step that gives a setting that value in all of its rows. None removes a key."""
    table, column, key, _ = setting
    words: list[str] = []
    for row in ROWS.get(table, (".",)):
        if value is None:
            words += ["--", "remove", table, row, column, key]
        else:
            name = f"{column}:{key}" if key else column
            words += ["--", "set", table, row, f"{name}={json.dumps(value)}"]
    return Command(("ovs-vsctl", *words))


def of_keys(declared: Declared) -> Iterator[Setting]:
    for (table, column), words in _KEYS.items():
        if (table, column) not in declared.columns:
            continue
        for key, values in keys_in(words).items():
            for value in values:
                yield Setting(table, column, key, int(value) if column == "timeouts" else value)


def _of_columns(declared: Declared) -> Iterator[Setting]:
    for (table, column), column_type in declared.columns.items():
        if table in TABLES and not column_type.is_status and column not in _NOT_SETTINGS:
            for value in column_type.choices:
                yield Setting(table, column, "", value)
