"""Read OVN's northbound database, and keep what a twin takes of it."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from fabricbench.errors import BadInput
from fabricbench.model.captured import Host, Key, Northbound
from fabricbench.replay import database_file, known_keys
from fabricbench.replay.database_file import Row, Tables

NAME = "OVN_Northbound"
PORTS = "Logical_Switch_Port"
_LISTENER_TABLES = ("SSL", "Connection")
_ANY_UUID = "00000000-0000-0000-0000-000000000001"


def read_northbound(file: str, saved: bytes) -> Northbound:
    """Read a standalone or clustered database, without its listeners and its unknown keys."""
    schema, tables = database_file.read(file, saved, NAME)
    tables = {name: rows for name, rows in tables.items() if name not in _LISTENER_TABLES}
    database = Northbound(schema, {})
    needed = _used_variables(tables)
    try:
        for table, rows in tables.items():
            database.tables[table] = {
                uuid: _sifted(table, row, needed, database.withheld) for uuid, row in rows.items()
            }
    except (ValueError, TypeError):
        raise BadInput(f"{file} is not a database of OVSDB's") from None
    for row in database.tables.get("NB_Global", {}).values():
        row |= {"connections": ["set", []], "ssl": ["set", []]}
    return database


def text_of(database: Northbound) -> str:
    return database_file.text_of(database.schema, database.tables)


def for_a_twin(database: Northbound, bound: Collection[str]) -> str:
    """Return the text of the database with which a twin starts, without the host's state.

    The `bound` ports are plugged into a chassis, even if the host had them in a VM's trunk.
    """
    ports = {}
    for uuid, port in database.tables.get(PORTS, {}).items():
        dropped = ["up"]
        if str(port.get("name")) in bound:
            dropped += ["parent_name", "tag", "tag_request"]
        ports[uuid] = _without(port, dropped)
    global_rows = database.tables.get("NB_Global") or {_ANY_UUID: Row()}
    global_uuid, global_row = next(iter(global_rows.items()))
    global_row = _without(global_row, ("sb_cfg", "hv_cfg", "ipsec")) | {"nb_cfg": 1}
    tables = database.tables | {"NB_Global": {global_uuid: global_row}, PORTS: ports}
    return text_of(Northbound(database.schema, tables))


def _without(row: Row, columns: Collection[str]) -> Row:
    return {column: value for column, value in row.items() if column not in columns}


def note_what_is_left_out(host: Host, schemas: Collection[Path]) -> None:
    """Note on the host what a twin with those schemas cannot reproduce of its OVN."""
    assert host.northbound
    tables = host.northbound.tables
    for path in schemas:
        schema = json.loads(path.read_bytes())
        # `ovsdb-tool convert` drops these in silence.
        if lacking := _columns_missing_from(schema, tables):
            host.left_out[f"columns that the schema {schema['version']} lacks"] = lacking
    if any(row.get("ipsec") for row in tables.get("NB_Global", {}).values()):
        host.left_out["IPsec"] = []
    host.left_out["other chassis, with their gateways and ports"] = []


def _columns_missing_from(schema: dict[str, Any], tables: Tables) -> list[str]:
    """Return each column that the rows use and the schema lacks, as `Table.column`."""
    missing: set[str] = set()
    for table, rows in tables.items():
        known = schema["tables"].get(table, {}).get("columns", ())
        for row in rows.values():
            missing.update(f"{table}.{column}" for column in row if column not in known)
    return sorted(missing)


def members(row: Row, column: str) -> list[str]:
    """Return the strings or UUIDs in a column that holds a set. A set of one is written bare."""
    match row.get(column):
        case ["set", list(atoms)]:
            return [member for atom in atoms for member in members({column: atom}, column)]
        case ["uuid", str(atom)] | str(atom):
            return [atom]
    return []


def pairs(row: Row, column: str) -> dict[str, str]:
    """Return a column that holds a map."""
    match row.get(column):
        case ["map", list(items)]:
            return {str(key): str(value) for key, value in items}
    return {}


def _used_variables(tables: Tables) -> frozenset[Key]:
    """Return the template variables to which a rule or a load balancer refers, as `^name`."""
    names = re.findall(r"\^(\w+)", json.dumps(tables))
    return frozenset(Key("Chassis_Template_Var", "variables", name) for name in names)


def _sifted(table: str, row: Row, needed: frozenset[Key], withheld: set[Key]) -> Row:
    """Return the row with only the known keys of its maps. The others are added to `withheld`."""
    sifted = {}
    for column, value in sorted(row.items()):
        match value:
            case ["map", items]:
                values = {str(name): item for name, item in items}
                names, others = known_keys.sift(table, column, values, needed)
                withheld.update(others)
                if names:
                    sifted[column] = ["map", [[name, values[name]] for name in names]]
            case _:
                sifted[column] = value
    return sifted
