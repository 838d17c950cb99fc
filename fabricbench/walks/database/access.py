"""A server whose clients come over TLS and have a role, as those of OVN's southbound database do.

ovsdb-server(7) describes the tables of roles and permissions.
"""

import json
from collections.abc import Iterator

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks.database.servers import server
from fabricbench.walks.database.work import insert, named
from fabricbench.walks.steps import Operation, appctl, in_part, tool, transact
from fabricbench.walks.tls import CERTIFYING, KEYS, KEYS_OF_A_STRANGER

_NAME = "Guarded"
_HOST, _PORT = "127.0.0.1", 6641
_ADDRESS = f"{_HOST}:{_PORT}"
_CYCLES = 4

_STRINGS = {"key": "string", "min": 0, "max": "unlimited"}
_COLUMNS_BY_TABLE: dict[str, dict[str, object]] = {
    "Global": {"connections": {"key": {"type": "uuid", "refTable": "Connection"}}},
    "Connection": {"target": "string", "role": "string"},
    "RBAC_Role": {
        "name": "string",
        "permissions": _STRINGS | {"value": {"type": "uuid", "refTable": "RBAC_Permission"}},
    },
    "RBAC_Permission": {"authorization": _STRINGS, "update": _STRINGS, "insert_delete": "boolean"},
    "Chassis": {"name": "string", "tags": _STRINGS, "keys": _STRINGS | {"value": "string"}},
}
_SCHEMA = {
    "name": _NAME,
    "tables": {
        table: {"columns": {name: {"type": kind} for name, kind in columns.items()}}
        for table, columns in _COLUMNS_BY_TABLE.items()
    },
}

# A row is a client's own if its `name`, or the `owner` among its `keys`, is the name in the
# client's certificate. The client may insert and delete such rows, and update their `tags`.
_PERMISSION = {
    "authorization": ["set", ["name", "keys:owner"]],
    "update": "tags",
    "insert_delete": True,
}
_ROLE = {"name": "chassis", "permissions": ["map", [["Chassis", ["named-uuid", "permission"]]]]}
_GRANTING = (
    insert("RBAC_Permission", _PERMISSION, "permission"),
    insert("RBAC_Role", _ROLE, "role"),
    insert("Connection", {"target": f"pssl:{_PORT}:{_HOST}", "role": "chassis"}, "connection"),
    insert("Global", {"connections": ["named-uuid", "connection"]}, "global"),
    insert("Chassis", {"name": "other"}),
)


def script() -> Script:
    opening = (
        tool("ip link set lo up"),
        *CERTIFYING,
        Command(("echo", json.dumps(_SCHEMA)), output_file="guarded.ovsschema"),
        tool("ovsdb-tool create main.db guarded.ovsschema"),
    )
    # A build without TLS refuses these, so they are not of the opening.
    steps = (
        server("main", options=f"--remote=db:{_NAME},Global,connections {KEYS}"),
        appctl("-t main vlog/set stream_ssl:console:dbg"),
        transact("main.sock", _NAME, *_GRANTING),
        tool("ovsdb-client list-dbs unix:main.sock"),  # by its answer, the server listens
    )
    cycle = (*in_part("roles", _as_a_chassis()), *in_part("handshakes", _handshakes()))
    return Script("clients with certificates and roles", opening, steps, cycle, _CYCLES)


def _as_a_chassis() -> Iterator[Step]:
    """Change the client's own rows and another's, in columns that it may change and may not."""
    rows: dict[str, dict[str, object]] = {
        "own": {},
        "owned": {"keys": ["map", [["owner", "own"]]]},
        "other": {},
    }
    for name, row in rows.items():
        of_row: Operation = {"table": "Chassis", "where": [named(name)]}
        yield _over_tls(insert("Chassis", {"name": name, **row}))
        yield _over_tls({**of_row, "op": "update", "row": {"tags": "changed"}})
        for adding in (["tags", "insert", "more"], ["keys", "insert", ["map", [["a", "b"]]]]):
            yield _over_tls({**of_row, "op": "mutate", "mutations": [adding]})
        yield _over_tls({**of_row, "op": "delete"})
    yield _over_tls(insert("RBAC_Role", {}))


def _over_tls(operation: Operation) -> Command:
    transaction = json.dumps([_NAME, operation])
    return Command(("ovsdb-client", *KEYS.split(), "transact", f"ssl:{_ADDRESS}", transaction))


def _handshakes() -> Iterator[Step]:
    """Connect with TLS 1.2, with a certificate of an unknown authority, and without TLS."""
    yield tool(f"ovsdb-client {KEYS} --ssl-protocols=TLSv1.2 dump ssl:{_ADDRESS} {_NAME}")
    yield tool(f"ovsdb-client {KEYS_OF_A_STRANGER} list-dbs ssl:{_ADDRESS}")
    yield tool(f"ovsdb-client list-dbs tcp:{_ADDRESS}")
