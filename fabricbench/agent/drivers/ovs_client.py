"""Talk to a private Open vSwitch through the `ovs` bindings, with a deadline on every wait."""

import json
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ovs import jsonrpc, poller, stream
from ovs.db import idl

from fabricbench.agent.drivers import ovs_bindings
from fabricbench.agent.process import Process
from fabricbench.errors import FabricError

ovs_bindings.adapt()

_COLUMNS = {
    "Open_vSwitch": ["bridges", "other_config", "external_ids", "next_cfg", "cur_cfg"],
    "Bridge": ["name", "ports", "datapath_type", "fail_mode"],
    "Port": ["name", "interfaces", "tag", "lacp", "bond_mode"],
    "Interface": [
        "name",
        "type",
        "options",
        "external_ids",
        "ofport",
        "ofport_request",
        "error",
        "mtu_request",
    ],
}


@dataclass(frozen=True)
class PortRow:
    """A port to add to a bridge, with its one interface or the members of its bond."""

    name: str
    type: str = ""
    options: dict[str, str] = field(default_factory=dict)
    vlan: int | None = None
    mtu: int | None = None
    external_ids: dict[str, str] = field(default_factory=dict)
    members: tuple["PortRow", ...] = ()
    """The interfaces of a bond."""
    number: int | None = None
    """The OpenFlow port number to ask for."""
    bond_mode: str = ""


@dataclass(frozen=True)
class BridgeRow:
    """A bridge to add to the database. Its own internal port is not among `ports`."""

    name: str
    has_own_flows: bool
    mtu: int | None
    ports: list[PortRow] = field(default_factory=list)


class Client:
    """A client that keeps a copy of some columns of an OVSDB database, and can change them.

    Use it in a `with` block. Each wait raises after `timeout` seconds, or as soon as `daemon` dies.
    """

    def __init__(
        self,
        socket: Path,
        schema: Path,
        columns: Mapping[str, Sequence[str]],
        timeout: float,
        daemon: Process,
    ) -> None:
        helper = idl.SchemaHelper(schema_json=_schema_with_only(schema, columns))
        helper.register_all()
        self._idl = idl.Idl(f"unix:{socket}", helper)
        self._timeout = timeout
        self._daemon = daemon

    def __enter__(self) -> Self:
        self._run_until(self._idl.has_ever_connected, "has a database that does not answer")
        return self

    def __exit__(self, *_: object) -> None:
        self._idl.close()

    def _insert(self, transaction: Any, table: str, key: str, **columns: object) -> Any:
        """Insert a row whose UUID follows from its table and key, and so is the same every time.

        The daemons take rows in the order of their UUIDs, and that order affects their speed.
        """
        identity = uuid.uuid5(uuid.NAMESPACE_OID, f"{table}/{key}")
        row = transaction.insert(self._idl.tables[table], identity, persist_uuid=True)
        for column, value in columns.items():
            setattr(row, column, value)
        return row

    def _named(self, transaction: Any, table: str, name: str, **columns: object) -> Any:
        """Insert a row that has a `name` column, with that name as its key."""
        return self._insert(transaction, table, name, name=name, **columns)

    def _commit(self, transaction: Any, what: str) -> None:
        """Commit a transaction and wait for the outcome. `what` names its content in an error."""
        transaction.commit()  # The first call sends it. Later calls only report its status.
        self._run_until(lambda: transaction.commit() != transaction.INCOMPLETE, f"got no {what}")
        if transaction.commit() != transaction.SUCCESS:
            raise FabricError(f"ovsdb-server refused the {what}: {transaction.get_error()}")

    def _rows(self, table: str) -> list[Any]:
        return list(self._idl.tables[table].rows.values())

    def _run_until(self, done: Callable[[], bool], otherwise: str) -> None:
        """Take the database's updates until `done`, or raise with `otherwise` as the symptom."""
        _run_event_loop(self._idl, done, self._timeout, self._daemon, otherwise)


class Database(Client):
    """The configuration database of one Open vSwitch."""

    def __init__(self, socket: Path, schema: Path, timeout: float, switch: Process) -> None:
        super().__init__(socket, schema, _COLUMNS, timeout, switch)

    def add_bridges(
        self, bridges: list[BridgeRow], datapath_type: str, other_config: dict[str, str]
    ) -> None:
        """Make the whole configuration in one transaction, and return once it is applied."""
        transaction = idl.Transaction(self._idl)
        rows = [self._bridge(transaction, bridge, datapath_type) for bridge in bridges]
        root = transaction.insert(self._idl.tables["Open_vSwitch"])
        root.bridges = rows
        root.other_config = other_config
        self._apply(transaction, root, sequence_number=1)

    def add_port(self, bridge: str, port: PortRow, wait: bool = True) -> None:
        """Add a port to a bridge. With `wait`, return only once ovs-vswitchd has applied that."""
        transaction = idl.Transaction(self._idl)
        (bridge_row,) = (row for row in self._rows("Bridge") if row.name == bridge)
        bridge_row.addvalue("ports", self._port(transaction, port))
        (root,) = self._rows("Open_vSwitch")
        if wait:
            self._apply(transaction, root, root.next_cfg + 1)
        else:
            self._commit(transaction, "port")

    def add_external_ids(self, values: dict[str, str]) -> None:
        """Add external ids to the switch. Any that it has already keep their values."""
        transaction = idl.Transaction(self._idl)
        (root,) = self._rows("Open_vSwitch")
        root.external_ids = values | root.external_ids
        self._commit(transaction, "external ids")

    def _bridge(self, transaction: Any, bridge: BridgeRow, datapath_type: str) -> Any:
        """Insert a bridge with all its ports, and return its row."""
        own_port = PortRow(bridge.name, "internal", mtu=bridge.mtu)
        ports = [self._port(transaction, port) for port in (own_port, *bridge.ports)]
        return self._named(
            transaction,
            "Bridge",
            bridge.name,
            datapath_type=datapath_type,
            fail_mode=["secure"] if bridge.has_own_flows else [],
            ports=ports,
        )

    def _port(self, transaction: Any, port: PortRow) -> Any:
        """Insert a port with its interfaces, and return its row."""
        members = port.members or (port,)
        columns = {
            "interfaces": [self._interface(transaction, member) for member in members],
            "tag": [port.vlan] if port.vlan else [],
        }
        if port.members:
            columns |= {"lacp": ["active"], "bond_mode": [port.bond_mode]}
        return self._named(transaction, "Port", port.name, **columns)

    def _interface(self, transaction: Any, port: PortRow) -> Any:
        """Insert an interface, and return its row."""
        return self._named(
            transaction,
            "Interface",
            port.name,
            type=port.type,
            options=port.options,
            external_ids=port.external_ids,
            mtu_request=[port.mtu] if port.mtu else [],
            ofport_request=[port.number] if port.number else [],
        )

    def _apply(self, transaction: Any, root: Any, sequence_number: int) -> None:
        """Commit, wait until ovs-vswitchd has caught up, and raise if an interface is broken."""
        root.next_cfg = sequence_number
        self._commit(transaction, "bridges")
        self._run_until(
            lambda: any(row.cur_cfg >= sequence_number for row in self._rows("Open_vSwitch")),
            "applied nothing",
        )
        for row in self._rows("Interface"):
            if row.ofport in ([], [-1]):
                reason = "".join(row.error) or "no reason given"
                raise FabricError(self._daemon.error_text(f"could not add {row.name}: {reason}"))


def _schema_with_only(schema: Path, columns: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Read a schema and cut it down to these columns of these tables.

    The bindings could do that too, but they would first take the time to check every table.
    """
    whole: dict[str, Any] = json.loads(schema.read_bytes())
    tables = {name: whole["tables"][name] for name in columns}
    for name, table in tables.items():
        table["columns"] = {column: table["columns"][column] for column in columns[name]}
        table.pop("indexes", None)
    return whole | {"tables": tables}


def call_daemon(socket: Path, command: list[Any], timeout: float, daemon: Process) -> Any:
    """Make one JSON-RPC call to a daemon, as `ovs-appctl` does, and return its result.

    `command` is the method and then its parameters. The bindings' own client has no deadline.
    """
    method, *parameters = command
    error, opened = stream.Stream.open_block(stream.Stream.open(f"unix:{socket}"), timeout * 1000)
    if error:
        raise FabricError(daemon.error_text("does not accept commands"))
    connection = jsonrpc.Connection(opened)
    connection.send(jsonrpc.Message.create_request(method, parameters))
    replies = []

    def answered() -> bool:
        _, reply = connection.recv()
        if reply:
            replies.append(reply)
        return bool(reply)

    _run_event_loop(_Receiving(connection), answered, timeout, daemon, f"did not answer {method}")
    connection.close()
    if replies[0].error:
        raise FabricError(f"{daemon.name} refused {method}: {replies[0].error}")
    return replies[0].result


class _Receiving:
    """A JSON-RPC connection with the `run` and `wait` of an IDL, so that one loop serves both."""

    def __init__(self, connection: Any) -> None:
        self.run = connection.run
        self.wait = connection.recv_wait


def _run_event_loop(
    client: Any, done: Callable[[], bool], timeout: float, daemon: Process, otherwise: str
) -> None:
    """Run the bindings' event loop for a client until `done`.

    Raise if the daemon dies, or with `otherwise` as the symptom if the time runs out.
    """
    deadline = time.monotonic() + timeout
    while True:
        client.run()
        if done():
            return
        daemon.require_alive()
        if time.monotonic() > deadline:
            raise FabricError(daemon.error_text(f"{otherwise} within {timeout:g} s"))
        events = poller.Poller()
        client.wait(events)
        events.timer_wait(100)
        events.block()
