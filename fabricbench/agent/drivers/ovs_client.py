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
        *("name", "type", "options", "external_ids"),
        *("ofport", "ofport_request", "error", "mtu_request"),
    ],
}


@dataclass(frozen=True)
class PortRow:
    name: str
    type: str = ""
    options: dict[str, str] = field(default_factory=dict)
    vlan: int | None = None
    mtu: int | None = None
    external_ids: dict[str, str] = field(default_factory=dict)
    members: tuple["PortRow", ...] = ()
    """Those of a bond."""
    number: int | None = None
    bond_mode: str = ""


@dataclass(frozen=True)
class BridgeRow:
    name: str
    has_own_flows: bool
    mtu: int | None
    ports: list[PortRow] = field(default_factory=list)


class Client:
    """An IDL on some columns of a database. It gives up if `daemon` dies."""

    def __init__(
        self,
        socket: Path,
        schema: Path,
        columns: Mapping[str, Sequence[str]],
        timeout: float,
        daemon: Process,
    ) -> None:
        helper = idl.SchemaHelper(schema_json=_part_of(schema, columns))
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
        # The daemons take rows in the order of their UUIDs, and that order affects their speed.
        identity = uuid.uuid5(uuid.NAMESPACE_OID, f"{table}/{key}")
        row = transaction.insert(self._idl.tables[table], identity, persist_uuid=True)
        for column, value in columns.items():
            setattr(row, column, value)
        return row

    def _named(self, transaction: Any, table: str, name: str, **columns: object) -> Any:
        return self._insert(transaction, table, name, name=name, **columns)

    def _commit(self, transaction: Any, what: str) -> None:
        transaction.commit()  # sends it; later calls only report its status
        self._run_until(lambda: transaction.commit() != transaction.INCOMPLETE, f"got no {what}")
        if transaction.commit() != transaction.SUCCESS:
            raise FabricError(f"ovsdb-server refused the {what}: {transaction.get_error()}")

    def _rows(self, table: str) -> list[Any]:
        return list(self._idl.tables[table].rows.values())

    def _run_until(self, done: Callable[[], bool], otherwise: str) -> None:
        _drive(self._idl, done, self._timeout, self._daemon, otherwise)


class Database(Client):
    """That of one Open vSwitch."""

    def __init__(self, socket: Path, schema: Path, timeout: float, switch: Process) -> None:
        super().__init__(socket, schema, _COLUMNS, timeout, switch)

    def add_bridges(
        self, bridges: list[BridgeRow], datapath_type: str, other_config: dict[str, str]
    ) -> None:
        """Make the whole configuration in one transaction, and return once it is applied."""
        transaction = idl.Transaction(self._idl)
        rows = [
            self._named(
                transaction,
                "Bridge",
                bridge.name,
                datapath_type=datapath_type,
                fail_mode=["secure"] if bridge.has_own_flows else [],
                ports=[
                    self._port(transaction, port)
                    for port in (PortRow(bridge.name, "internal", mtu=bridge.mtu), *bridge.ports)
                ],
            )
            for bridge in bridges
        ]
        root = transaction.insert(self._idl.tables["Open_vSwitch"])
        root.bridges, root.other_config = rows, other_config
        self._apply(transaction, root, 1)

    def add_port(self, bridge: str, port: PortRow, wait: bool = True) -> None:
        transaction = idl.Transaction(self._idl)
        (row,) = (each for each in self._rows("Bridge") if each.name == bridge)
        row.addvalue("ports", self._port(transaction, port))
        (root,) = self._rows("Open_vSwitch")
        if wait:
            self._apply(transaction, root, root.next_cfg + 1)
        else:
            self._commit(transaction, "port")

    def add_external_ids(self, values: dict[str, str]) -> None:
        """Those that it has already stay as they are."""
        transaction = idl.Transaction(self._idl)
        (root,) = self._rows("Open_vSwitch")
        root.external_ids = values | root.external_ids
        self._commit(transaction, "external ids")

    def _port(self, transaction: Any, port: PortRow) -> Any:
        interfaces = [self._interface(transaction, each) for each in port.members or [port]]
        columns = {"lacp": ["active"], "bond_mode": [port.bond_mode]} if port.members else {}
        tag = [port.vlan] if port.vlan else []
        return self._named(
            transaction, "Port", port.name, interfaces=interfaces, tag=tag, **columns
        )

    def _interface(self, transaction: Any, port: PortRow) -> Any:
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

    def _apply(self, transaction: Any, root: Any, wanted: int) -> None:
        root.next_cfg = wanted
        self._commit(transaction, "bridges")
        self._run_until(
            lambda: any(row.cur_cfg >= wanted for row in self._rows("Open_vSwitch")),
            "applied nothing",
        )
        for row in self._rows("Interface"):
            if row.ofport in ([], [-1]):
                reason = "".join(row.error) or "no reason given"
                raise FabricError(self._daemon.report(f"could not add {row.name}: {reason}"))


def _part_of(schema: Path, columns: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """The bindings would check every table before they drop most."""
    whole: dict[str, Any] = json.loads(schema.read_bytes())
    tables = {name: whole["tables"][name] for name in columns}
    for name, table in tables.items():
        table["columns"] = {column: table["columns"][column] for column in columns[name]}
        table.pop("indexes", None)
    return whole | {"tables": tables}


def control(socket: Path, command: list[Any], timeout: float, daemon: Process) -> Any:
    """One call, as `ovs-appctl` makes it. The bindings' own client would wait for ever."""
    error, opened = stream.Stream.open_block(stream.Stream.open(f"unix:{socket}"), timeout * 1000)
    if error:
        raise FabricError(daemon.report("does not accept commands"))
    connection = jsonrpc.Connection(opened)
    connection.send(jsonrpc.Message.create_request(command[0], command[1:]))
    replies = []

    def answered() -> bool:
        _, reply = connection.recv()
        if reply:
            replies.append(reply)
        return bool(reply)

    _drive(_Receiving(connection), answered, timeout, daemon, f"did not answer {command[0]}")
    connection.close()
    if replies[0].error:
        raise FabricError(f"{daemon.name} refused {command[0]}: {replies[0].error}")
    return replies[0].result


class _Receiving:
    def __init__(self, connection: Any) -> None:
        self.run = connection.run
        self.wait = connection.recv_wait


def _drive(
    client: Any, done: Callable[[], bool], timeout: float, daemon: Process, otherwise: str
) -> None:
    deadline = time.monotonic() + timeout
    while True:
        client.run()
        if done():
            return
        daemon.require_alive()
        if time.monotonic() > deadline:
            raise FabricError(daemon.report(f"{otherwise} within {timeout:g} s"))
        events = poller.Poller()
        client.wait(events)
        events.timer_wait(100)
        events.block()
