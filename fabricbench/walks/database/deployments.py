"""The database as it is deployed: alone, as a cluster of three, behind a relay, and with a backup.

The same work is done to each, while its peers and clients freeze, die and come back.
"""

from collections.abc import Iterator
from random import Random

from fabricbench.model.scripts import Command, Gauge, Script, Signal, Step
from fabricbench.walks.database import access, methods, operating, schema, work
from fabricbench.walks.database.damage import DAMAGE
from fabricbench.walks.database.servers import (
    CLUSTER,
    RELAYED,
    STANDALONE,
    creating,
    rejoining,
    server,
)
from fabricbench.walks.database.silence import SILENCE
from fabricbench.walks.database.work import client, everything, monitoring, send
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, tool
from fabricbench.walks.usage import Vocabulary, arguments_for

_CYCLES = 4
_COLUMNS_OF_A_CYCLE = 3
_VOCABULARY: Vocabulary = {
    "db": (schema.NAME,),
    "db:table": (f"{schema.NAME}:Parent",),
    "remote": ("ptcp:0:127.0.0.1", "punix:another.sock"),
    "absent": ("unix:absent.sock",),
    "milliseconds": ("5000",),
    "counter": ("hmap_expand",),
}
_USAGES = {
    "ovsdb-server/set-sync-exclude-tables": "db:table",
    "ovsdb-server/set-active-ovsdb-server": "absent",
    "ovsdb-server/set-active-ovsdb-server-probe-interval": "milliseconds",
    "ovsdb-server/set-relay-source-probe-interval": "milliseconds",
}
"""These commands list none of their arguments."""
# These would end the script, or take its database away.
_LEFT_ALONE = ("exit", "vlog/", "set-options", "ovsdb-server/remove-db", "cluster/", "time/")


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    yield Script("a standalone database", STANDALONE, tuple(_standalone(declared, random)))
    yield _in_cycles("a standalone database in cycles", STANDALONE, "main", random)
    yield Script("a cluster", CLUSTER, tuple(_cluster(random)))
    yield _in_cycles("a cluster in cycles", CLUSTER, "follower", random)
    yield Script("a relay and a backup", _COPIES, tuple(_copies(random)))
    yield _in_cycles("a relay in cycles", _COPIES, "relay", random)
    yield methods.script(random)
    yield access.script()
    yield SILENCE
    yield DAMAGE
    yield from operating.scripts()


def _in_cycles(name: str, opening: tuple[Step, ...], entrance: str, random: Random) -> Script:
    """Repeat some of the work, and a client that comes and goes."""
    cycle = (
        monitoring(entrance, random.choice(work.MONITORS)),
        *everything(entrance, random, _COLUMNS_OF_A_CYCLE),
        Signal("ovsdb-client", "KILL"),
        *_converting(entrance),
    )
    return Script(name, opening, (*_SECOND_SCHEMA, work.standing(entrance)), cycle, _CYCLES)


_SECOND_SCHEMA = (schema.writing(2, "second.ovsschema"),)


def _converting(name: str) -> list[Step]:
    """Convert the database to another schema, and back."""
    if name == "relay":
        return []
    files = ("second.ovsschema", schema.FILE)
    return in_part("converting", (client(name, "convert", file) for file in files))


def _watched_work(name: str, random: Random) -> Iterator[Step]:
    """Do all of the work beside each kind of monitor. The first is frozen meanwhile."""
    *others, last = work.MONITORS
    yield work.standing(name)
    yield from in_part("monitors", (monitoring(name, kind, kind) for kind in others))
    yield monitoring(name, last)
    yield Signal(others[0], "STOP", "monitors")
    yield work.changing_condition([["name", "==", "row 1"], ["set_integer", "includes", 3]])
    yield from everything(name, random)
    yield Signal(others[0], "CONT", "monitors")
    yield work.changing_condition([True])
    yield send(name, work.insert("Parent", {"name": "kept $n"}), times=20)
    yield Signal("ovsdb-client", "KILL")


def _counting_rows(name: str) -> Iterator[Step]:
    """Wait until a server has the last row that was to be kept, and count those that it has."""
    selecting = send(name, work.on_parent("select", columns=["name"])).argv
    yield Command(selecting, until="kept 20")
    yield Command(selecting, gauge=Gauge("learned", f"rows on {name}", "kept"))


def _standalone(declared: Declared, random: Random) -> Iterator[Step]:
    yield from _watched_work("main", random)
    yield from _SECOND_SCHEMA
    yield from _converting("main")
    for command in ("list-dbs", "get-schema", "dump"):
        yield client("main", command)
    yield client("main", "backup", output_file="backup.db")
    holders = {"first": "lock", "second": "lock", "third": "steal"}
    for holder, command in holders.items():
        options = f"--detach --no-chdir --pidfile={holder}.pid"
        yield from in_part("locks", [client("main", f"{options} {command}", "the_lock")])
    yield from in_part("locks", (Signal(holder, "KILL") for holder in reversed(holders)))
    yield from in_part("restart", [Signal("main", "KILL"), server("main")])
    yield from _counting_rows("main")
    for name, usage in declared.server_commands.items():
        if not name.startswith(_LEFT_ALONE):
            arguments = arguments_for(_USAGES.get(name, usage), _VOCABULARY, random, optional=1)
            yield Command(("ovs-appctl", "-t", "main", name, *arguments), part=name)
    yield send("main", work.on_parent("delete"))
    yield appctl(f"-t main ovsdb-server/remove-db {schema.NAME}")
    yield appctl("-t main ovsdb-server/add-db backup.db")


def _cluster(random: Random) -> Iterator[Step]:
    """Work through a follower. The third member misses it all, and gets a snapshot afterwards."""
    yield Signal("third", "STOP", "absence")
    yield from _watched_work("follower", random)
    yield Signal("third", "KILL", "absence")
    yield appctl("-t leader vlog/set raft:console:dbg")
    yield appctl("-t leader vlog/disable-rate-limit raft")
    yield from in_part("restart", [appctl("-t follower exit"), *rejoining("follower")])
    yield from _counting_rows("follower")
    yield appctl("-t follower ovsdb-server/compact")
    yield from in_part("absence", [*rejoining("third"), *_counting_rows("third")])
    yield appctl(f"-t leader cluster/change-election-timer {schema.NAME} 5000")
    yield appctl("-t leader memory/show")
    for command in ("cid", "sid"):
        yield appctl(f"-t leader cluster/{command} {schema.NAME}")
    yield appctl(f"-t leader cluster/set-backlog-threshold {schema.NAME} 50 52428800")
    # A leader hands its role on before it compacts its log.
    yield appctl("-t leader ovsdb-server/compact")
    yield send("leader", work.on_parent("delete"))
    yield appctl(f"-t third cluster/leave {schema.NAME}")
    yield appctl(f"-t follower cluster/kick {schema.NAME} unix:leader.raft")
    yield tool("ovsdb-tool check-cluster leader.db follower.db")


_COPIES = (
    *RELAYED,
    creating("backup"),
    server("backup", options="--sync-from=unix:main.sock"),
    appctl("-t backup ovsdb-server/sync-status", until="replicating"),
)


def _copies(random: Random) -> Iterator[Step]:
    """Work through the relay, while the backup lags. The backup then takes over."""
    yield Signal("backup", "STOP", "lagging")
    yield from _watched_work("relay", random)
    yield Signal("backup", "CONT", "lagging")
    yield from _counting_rows("backup")
    yield from _counting_rows("relay")
    yield appctl(f"-t backup ovsdb-server/set-sync-exclude-tables {schema.NAME}:Parent")
    yield appctl("-t backup ovsdb-server/get-sync-exclude-tables")
    yield appctl("-t backup ovsdb-server/connect-active-ovsdb-server")
    yield send("relay", work.on_parent("update", row={"one_integer": "#$n"}), times=20)
    yield from _SECOND_SCHEMA
    yield from _converting("main")
    yield Signal("main", "KILL")
    yield appctl("-t backup ovsdb-server/disconnect-active-ovsdb-server")
    yield send("backup", work.on_parent("delete"))
