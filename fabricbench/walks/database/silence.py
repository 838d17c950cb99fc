"""Servers that fall silent, while real time passes. Their peers must notice, and go on.

These faults share one script, so that it waits only once.
"""

from fabricbench.model.scripts import Command, Gauge, Script, Signal, Step
from fabricbench.walks.database import schema, work
from fabricbench.walks.database.servers import STANDALONE, cluster, creating, server, status
from fabricbench.walks.database.work import send
from fabricbench.walks.steps import appctl, in_part, tool

_ELECTION_TIMER_MS = 300
# OVS allows no shorter interval. It asks after one of them, and gives up after a second.
_PROBE_INTERVAL_MS = 1000
_SECONDS_OF_SILENCE = 2.4
# Over a Unix socket, OVS sends no probes.
_ADDRESS = "tcp:127.0.0.1:6641"


def _noticing(name: str) -> Command:
    """Count the connections that a server gave up. To ask it would wake it, and hide a fault."""
    gauge = Gauge("learned", f"silent servers that {name} notices", "no response to inactivity")
    return Command(("cat", f"{name}.log"), gauge=gauge)


_OPENING: tuple[Step, ...] = (
    *STANDALONE,
    appctl("-t main ovsdb-server/add-remote ptcp:6641:127.0.0.1"),
    work.client("main", "list-dbs"),  # by its answer, the server listens
    *cluster(_ELECTION_TIMER_MS),
)

_OF_A_BACKUP: tuple[Step, ...] = (
    creating("backup"),
    server("backup", options=f"--sync-from={_ADDRESS} --log-file=backup.log"),
    appctl(f"-t backup ovsdb-server/set-active-ovsdb-server-probe-interval {_PROBE_INTERVAL_MS}"),
    appctl("-t backup ovsdb-server/sync-status", until="replicating"),
)

SILENCE = Script(
    "servers that fall silent",
    (*_OPENING, *_OF_A_BACKUP),
    (
        appctl("-t follower vlog/set raft:console:dbg reconnect:console:dbg"),
        appctl("-t follower vlog/disable-rate-limit raft"),
        Signal("main", "STOP"),
        Signal("leader", "STOP", "election"),
        tool(f"sleep {_SECONDS_OF_SILENCE}"),
        _noticing("backup"),
        Signal("main", "CONT"),
        *in_part(
            "election",
            [
                send("follower", work.insert("Parent", {"name": "in the leader's absence"})),
                Signal("leader", "CONT"),
                status("leader", until=r"^Term: (?!1$)"),
                work.client("leader", "wait", f"{schema.NAME} connected"),
            ],
        ),
    ),
    slow_by=2,
)
