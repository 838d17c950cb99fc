"""An ovsdb-server of the operation's own, with large sets as in OVN's databases."""

import json
import shutil
import socket
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from ipaddress import IPv4Address
from itertools import count
from pathlib import Path

from fabricbench.agent.drivers.ovs_client import control
from fabricbench.agent.drivers.ovs_daemons import wait_for_database
from fabricbench.agent.operations.base import Operation
from fabricbench.agent.process import Process
from fabricbench.agent.program import holds_within
from fabricbench.errors import FabricError
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.model.images import SCRATCH

Step = dict[str, object]
"""One of RFC 7047's operations."""


def _many(key: object, **more: str) -> object:
    return {"type": {"key": key, "min": 0, "max": "unlimited", **more}}


def _rows(table: str, strength: str = "strong") -> object:
    return _many({"type": "uuid", "refTable": table, "refType": strength})


_NAME, _NAMED = "Cloud", {"name": {"type": "string"}}
_TABLES = {
    "Switch": {"columns": {"ports": _rows("Port")}, "isRoot": True},
    "Port": {"columns": {**_NAMED, "options": _many("string", value="string")}},
    "Group": {"columns": {"ports": _rows("Port", "weak"), "acls": _rows("ACL")}, "isRoot": True},
    "ACL": {"columns": _NAMED},
    "Addresses": {"columns": {**_NAMED, "members": _many("string")}, "isRoot": True},
}
_FIRST = IPv4Address("10.0.0.0")
_PORTS, _ADDRESSES = 4000, 20_000


def _step(kind: str, table: str, **more: object) -> Step:
    return {"op": kind, "table": table, **({} if kind == "insert" else {"where": []}), **more}


def _change(table: str, *mutation: object) -> Step:
    return _step("mutate", table, mutations=[mutation])


def _new(table: str, name: str, **columns: object) -> Step:
    return _step("insert", table, row={"name": name, **columns}) | {"uuid-name": name}


class _Client:
    """It parses no answer, which would be most of the time."""

    def __init__(self, path: Path, server: Process, timeout: float) -> None:
        self.socket, self._server, self._calls = socket.socket(socket.AF_UNIX), server, count()
        self.socket.connect(str(path))  # with a timeout, it would not wait for a full backlog
        self.socket.settimeout(timeout)

    def send(self, method: str, *params: object) -> None:
        self._last = f"call {next(self._calls)}."
        call = {"id": self._last, "method": method, "params": params}
        self.socket.sendall(json.dumps(call).encode())

    def transact(self, *transactions: Iterable[Step]) -> None:
        for each in transactions:
            self.send("transact", _NAME, *each)
        self.read()
        self.catch_up()

    def catch_up(self) -> None:
        self.send("echo")
        self.read()

    def read(self) -> None:
        """Until the answer to the last call has begun."""
        tail = b""
        while self._last.encode() not in tail:
            more = self.socket.recv(1 << 20)
            if not more or b'"error":"' in (tail := tail[-16:] + more):
                raise FabricError(self._server.report(f"answered {more[-300:]!r}"))


class _OnDatabase(Operation):
    """A switch has many ports, a group refers to them all, and a set has many addresses."""

    turns = 3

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

    def serve(self, database: Path | str) -> tuple[Process, _Client]:
        path = SCRATCH / f"{self.load.workload}{len(self.programs)}.sock"
        argv = (self._ovs.server, database, f"--remote=punix:{path}", f"--unixctl={path}.ctl")
        quiet = ("-vconsole:warn", "-vsyslog:off")
        self.programs.append(server := self.fabric.host.spawn(argv + quiet, self._ovs.environment))
        wait_for_database(server, path, self.timeout)
        self.path = path
        return server, self.connect(server)

    def connect(self, server: Process) -> _Client:
        client = _Client(self.path, server, self.timeout)
        self._open.enter_context(client.socket)
        return client

    def come_and_go(self, times: int) -> None:
        for number in range(times):
            address = str(_FIRST + number * 1000 + 1)
            for mutator in ("insert", "delete"):
                self.client.transact([_change("Addresses", "members", mutator, address)])

    def _fill(self, file: Path) -> None:
        schema = self.file_of([json.dumps({"name": _NAME, "tables": _TABLES})])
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


class DatabaseSets(_OnDatabase):
    def run(self, turn: int) -> None:
        self.come_and_go(15)


class DatabaseReferences(_OnDatabase):
    """A port joins the switch and the group."""

    def run(self, turn: int) -> None:
        joins = [_change(k, "ports", "insert", ["named-uuid", "new"]) for k in ("Switch", "Group")]
        self.client.transact(*[[_new("Port", "new"), *joins]] * self.sized(100))


class DatabaseSmallChanges(_OnDatabase):
    """To a row whose large set stays as it is: the group gets an ACL."""

    def run(self, turn: int) -> None:
        steps = _new("ACL", "new"), _change("Group", "acls", "insert", ["named-uuid", "new"])
        self.client.transact(*[steps] * self.sized(200))


class DatabaseQueries(_OnDatabase):
    """A port is found by its name."""

    def run(self, turn: int) -> None:
        query = _step("select", "Port", where=[["name", "==", "port1"]])
        self.client.transact(*[[query]] * 100)


class DatabaseCounts(_OnDatabase):
    """The protocol counts rows by an empty change."""

    def run(self, turn: int) -> None:
        self.client.transact(*[[_step("mutate", "Port", mutations=[])]] * 4)


class _Watched(_OnDatabase):
    turns = 2

    def watch(self, clients: int, *tables: str) -> list[_Client]:
        found = [self.connect(self.server) for _ in range(self.sized(clients))]
        for each in found:
            each.send("monitor_cond", _NAME, None, {table: {} for table in tables})
        return self.read_all(found)

    def read_all(self, clients: list[_Client]) -> list[_Client]:
        for each in clients:
            each.send("echo")
        for each in clients:
            each.read()
        return clients


class DatabaseFetches(_Watched):
    """Clients connect, and fetch everything."""

    def run(self, turn: int) -> None:
        self.watch(2, *_TABLES)


class DatabaseMonitors(_Watched):
    """Many clients follow the same changes."""

    def prepare(self) -> None:
        super().prepare()
        self._clients = self.watch(100, "ACL")

    def run(self, turn: int) -> None:
        names = [f"acl{n}" for n in range(200)]
        acls = ["set", [["named-uuid", each] for each in names]]
        for _ in range(2):
            steps = [_new("ACL", each) for each in names]
            self.client.transact([*steps, _step("update", "Group", row={"acls": acls})])
            self.read_all(self._clients)


class DatabaseRelay(_OnDatabase):
    """Until a relay has each change."""

    def prepare(self) -> None:
        super().prepare()
        try:
            relay, _ = self.serve(f"relay:{_NAME}:unix:{self.path}")
        except FabricError:
            self.undo()
            raise self.route.dead("no relay starts, as before OVS 2.16") from None
        if not holds_within(self.timeout, lambda: self._has_caught_up(relay)):
            raise self.route.dead("the relay does not reach its server")

    def run(self, turn: int) -> None:
        for number in range(10):
            name, address = f"{turn}-{number}", str(_FIRST + 2 * (10 * turn + number) + 1)
            renamed = _step("update", "Addresses", row={"name": name})
            self.client.transact([_change("Addresses", "members", "insert", address), renamed])
            self._wait_for(name)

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

    def run(self, turn: int) -> None:
        control(Path(f"{self.path}.ctl"), ["ovsdb-server/compact"], self.timeout, self.server)


class DatabaseStart(_OnDatabase):
    """From a file with a long log of changes."""

    turns = 2

    def prepare(self) -> None:
        super().prepare()
        self.come_and_go(self.sized(20))

    def run(self, turn: int) -> None:
        self.server.kill()
        self.server, self.client = self.serve(self._file)
        self.client.catch_up()
