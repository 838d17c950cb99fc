"""An OVN with one chassis, and the steps that every script on one needs."""

from fabricbench.model.scripts import OVN_SCHEMAS, Command, Gauge, Step
from fabricbench.walks import bridges
from fabricbench.walks.steps import Operation, appctl, ofctl, start, tool, transact, vsctl

DAEMONS = ("ovn-northd", "ovn-controller")
CHASSIS = "hv1"
OTHER_CHASSIS_ADDRESS = "172.16.0.2"
"""A network also has the chassis hv2, which is only a row of the southbound database."""
SLOW_BY = 4
"""A script that waits for OVN again and again takes this many times as long as others."""
GLOBAL_ROW = "00000000-0000-0000-0000-000000000001"


def send(*operations: Operation) -> Command:
    return transact("nb.sock", "OVN_Northbound", *operations)


def sbctl(line: str) -> Command:
    return tool(f"ovn-sbctl --db=unix:sb.sock {line}")


def _database(name: str) -> tuple[Step, ...]:
    return (
        tool(f"ovsdb-tool create {name}.db {OVN_SCHEMAS}/ovn-{name}.ovsschema"),
        start(f"ovsdb-server {name}.db --remote=punix:{name}.sock", name),
    )


START_NORTHD = start("ovn-northd --ovnnb-db=unix:nb.sock --ovnsb-db=unix:sb.sock")
START_CONTROLLER = start("ovn-controller unix:db.sock")

SYNC = tool("ovn-nbctl --db=unix:nb.sock --wait=hv sync")
"""This waits until the chassis has the flows for all changes so far."""

RESTARTS: tuple[Step, ...] = (
    appctl("-t ovn-northd exit"),
    START_NORTHD,
    appctl("-t ovn-controller exit --restart"),
    START_CONTROLLER,
)

EMPTY_OVN: tuple[Step, ...] = (
    *_database("nb"),
    *_database("sb"),
    send({"op": "insert", "table": "NB_Global", "row": {}, "uuid": GLOBAL_ROW}),
    START_NORTHD,
    *bridges.NO_BRIDGES,
    bridges.bridge("br-int"),
    bridges.bridge("br-ex", "fail_mode=standalone"),
    vsctl(
        f"set Open_vSwitch . external_ids:system-id={CHASSIS} external_ids:ovn-remote=unix:sb.sock "
        "external_ids:ovn-encap-type=geneve external_ids:ovn-encap-ip=172.16.0.1 "
        "external_ids:ovn-bridge-mappings=outside:br-ex external_ids:ovn-bridge-datapath-type=dummy"
    ),
    # ovn-controller 23.03 crashes on a southbound database that is still empty.
    tool("ovn-nbctl --db=unix:nb.sock --wait=sb sync"),
    START_CONTROLLER,
    sbctl(f"wait-until Chassis_Private {CHASSIS}"),
)

OPENFLOW_RULES = ofctl(
    "dump-aggregate br-int", Gauge("count", "OpenFlow rules", r"flow_count=(\d+)")
)
LOGICAL_FLOWS = Command(
    sbctl("--bare --columns=priority list Logical_Flow").argv,
    gauge=Gauge("count", "logical flows", r"^\d"),
)


def _dumping(file: str) -> Command:
    return Command(ofctl("--no-stats dump-flows br-int").argv, output_file=file)


# A rule that several logical flows share has the cookie of any one of them.
_RULES_IN_ONE_FILE = '{sub(/cookie=[^ ]* /, ""); n[$0]++} END {for (r in n) if (n[r] == 1) print r}'


def stale_rules(after: str) -> list[Step]:
    """Count the OpenFlow rules that a full recompute adds or takes away, which should be none."""
    gauge = Gauge("stale", f"rules that a recompute changes after {after}", r"^.+$")
    return [
        _dumping("before"),
        *(appctl(f"-t {daemon} inc-engine/recompute") for daemon in DAEMONS),
        SYNC,
        _dumping("after"),
        Command(("awk", _RULES_IN_ONE_FILE, "before", "after"), gauge=gauge),
    ]
