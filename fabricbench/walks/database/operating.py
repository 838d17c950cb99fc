"""What operators do to a server besides: its configuration file, its logs, and forced elections."""

import json
from collections.abc import Iterator

from fabricbench.model.scripts import Command, Gauge, Script, Step
from fabricbench.walks.database import schema, work
from fabricbench.walks.database.servers import STANDALONE, cluster, creating, server, status
from fabricbench.walks.database.work import send
from fabricbench.walks.steps import appctl, in_part, start

_CYCLES = 4
_MAIN = {"unix:main.sock": {"inactivity-probe": 5000, "max-backoff": 2000}}
_CONFIGURATIONS: tuple[dict[str, object], ...] = (
    {"other.db": {}},
    {"other.db": {"service-model": "active-backup", "backup": True, "source": _MAIN}},
    {"other.db": {"backup": True, "source": _MAIN, "exclude-tables": ["Child"]}},
    {schema.NAME: {"service-model": "relay", "source": _MAIN}},
    {},
)
"""These are the databases of a configuration file, in which a server takes each role in turn."""

_WRITING = work.on_parent("update", row={"one_integer": "#$n"})


def scripts() -> Iterator[Script]:
    starting = (
        creating("other"),
        work.standing("main"),
        _configuring({}),
        start("ovsdb-server --config-file=other.json", "other"),
    )
    yield Script("a configuration file", STANDALONE, starting, tuple(_reconfiguring()), _CYCLES)
    yield Script("logs", STANDALONE, tuple(_logging()))
    yield Script("forced elections", cluster(300), tuple(_elections()), slow_by=2)


def _configuring(databases: dict[str, object]) -> Command:
    remotes = {"punix:other.sock": {"read-only": not databases}}
    text = json.dumps({"remotes": remotes, "databases": databases})
    return Command(("echo", text), output_file="other.json")


def _reconfiguring() -> Iterator[Step]:
    for databases in _CONFIGURATIONS:
        steps = (
            _configuring(databases),
            appctl("-t other ovsdb-server/reload"),
            send("main", _WRITING, times=5),
            appctl("-t other ovsdb-server/sync-status"),
        )
        yield from in_part(str(databases), steps)


def _logging() -> Iterator[Step]:
    """Have a server log all that it does, and record its connections for a later replay."""
    yield creating("other")
    yield server("other", options="--log-file=other.log --record=.")
    for command in ("set PATTERN:file:%d|%N|%c|%p|%r|%t|%T|%P|%A|%E|%m", "set file:dbg", "list"):
        yield appctl(f"-t other vlog/{command}")
    yield work.standing("other")
    yield appctl("-t other vlog/reopen")
    yield send("other", _WRITING, times=5)
    yield appctl("-t other vlog/close")
    yield appctl("-t other exit")


def _elections() -> Iterator[Step]:
    """Move the leader's role about, with a write after each move and every message logged."""
    members = ("leader", "follower", "third")
    yield work.standing("leader")
    yield from in_part("logs", (appctl(f"-t {each} vlog/set raft:console:dbg") for each in members))
    for member in members:
        options = f"--detach --no-chdir --pidfile=of_{member}.pid monitor"
        watching = "_Server Database connected"
        yield work.client(member, options, watching, output_file=f"{member}.changes")
    settling = [status(member, until=r"^Leader: (?!unknown)") for member in members]
    for failure in 2 * ("transfer-leadership", "force-election"):
        for member in members:
            forcing = appctl(f"-t {member} cluster/failure-test {failure}")
            writing = Command(send(member, _WRITING).argv, until='"count": ?1')
            yield from in_part(failure, [forcing, writing, *settling])
    # On hearing this, each client of a member leaves for another.
    gauge = Gauge("count", "times that a member says it is cut off", "new +false")
    yield Command(("cat", *(f"{member}.changes" for member in members)), gauge=gauge)
