"""OVN's northbound database, and what a twin takes of it."""

import json
import re
from collections.abc import Collection
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.model.captured import Host, Key, Northbound
from fabricbench.replay import database_file, known_keys
from fabricbench.replay.database_file import Row, Tables

NAME = "OVN_Northbound"
PORTS = "Logical_Switch_Port"
_OF_ITS_SERVER = ("SSL", "Connection")
_ANY_UUID = "00000000-0000-0000-0000-000000000001"


def read_northbound(file: str, saved: bytes) -> Northbound:
    """Read a standalone or clustered database, without its listeners and its unknown keys."""
    schema, tables = database_file.read(file, saved, NAME)
    tables = {name: rows for name, rows in tables.items() if name not in _OF_ITS_SERVER}
    database, needed = Northbound(schema, {}), _used_variables(tables)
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
    """Those that are `bound` stand on a chassis, even if they were within a VM's trunk."""

    def port(row: Row) -> Row:
        dropped = ["up"]
        if str(row.get("name")) in bound:
            dropped += ["parent_name", "tag", "tag_request"]
        return {column: value for column, value in row.items() if column not in dropped}

    key, root = next(iter(database.tables.get("NB_Global", {}).items()), (_ANY_UUID, Row()))
    root = {k: v for k, v in root.items() if k not in ("sb_cfg", "hv_cfg", "ipsec")}
    ports = {key: port(row) for key, row in database.tables.get(PORTS, {}).items()}
    tables = database.tables | {"NB_Global": {key: root | {"nb_cfg": 1}}, PORTS: ports}
    return text_of(Northbound(database.schema, tables))


def note_what_is_left_out(host: Host, schemas: Collection[Path]) -> None:
    """`ovsdb-tool convert` drops in silence what an older schema lacks."""
    assert host.northbound
    tables = host.northbound.tables
    used = {(name, column) for name, rows in tables.items() for k in rows.values() for column in k}
    for path in schemas:
        known = json.loads(path.read_bytes())
        lacking = [k for k in used if k[1] not in known["tables"].get(k[0], {}).get("columns", ())]
        if lacking:
            what = f"columns that the schema {known['version']} lacks"
            host.left_out[what] = sorted(map(".".join, lacking))
    if any(each.get("ipsec") for each in tables.get("NB_Global", {}).values()):
        host.left_out["IPsec"] = []
    host.left_out["other chassis, with their gateways and ports"] = []


def members(row: Row, column: str) -> list[str]:
    """Of a set of strings or references, which is written bare if it has one."""
    match row.get(column):
        case ["set", list(atoms)]:
            return [each for atom in atoms for each in members({column: atom}, column)]
        case ["uuid", str(atom)] | str(atom):
            return [atom]
    return []


def pairs(row: Row, column: str) -> dict[str, str]:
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
