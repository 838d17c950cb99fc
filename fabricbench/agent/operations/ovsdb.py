"""An ovsdb-server of the operation's own, with large sets as in OVN's databases."""

import json
import shutil
from contextlib import ExitStack, suppress
from ipaddress import IPv4Address
from pathlib import Path

from fabricbench.agent.drivers.ovs_client import control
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
    return {"type": {"key": key, "min": 0, "max": "unlimited", **more}}


def _rows(table: str, strength: str = "strong") -> object:
    return _many({"type": "uuid", "refTable": table, "refType": strength})


_NAMED = {"name": {"type": "string"}}
_TABLES = {
    "Switch": {"columns": {"ports": _rows("Port")}, "isRoot": True},
    "Port": {"columns": {**_NAMED, "options": _many("string", value="string")}},
    "Group": {"columns": {"ports": _rows("Port", "weak"), "acls": _rows("ACL")}, "isRoot": True},
    "ACL": {"columns": _NAMED},
    "Addresses": {"columns": {**_NAMED, "members": _many("string")}, "isRoot": True},
}
_FIRST = IPv4Address("10.0.0.0")
_PORTS, _ADDRESSES = 4000, 20_000
_VISITS_A_TURN, _QUERIES, _COUNTS, _FETCHES, _RELAYED_A_TURN = 15, 100, 4, 2, 10
_WATCHED_ACLS, _UPDATES_A_TURN = 200, 2


def _step(kind: str, table: str, **more: object) -> Step:
    return {"op": kind, "table": table, **({} if kind == "insert" else {"where": []}), **more}


def _change(table: str, *mutation: object) -> Step:
    return _step("mutate", table, mutations=[mutation])


def _new(table: str, name: str, **columns: object) -> Step:
    return _step("insert", table, row={"name": name, **columns}) | {"uuid-name": name}


class _OnDatabase(Operation):
    """A switch has many ports, a group refers to them all, and a set has many addresses."""

    turns = 3
    affected_by = ANY_CHANGE - {"tune"}

    def prepare(self) -> None:
        self._ovs, self._open = find_ovs(self.fabric.target.ovs), ExitStack()
        self._file, filled = SCRATCH / f"{self.load.workload}.db", SCRATCH / "filled.db"
        if not filled.exists():
            self._fill(filled)
        shutil.copy(filled, self._file)
        self.server, self.client = self.serve(self._file)
        self.client.catch_up()

    def undo(self) -> None:
        self._open.close()

    def serve(self, database: Path | str) -> tuple[Process, Client]:
        path = SCRATCH / f"{self.load.workload}{len(self.programs)}.sock"
        argv = (self._ovs.server, database, f"--remote=punix:{path}", f"--unixctl={path}.ctl")
        quiet = ("-vconsole:warn", "-vsyslog:off")
        self.programs.append(server := self.fabric.host.spawn(argv + quiet, self._ovs.environment))
        wait_for_database(server, path, self.timeout)
        self.path = path
        return server, self.connect(server)

    def connect(self, server: Process) -> Client:
        client = Client(self.path, server, self.timeout)
        self._open.enter_context(client.socket)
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
        schema = self.file_of([json.dumps({"name": DATABASE, "tables": _TABLES})])
        create = (self._ovs.tool, "create", file, schema)
        self.fabric.host.spawn(create, self._ovs.environment).finish(self.timeout)
        server, client = self.serve(file)
        names = [f"port{n}" for n in range(self.sized(_PORTS))]
        ports = {"ports": ["set", [["named-uuid", each] for each in names]]}
        members = ["set", [str(_FIRST + 2 * n) for n in range(self.sized(_ADDRESSES))]]
        steps = [_new("Port", each, options=["map", [["chassis", each[-2:]]]]) for each in names]
        steps += [_step("insert", table, row=ports) for table in ("Switch", "Group")]
        client.transact([*steps, _new("Addresses", "clients", members=members)])
        server.kill()


class _WithAVisitor(_OnDatabase):
    """The set has one further address, which each visit replaces with a new one."""

    def prepare(self) -> None:
        super().prepare()
        self._visits = 0
        self.client.transact([_change("Addresses", "members", "insert", self.visitor(0))])

    def visitor(self, visit: int) -> str:
        """Return the address that a visit adds. These addresses lie between the set's own."""
        lap, place = divmod(visit, 20)
        return str(_FIRST + 1000 * place + 2 * lap + 1)

    def come_and_go(self, times: int) -> None:
        for _ in range(times):
            old, new = self.visitor(self._visits), self.visitor(self._visits + 1)
            self.client.transact([_change("Addresses", "members", "insert", new)])
            self.client.transact([_change("Addresses", "members", "delete", old)])
            self._visits += 1


class DatabaseSets(_WithAVisitor):
    def run(self, turn: int) -> None:
        self.come_and_go(_VISITS_A_TURN)

    def check(self, turn: int) -> None:
        self.expect_addresses([self.visitor((turn + 1) * _VISITS_A_TURN)])


class DatabaseReferences(_OnDatabase):
    """A port joins the switch and the group."""

    def run(self, turn: int) -> None:
        joins = [_change(k, "ports", "insert", ["named-uuid", "new"]) for k in ("Switch", "Group")]
        self.client.transact(*[[_new("Port", "new"), *joins]] * self.sized(100))

    def check(self, turn: int) -> None:
        wanted = self.sized(_PORTS) + (turn + 1) * self.sized(100)
        for table in ("Switch", "Group"):
            found = len(self.witness.members(table, "ports"))
            self.expect(f"ports of the {table.lower()}", found, wanted)


class DatabaseSmallChanges(_OnDatabase):
    """To a row whose large set stays as it is: the group gets an ACL."""

    def run(self, turn: int) -> None:
        steps = _new("ACL", "new"), _change("Group", "acls", "insert", ["named-uuid", "new"])
        self.client.transact(*[steps] * self.sized(200))

    def check(self, turn: int) -> None:
        found = len(self.witness.members("Group", "acls"))
        self.expect("ACLs of the group", found, (turn + 1) * self.sized(200))


class DatabaseQueries(_OnDatabase):
    """A port is found by its name."""

    def run(self, turn: int) -> None:
        query = _step("select", "Port", where=[["name", "==", "port1"]])
        self.client.transact(*[[query]] * _QUERIES)

    def check(self, turn: int) -> None:
        names = [[row["name"] for row in result["rows"]] for result in self.client.take_results()]
        self.expect("right answers", names.count(["port1"]), _QUERIES)


class DatabaseCounts(_OnDatabase):
    """The protocol counts rows by an empty change."""

    def run(self, turn: int) -> None:
        self.client.transact(*[[_step("mutate", "Port", mutations=[])]] * _COUNTS)

    def check(self, turn: int) -> None:
        counts = [result["count"] for result in self.client.take_results()]
        self.expect("right answers", counts.count(self.sized(_PORTS)), _COUNTS)


class _Watched(_OnDatabase):
    turns = 2

    def watch(self, clients: int, *tables: str) -> list[Client]:
        found = [self.connect(self.server) for _ in range(self.sized(clients))]
        for each in found:
            each.send("monitor_cond", DATABASE, None, {table: {} for table in tables})
        return self.read_all(found)

    def read_all(self, clients: list[Client]) -> list[Client]:
        for each in clients:
            each.send("echo")
        for each in clients:
            each.read()
        return clients


class DatabaseFetches(_Watched):
    """Clients connect, and fetch everything."""

    def prepare(self) -> None:
        super().prepare()
        self._clients: list[Client] = []

    def run(self, turn: int) -> None:
        self._clients = self.watch(_FETCHES, *_TABLES)

    def check(self, turn: int) -> None:
        ports = addresses = 0
        answers = (message for client in self._clients for message in client.take_messages())
        for tables in (answer["result"] for answer in answers if answer["result"]):
            ports += len(tables.get("Port", ()))
            for row in tables.get("Addresses", {}).values():
                addresses += len(row["initial"]["members"][1])
        self.expect("ports fetched", ports, self.sized(_FETCHES) * self.sized(_PORTS))
        self.expect("addresses fetched", addresses, self.sized(_FETCHES) * self.sized(_ADDRESSES))


class DatabaseMonitors(_Watched):
    """Many clients follow the same changes."""

    def prepare(self) -> None:
        super().prepare()
        self._clients = self.watch(100, "ACL")

    def run(self, turn: int) -> None:
        names = [f"acl{n}" for n in range(_WATCHED_ACLS)]
        acls = ["set", [["named-uuid", each] for each in names]]
        for _ in range(_UPDATES_A_TURN):
            steps = [_new("ACL", each) for each in names]
            self.client.transact([*steps, _step("update", "Group", row={"acls": acls})])
            self.read_all(self._clients)

    def check(self, turn: int) -> None:
        wanted = _UPDATES_A_TURN * _WATCHED_ACLS
        self.read_all(self._clients)  # an update may follow the answer to a later call
        for client in self._clients:
            self.expect("new rows that a client was told of", client.take_inserts(), wanted)


class DatabaseRelay(_OnDatabase):
    """Until a relay has each change."""

    def prepare(self) -> None:
        super().prepare()
        try:
            relay, _ = self.serve(f"relay:{DATABASE}:unix:{self.path}")
        except FabricError:
            self.undo()
            raise self.route.dead("no relay starts, as before OVS 2.16") from None
        if not holds_within(self.timeout, lambda: self._has_caught_up(relay)):
            raise self.route.dead("the relay does not reach its server")

    def run(self, turn: int) -> None:
        for address in self._added_until(turn)[-_RELAYED_A_TURN:]:
            renamed = _step("update", "Addresses", row={"name": address})
            self.client.transact([_change("Addresses", "members", "insert", address), renamed])
            self._wait_for(address)

    def check(self, turn: int) -> None:
        self.expect_addresses(self._added_until(turn))

    def _added_until(self, turn: int) -> list[str]:
        return [str(_FIRST + 2 * number + 1) for number in range((turn + 1) * _RELAYED_A_TURN)]

    def _has_caught_up(self, relay: Process) -> bool:
        """It hangs up on its clients once it has the schema."""
        with suppress(FabricError, ConnectionError):
            self._relay = self.connect(relay)
            self._wait_for("clients")
            return True
        return False

    def _wait_for(self, name: str) -> None:
        rows = [{"name": name}]
        self._relay.transact([_step("wait", "Addresses", columns=["name"], until="==", rows=rows)])


class DatabaseCompaction(_OnDatabase):
    turns = 2

    def prepare(self) -> None:
        super().prepare()
        self._inode = self._file.stat().st_ino

    def run(self, turn: int) -> None:
        control(Path(f"{self.path}.ctl"), ["ovsdb-server/compact"], self.timeout, self.server)

    def check(self, turn: int) -> None:
        """The file is replaced by one whose last record has every row: see ovsdb(5)."""
        old, self._inode = self._inode, self._file.stat().st_ino
        if self._inode == old:
            raise self.not_done("the file has not been replaced")
        snapshot = json.loads(self._file.read_bytes().splitlines()[-1])
        self.expect("ports in the new file", len(snapshot.get("Port", ())), self.sized(_PORTS))


class DatabaseStart(_WithAVisitor):
    """From a file with a long log of changes."""

    turns = 2

    def prepare(self) -> None:
        super().prepare()
        self.come_and_go(self.sized(20))
        self._last_server = self.server

    def run(self, turn: int) -> None:
        self.server.kill()
        self.server, self.client = self.serve(self._file)
        self.client.catch_up()

    def check(self, turn: int) -> None:
        if self._last_server.status is None:
            raise self.not_done("the old server still runs")
        self._last_server = self.server
        self.expect_addresses([self.visitor(self.sized(20))])
