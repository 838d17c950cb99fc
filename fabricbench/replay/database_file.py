"""The file of an OVSDB database, in the formats of ovsdb(5)."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from fabricbench.errors import BadInput, FabricError
from fabricbench.host.programs import output_of
from fabricbench.host.temporary import temporary_folder

_STANDALONE, _CLUSTERED = b"OVSDB JSON ", b"OVSDB CLUSTER "
_HEADER = re.compile(rb"OVSDB (?:JSON|CLUSTER) (\d{1,12}) ([0-9a-f]{40})\n")
_ROOM_FOR_A_SCHEMA = 1 << 17

Row = dict[str, Any]
Tables = dict[str, dict[str, Row]]
"""Each table has its rows by UUID, in the JSON of RFC 7047."""


def is_a_database(saved: bytes) -> bool:
    return saved.startswith((_STANDALONE, _CLUSTERED))


def is_named(saved: bytes, name: str) -> bool:
    """Tell by its first record, which is enough even if the rest is damaged."""
    return bool(re.search(rf'"name": ?"{name}"'.encode(), saved[:_ROOM_FOR_A_SCHEMA]))


def read(file: str, saved: bytes, name: str) -> tuple[dict[str, Any], Tables]:
    """Return the schema and the latest rows of a database, which must have that name."""
    records = list(_records(file, saved))
    try:
        if (found := json.loads(records[0])["name"]) != name:
            raise BadInput(f"{file} is the database {found}, and not {name}")
        if saved.startswith(_CLUSTERED) or len(records) > 2:
            records = list(_records(file, _compacted(file, saved)))
        schema, contents = map(json.loads, [*records, b"{}"][:2])
        tables = {
            table: {uuid: dict(row.items()) for uuid, row in sorted(contents[table].items())}
            for table in sorted(schema["tables"].keys() & contents.keys())
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise BadInput(f"{file} is not a database of OVSDB's") from None
    return schema, tables


def text_of(schema: dict[str, Any], tables: Tables) -> str:
    records = (json.dumps(part) + "\n" for part in (schema, tables))
    return "".join(
        f"OVSDB JSON {len(record)} {hashlib.sha1(record.encode()).hexdigest()}\n{record}"
        for record in records
    )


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
            if saved.startswith(_CLUSTERED):
                clustered, copy = copy, folder / "standalone.db"
                output_of("ovsdb-tool", "cluster-to-standalone", copy, clustered)
            output_of("ovsdb-tool", "compact", copy)
        except FabricError as error:
            raise BadInput(f"{file}: {error}") from None
        return copy.read_bytes()
