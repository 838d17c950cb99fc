"""An ovsdb-server of the operation's own, with large sets as in OVN's databases."""

import json
import shutil
from contextlib import ExitStack, suppress
from ipaddress import IPv4Address
from itertools import repeat
from pathlib import Path

from fabricbench.agent.drivers.ovs_client import call_daemon
from fabricbench.agent.drivers.ovs_daemons import wait_for_database
from fabricbench.agent.operations.base import Operation
from fabricbench.agent.operations.ovsdb_client import DATABASE, Client, Step
from fabricbench.agent.operations.witnesses.database import DatabaseWitness
from fabricbench.agent.process import Process
from fabricbench.agent.program import holds_within
from fabricbench.errors import FabricError
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.model.changes import ANY_CHANGE
from fabricbench.model.images import SCRATCH


def _many(key: object, **more: str) -> object:
    """Return the schema of a column that is a set, or with a `value` a map, of any size."""
    return {"type": {"key": key, "min": 0, "max": "unlimited", **more}}


def _references(table: str, strength: str = "strong") -> object:
    """Return the schema of a column that refers to any number of that table's rows."""
    return _many({"type": "uuid", "refTable": table, "refType": strength})


_NAMED = {"name": {"type": "string"}}
_TABLES = {
    "Switch": {"columns": {"ports": _references("Port")}, "isRoot": True},
    "Port": {"columns": {**_NAMED, "options": _many("string", value="string")}},
    "Group": {
        "columns": {"ports": _references("Port", "weak"), "acls": _references("ACL")},
        "isRoot": True,
    },
    "ACL": {"columns": _NAMED},
    "Addresses": {"columns": {**_NAMED, "members": _many("string")}, "isRoot": True},
}
_FIRST = IPv4Address("10.0.0.0")
_PORTS = 4000
_ADDRESSES = 20_000

# The work of one turn.
_REPLACEMENTS = 15
_QUERIES = 100
_COUNTS = 4
_FETCHES = 2
_RELAYED_CHANGES = 10
_UPDATES = 2
_ACLS_AN_UPDATE = 200


def _step(kind: str, table: str, **more: object) -> Step:
    """Return a step of a transaction. Without a `where`, it applies to all rows of the table."""
    step: Step = {"op": kind, "table": table}
    if kind != "insert":
        step["where"] = []
    return step | more


def _change(table: str, *mutation: object) -> Step:
    """Return a step that applies a mutation, which is a column, a verb and a value, to all rows."""
    return _step("mutate", table, mutations=[mutation])


def _new(table: str, name: str, **columns: object) -> Step:
    """Return a step that inserts a row. Later steps of its transaction may refer to it by name."""
    return _step("insert", table, row={"name": name, **columns}) | {"uuid-name": name}


class _OnDatabase(Operation):
    """A client works on a server that is started for the operation.

    Its database has a switch with many ports, a group that refers to them all, and a set of many
    addresses.
    """

    turns = 3
    figures = ("time", "cpu", "memory")  # this server forwards nothing, so it makes no gap
    affected_by = ANY_CHANGE - {"tune"}

    def prepare(self) -> None:
        self._ovs = find_ovs(self.fabric.target.ovs)
        self._sockets = ExitStack()
        self._file = SCRATCH / f"{self.load.workload}.db"
        filled = SCRATCH / "filled.db"  # the first operation on a build makes it for the others
        if not filled.exists():
            self._fill(filled)
        shutil.copy(filled, self._file)
        self.server, self.client = self.serve(self._file)
        self.client.catch_up()

    def close(self) -> None:
        self._sockets.close()

    def serve(self, database: Path | str) -> tuple[Process, Client]:
        """Start a server on that file, or as a relay, and connect to it. Its socket is `path`."""
        path = SCRATCH / f"{self.load.workload}{len(self.programs)}.sock"
        argv = (self._ovs.server, database, f"--remote=punix:{path}", f"--unixctl={path}.ctl")
        quiet = ("-vconsole:warn", "-vsyslog:off")
        server = self.fabric.host.spawn(argv + quiet, self._ovs.environment)
        self.programs.append(server)
        wait_for_database(server, path, self.timeout)
        self.path = path
        return server, self.connect(server)

    def connect(self, server: Process) -> Client:
        """Return a new client of the newest server."""
        client = Client(self.path, server, self.timeout)
        self._sockets.enter_context(client.socket)
        return client

    @property
    def witness(self) -> DatabaseWitness:
        """Return a separate reader of the database, which watches the newest server."""
        return DatabaseWitness(self.path, DATABASE, self.timeout, self.programs[-1])

    def expect_addresses(self, added: list[str]) -> None:
        """See that the set has those addresses beside its first ones, and no others."""
        members = set(self.witness.members("Addresses", "members"))
        self.expect("new addresses that are missing", len(set(added) - members), 0)
        self.expect("addresses", len(members), self.sized(_ADDRESSES) + len(added))

    def _fill(self, file: Path) -> None:
        """Create the database in that file, with all of its rows."""
        schema = self.file_of([json.dumps({"name": DATABASE, "tables": _TABLES})])
        create = (self._ovs.tool, "create", file, schema)
        self.fabric.host.spawn(create, self._ovs.environment).finish(self.timeout)
        server, client = self.serve(file)
        names = [f"port{number}" for number in range(self.sized(_PORTS))]
        ports = {"ports": ["set", [["named-uuid", name] for name in names]]}
        # These addresses are even, which leaves the odd ones for the operations to add.
        members = ["set", [str(_FIRST + 2 * number) for number in range(self.sized(_ADDRESSES))]]
        steps = [_new("Port", name, options=["map", [["chassis", name[-2:]]]]) for name in names]
        steps += [_step("insert", table, row=ports) for table in ("Switch", "Group")]
        client.transact([*steps, _new("Addresses", "clients", members=members)])
        server.kill()


class _WithExtraAddress(_OnDatabase):
    """The set has one further address, which can be replaced with a new one again and again."""

    def prepare(self) -> None:
        super().prepare()
        self._replacements = 0
        self.client.transact([_change("Addresses", "members", "insert", self.extra_address(0))])

    def extra_address(self, replacements: int) -> str:
        """Return the extra address after so many replacements. They are spread over the set."""
        lap, place = divmod(replacements, 20)
        return str(_FIRST + 1000 * place + 2 * lap + 1)

    def replace_extra_address(self, times: int) -> None:
        for _ in range(times):
            old = self.extra_address(self._replacements)
            new = self.extra_address(self._replacements + 1)
            self.client.transact([_change("Addresses", "members", "insert", new)])
            self.client.transact([_change("Addresses", "members", "delete", old)])
            self._replacements += 1


class DatabaseSets(_WithExtraAddress):
    """An address is added to the large set, and another is removed."""

    description = "changing a large set in OVSDB"

    def run(self, turn: int) -> None:
        self.replace_extra_address(_REPLACEMENTS)

    def check(self, turn: int) -> None:
        self.expect_addresses([self.extra_address((turn + 1) * _REPLACEMENTS)])


class DatabaseReferences(_OnDatabase):
    """A port joins the switch and the group."""

    description = "changing many references in OVSDB"

    def run(self, turn: int) -> None:
        steps = [
            _new("Port", "new"),
            _change("Switch", "ports", "insert", ["named-uuid", "new"]),
            _change("Group", "ports", "insert", ["named-uuid", "new"]),
        ]
        self.client.transact(*repeat(steps, self.sized(100)))

    def check(self, turn: int) -> None:
        wanted = self.sized(_PORTS) + (turn + 1) * self.sized(100)
        for table in ("Switch", "Group"):
            ports = len(self.witness.members(table, "ports"))
            self.expect(f"ports of the {table.lower()}", ports, wanted)


class DatabaseSmallChanges(_OnDatabase):
    """The group gets an ACL. That changes a row whose large set of ports stays as it is."""

    description = "making small changes to a large OVSDB row"

    def run(self, turn: int) -> None:
        steps = _new("ACL", "new"), _change("Group", "acls", "insert", ["named-uuid", "new"])
        self.client.transact(*repeat(steps, self.sized(200)))

    def check(self, turn: int) -> None:
        acls = len(self.witness.members("Group", "acls"))
        self.expect("ACLs of the group", acls, (turn + 1) * self.sized(200))


class DatabaseQueries(_OnDatabase):
    """A port is found by its name."""

    description = "finding a row in OVSDB"

    def run(self, turn: int) -> None:
        query = _step("select", "Port", where=[["name", "==", "port1"]])
        self.client.transact(*repeat([query], _QUERIES))

    def check(self, turn: int) -> None:
        names = [[row["name"] for row in result["rows"]] for result in self.client.take_results()]
        self.expect("right answers", names.count(["port1"]), _QUERIES)


class DatabaseCounts(_OnDatabase):
    """The ports are counted. The protocol does that with a change that changes nothing."""

    description = "counting rows in OVSDB"

    def run(self, turn: int) -> None:
        count = _step("mutate", "Port", mutations=[])
        self.client.transact(*repeat([count], _COUNTS))

    def check(self, turn: int) -> None:
        counts = [result["count"] for result in self.client.take_results()]
        self.expect("right answers", counts.count(self.sized(_PORTS)), _COUNTS)


class _Watched(_OnDatabase):
    """Further clients monitor the database."""

    turns = 2

    def watch(self, count: int, *tables: str) -> list[Client]:
        """Connect that many clients, and return them once each has been sent those tables."""
        clients = [self.connect(self.server) for _ in range(self.sized(count))]
        for client in clients:
            client.send("monitor_cond", DATABASE, None, {table: {} for table in tables})
        self.read_all(clients)
        return clients

    def read_all(self, clients: list[Client]) -> None:
        """Wait until each of those clients has read all that the server has sent it so far."""
        for client in clients:
            client.send("echo")
        for client in clients:
            client.read()


class DatabaseFetches(_Watched):
    """Clients connect, and fetch everything."""

    description = "serving all of OVSDB to new clients"

    def prepare(self) -> None:
        super().prepare()
        self._clients: list[Client] = []

    def run(self, turn: int) -> None:
        self._clients = self.watch(_FETCHES, *_TABLES)

    def check(self, turn: int) -> None:
        ports = addresses = 0
        for client in self._clients:
            for answer in client.take_messages():
                tables = answer["result"] or {}  # the answer to an echo is empty
                ports += len(tables.get("Port", ()))
                for row in tables.get("Addresses", {}).values():
                    addresses += len(row["initial"]["members"][1])
        self.expect("ports fetched", ports, self.sized(_FETCHES) * self.sized(_PORTS))
        self.expect("addresses fetched", addresses, self.sized(_FETCHES) * self.sized(_ADDRESSES))


class DatabaseMonitors(_Watched):
    """Many clients follow the same changes."""

    description = "updating many OVSDB clients"

    def prepare(self) -> None:
        super().prepare()
        self._clients = self.watch(100, "ACL")

    def run(self, turn: int) -> None:
        names = [f"acl{number}" for number in range(_ACLS_AN_UPDATE)]
        acls = ["set", [["named-uuid", name] for name in names]]
        for _ in range(_UPDATES):
            steps = [_new("ACL", name) for name in names]
            self.client.transact([*steps, _step("update", "Group", row={"acls": acls})])
            self.read_all(self._clients)

    def check(self, turn: int) -> None:
        wanted = _UPDATES * _ACLS_AN_UPDATE
        self.read_all(self._clients)  # an update may follow the answer to a later call
        for client in self._clients:
            self.expect("new rows that a client was told of", client.take_inserts(), wanted)


class DatabaseRelay(_OnDatabase):
    """The large set changes, and each change is waited for at a relay."""

    description = "updating an OVSDB relay"

    def prepare(self) -> None:
        super().prepare()
        try:
            relay, _ = self.serve(f"relay:{DATABASE}:unix:{self.path}")
        except FabricError:
            self.close()
            raise self.route.dead("no relay starts, as before OVS 2.16") from None
        if not holds_within(self.timeout, lambda: self._has_caught_up(relay)):
            raise self.route.dead("the relay does not reach its server")

    def run(self, turn: int) -> None:
        for address in self._added_until(turn)[-_RELAYED_CHANGES:]:
            renamed = _step("update", "Addresses", row={"name": address})
            self.client.transact([_change("Addresses", "members", "insert", address), renamed])
            self._wait_for(address)

    def check(self, turn: int) -> None:
        self.expect_addresses(self._added_until(turn))

    def _added_until(self, turn: int) -> list[str]:
        """Return the addresses that are added in that turn and in those before it."""
        return [str(_FIRST + 2 * number + 1) for number in range((turn + 1) * _RELAYED_CHANGES)]

    def _has_caught_up(self, relay: Process) -> bool:
        """Connect to the relay, and return whether it serves the data yet."""
        # A relay hangs up on its clients at the moment when it gets the schema.
        with suppress(FabricError, ConnectionError):
            self._relay = self.connect(relay)
            self._wait_for("clients")
            return True
        return False

    def _wait_for(self, name: str) -> None:
        """Wait until the set of addresses has that name at the relay."""
        rows = [{"name": name}]
        self._relay.transact([_step("wait", "Addresses", columns=["name"], until="==", rows=rows)])


class DatabaseCompaction(_OnDatabase):
    """The server writes its file anew."""

    description = "compacting OVSDB"
    turns = 2

    def prepare(self) -> None:
        super().prepare()
        self._inode = self._file.stat().st_ino

    def run(self, turn: int) -> None:
        call_daemon(Path(f"{self.path}.ctl"), ["ovsdb-server/compact"], self.timeout, self.server)

    def check(self, turn: int) -> None:
        """See that the file is a new one, whose last record has every row, as ovsdb(5) says."""
        inode = self._file.stat().st_ino
        if inode == self._inode:
            raise self.not_done("the file has not been replaced")
        self._inode = inode
        snapshot = json.loads(self._file.read_bytes().splitlines()[-1])
        self.expect("ports in the new file", len(snapshot.get("Port", ())), self.sized(_PORTS))


class DatabaseStart(_WithExtraAddress):
    """The server is killed, and starts again from a file that has a long log of changes."""

    description = "starting OVSDB"
    turns = 2

    def prepare(self) -> None:
        super().prepare()
        self.replace_extra_address(self.sized(20))
        self._last_server = self.server

    def run(self, turn: int) -> None:
        self.server.kill()
        self.server, self.client = self.serve(self._file)
        self.client.catch_up()

    def check(self, turn: int) -> None:
        if self._last_server.status is None:
            raise self.not_done("the old server still runs")
        self._last_server = self.server
        self.expect_addresses([self.extra_address(self.sized(20))])


WORKLOADS = [
    DatabaseSets.declare("ovsdb_sets", area="ovsdb", order=8010),
    DatabaseReferences.declare("ovsdb_references", area="ovsdb", order=8020),
    DatabaseSmallChanges.declare("ovsdb_small_changes", area="ovsdb", order=8030),
    DatabaseQueries.declare("ovsdb_queries", area="ovsdb", order=8040),
    DatabaseCounts.declare("ovsdb_counts", area="ovsdb", order=8050),
    DatabaseFetches.declare("ovsdb_fetches", area="ovsdb", order=8060),
    DatabaseMonitors.declare("ovsdb_monitors", area="ovsdb", order=8070),
    DatabaseRelay.declare("ovsdb_relay", area="ovsdb", order=8080, is_optional=True),
    DatabaseCompaction.declare("ovsdb_compaction", area="ovsdb", order=8090),
    DatabaseStart.declare("ovsdb_start", area="ovsdb", order=8100),
]
