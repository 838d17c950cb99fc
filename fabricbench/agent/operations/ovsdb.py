"""An ovsdb-server of the operation's own, with large sets as in OVN's databases."""

import json
import socket
from collections.abc import Iterable
from contextlib import ExitStack
from ipaddress import IPv4Address
from typing import Any

from fabricbench.agent.drivers.ovs_client import control
from fabricbench.agent.drivers.ovs_daemons import wait_for_database
from fabricbench.agent.operations.base import Operation
from fabricbench.errors import FabricError
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.model.images import SCRATCH

_MANY = {"min": 0, "max": "unlimited"}
_GROUP = {
    "name": {"type": "string"},
    "addresses": {"type": {"key": "string", **_MANY}},
    "ports": {"type": {"key": {"type": "uuid", "refTable": "Port"}, **_MANY}},
}
_PORT = {
    "name": {"type": "string"},
    "options": {"type": {"key": "string", "value": "string", **_MANY}},
}
_SCHEMA = {
    "name": "Groups",
    "version": "1.0.0",
    "tables": {"Group": {"columns": _GROUP, "isRoot": True}, "Port": {"columns": _PORT}},
}
_FIRST = IPv4Address("10.0.0.0")


def _change(*mutation: object) -> dict[str, object]:
    return {"op": "mutate", "table": "Group", "where": [], "mutations": [mutation]}


def _new_port(number: int) -> dict[str, object]:
    row = {"name": f"port{number}", "options": ["map", [["chassis", f"node{number % 100}"]]]}
    return {"op": "insert", "table": "Port", "uuid-name": f"port{number}", "row": row}


class _OnDatabase(Operation):
    """It has one group, of many addresses and ports."""

    turns = 4

    def prepare(self) -> None:
        self._ovs, stem = find_ovs(self.fabric.target.ovs), SCRATCH / self.load.workload
        self._file, self._socket = stem.with_suffix(".db"), stem.with_suffix(".sock")
        self._file.unlink(missing_ok=True)
        schema = self.file_of([json.dumps(_SCHEMA)])
        create = (self._ovs.tool, "create", self._file, schema)
        self.fabric.host.spawn(create, self._ovs.environment).finish(self.timeout)
        self.start()
        ports = range(self.sized(2000))
        group = {
            "addresses": ["set", [str(_FIRST + n) for n in range(self.sized(5000))]],
            "ports": ["set", [["named-uuid", f"port{n}"] for n in ports]],
        }
        self.transact([*map(_new_port, ports), {"op": "insert", "table": "Group", "row": group}])

    def start(self) -> None:
        argv = (self._ovs.server, self._file, f"--remote=punix:{self._socket}", "-vconsole:warn")
        environment = self._ovs.environment | {"OVS_RUNDIR": str(SCRATCH)}
        self._server = self.fabric.host.spawn([*argv, "-vsyslog:off"], environment)
        self.programs.append(self._server)
        wait_for_database(self._server, self._socket, self.timeout)
        self.transact([])

    def transact(self, operations: Iterable[dict[str, Any]]) -> None:
        call = ["transact", _SCHEMA["name"], *operations]
        for result in control(self._socket, call, self.timeout, self._server):
            if result and "error" in result:
                raise FabricError(f"ovsdb-server refused a transaction: {result}")

    def come_and_go(self, times: int) -> None:
        for number in range(times):
            for mutator in ("insert", "delete"):
                self.transact([_change("addresses", mutator, str(_FIRST - 1 - number))])


class DatabaseSets(_OnDatabase):
    def run(self, turn: int) -> None:
        self.come_and_go(self.sized(15))


class DatabaseReferences(_OnDatabase):
    """A port joins the group, and the group is renamed."""

    def run(self, turn: int) -> None:
        for number in range(self.sized(15)):
            self.transact([_new_port(0), _change("ports", "insert", ["named-uuid", "port0"])])
            row = {"name": f"group{turn}-{number}"}
            self.transact([{"op": "update", "table": "Group", "where": [], "row": row}])


class DatabaseMonitors(_OnDatabase):
    """Clients connect and fetch everything, and then follow some changes."""

    turns = 2

    def run(self, turn: int) -> None:
        wanted: list[object] = ["Groups", None, {"Group": {}, "Port": {}}]
        request = {"id": 0, "method": "monitor_cond", "params": wanted}
        with ExitStack() as stack:
            clients = [
                stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(self.sized(10))
            ]
            for client in clients:
                client.settimeout(self.timeout)
                client.connect(str(self._socket))
                client.sendall(json.dumps(request).encode())
            self._read_all(clients)
            self.come_and_go(1)
            self._read_all(clients)

    def _read_all(self, clients: list[socket.socket]) -> None:
        """Up to the answer to an echo. Parsing it all would be most of the time."""
        for client in clients:
            client.sendall(b'{"id": 1, "method": "echo", "params": ["all read"]}')
        for client in clients:
            last = b""
            while b"all read" not in last:
                if not (more := client.recv(1 << 20)):
                    raise FabricError(self._server.report("dropped a client"))
                last = last[-16:] + more


class DatabaseStart(_OnDatabase):
    """From a file with a long log of changes."""

    turns = 2

    def prepare(self) -> None:
        super().prepare()
        self.come_and_go(self.sized(40))

    def run(self, turn: int) -> None:
        self._server.kill()
        self.start()
