"""OVN's northbound database as a file, in the formats of ovsdb(5)."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from fabricbench.errors import BadInput, FabricError
from fabricbench.host.programs import output_of
from fabricbench.host.temporary import temporary_folder
from fabricbench.model.captured import Host, Northbound
from fabricbench.model.text import may_be_secret

MAGIC = (b"OVSDB JSON ", b"OVSDB CLUSTER ")
NAME = "OVN_Northbound"
PORTS = "Logical_Switch_Port"
_HEADER = re.compile(rb"OVSDB (?:JSON|CLUSTER) (\d{1,12}) ([0-9a-f]{40})\n")
_OF_ITS_SERVER = ("SSL", "Connection")
# They would keep a port from the twin's chassis.
_OF_A_CHASSIS = ("requested-chassis", "iface-id-ver", "vif-plug-type")
_ANY_UUID = "00000000-0000-0000-0000-000000000001"

Row = dict[str, Any]


def read_northbound(file: str, saved: bytes) -> Northbound:
    """Standalone or clustered. It has no listeners, keys or secrets afterwards."""
    records = list(_records(file, saved))
    try:
        if (name := json.loads(records[0])["name"]) != NAME:
            raise BadInput(f"{file} is the database {name}, and not {NAME}")
        if saved.startswith(MAGIC[1]) or len(records) > 2:
            records = list(_records(file, _compacted(file, saved)))
        schema, changes = map(json.loads, [*records, b"{}"][:2])
        tables = {
            name: {key: _without_secrets(row) for key, row in sorted(changes[name].items())}
            for name in sorted(schema["tables"].keys() & changes.keys())
            if name not in _OF_ITS_SERVER
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise BadInput(f"{file} is not a database of OVSDB's") from None
    for row in tables.get("NB_Global", {}).values():
        row |= {"connections": ["set", []], "ssl": ["set", []]}
    return Northbound(schema, tables)


def text_of(database: Northbound) -> str:
    records = (json.dumps(each) + "\n" for each in (database.schema, database.tables))
    return "".join(
        f"OVSDB JSON {len(each)} {hashlib.sha1(each.encode()).hexdigest()}\n{each}"
        for each in records
    )


def for_a_twin(database: Northbound, bound: Collection[str]) -> str:
    """Those that are `bound` stand on a chassis, even if they were within a VM's trunk."""

    def port(row: Row) -> Row:
        options = [each for each in pairs(row, "options").items() if each[0] not in _OF_A_CHASSIS]
        dropped = ("up", *("parent_name", "tag", "tag_request") * (str(row.get("name")) in bound))
        return {k: v for k, v in row.items() if k not in dropped} | {"options": ["map", options]}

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


def _without_secrets(row: Row) -> Row:
    """OVN does not act on `external_ids`, and any program may put anything there."""

    def kept(value: object) -> object:
        match value:
            case ["map", list(items)]:
                return [
                    "map",
                    [[k, own] for k, own in items if not may_be_secret(str(k), str(own))],
                ]
        return value

    return {k: kept(value) for k, value in sorted(row.items()) if k != "external_ids"}


def _records(file: str, saved: bytes) -> Iterator[bytes]:
    """ovsdb-tool would stop at a damaged one, and go on with the state before it."""
    offset = 0
    while offset < len(saved) or not offset:
        found = _HEADER.match(saved, offset)
        record = saved[found.end() : found.end() + int(found[1])] if found else b""
        if not found or hashlib.sha1(record).hexdigest().encode() != found[2]:
            line = saved.count(b"\n", 0, offset) + 1
            raise BadInput(
                f"{file}, line {line}: the database is truncated or damaged. Copy it again as it "
                "is, or take one with `ovsdb-client backup`"
            )
        offset = found.end() + len(record)
        yield record


def _compacted(file: str, saved: bytes) -> bytes:
    with temporary_folder() as folder:
        (copy := folder / "copy.db").write_bytes(saved)
        try:
            if saved.startswith(MAGIC[1]):
                clustered, copy = copy, folder / "standalone.db"
                output_of("ovsdb-tool", "cluster-to-standalone", copy, clustered)
            output_of("ovsdb-tool", "compact", copy)
        except FabricError as error:
            raise BadInput(f"{file}: {error}") from None
        return copy.read_bytes()
