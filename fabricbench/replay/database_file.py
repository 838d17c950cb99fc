"""Read and write the file of an OVSDB database, in the formats of ovsdb(5)."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from fabricbench.errors import BadInput, FabricError
from fabricbench.host.programs import output_of
from fabricbench.host.temporary import temporary_folder

_STANDALONE = b"OVSDB JSON "
_CLUSTERED = b"OVSDB CLUSTER "
_HEADER = re.compile(rb"OVSDB (?:JSON|CLUSTER) (\d{1,12}) ([0-9a-f]{40})\n")
_ROOM_FOR_A_SCHEMA = 1 << 17

Row = dict[str, Any]
Tables = dict[str, dict[str, Row]]
"""Each table has its rows by UUID, in the JSON of RFC 7047."""


def is_a_database(saved: bytes) -> bool:
    return saved.startswith((_STANDALONE, _CLUSTERED))


def is_named(saved: bytes, name: str) -> bool:
    """Tell whether a database has that name. This works even if its later records are damaged."""
    return bool(re.search(rf'"name": ?"{name}"'.encode(), saved[:_ROOM_FOR_A_SCHEMA]))


def read(file: str, saved: bytes, name: str) -> tuple[dict[str, Any], Tables]:
    """Return the schema and the latest rows of a database, which must have that name."""
    records = list(_records(file, saved))
    try:
        actual_name = json.loads(records[0])["name"]
        if actual_name != name:
            raise BadInput(f"{file} is the database {actual_name}, and not {name}")
        if saved.startswith(_CLUSTERED) or len(records) > 2:
            records = list(_records(file, _compacted(file, saved)))
        # A compact database has its schema, and then one record with all rows unless it is empty.
        schema = json.loads(records[0])
        contents = json.loads(records[1]) if len(records) > 1 else {}
        tables = {}
        for table in sorted(schema["tables"].keys() & contents.keys()):
            rows = sorted(contents[table].items())
            tables[table] = {uuid: dict(row.items()) for uuid, row in rows}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise BadInput(f"{file} is not a database of OVSDB's") from None
    return schema, tables


def text_of(schema: dict[str, Any], tables: Tables) -> str:
    """Return the file of a standalone database with those rows."""
    records = (json.dumps(part) + "\n" for part in (schema, tables))
    return "".join(
        f"OVSDB JSON {len(record)} {hashlib.sha1(record.encode()).hexdigest()}\n{record}"
        for record in records
    )


def _records(file: str, saved: bytes) -> Iterator[bytes]:
    """Yield the JSON of each record, and refuse a damaged file."""
    # ovsdb-tool would stop at a damaged record, and go on with the state before it.
    offset = 0
    while offset < len(saved) or offset == 0:
        header = _HEADER.match(saved, offset)
        record = saved[header.end() : header.end() + int(header[1])] if header else b""
        if not header or hashlib.sha1(record).hexdigest().encode() != header[2]:
            line = saved.count(b"\n", 0, offset) + 1
            raise BadInput(
                f"{file}, line {line}: the database is truncated or damaged. Copy it again as it "
                "is, or take one with `ovsdb-client backup`"
            )
        offset = header.end() + len(record)
        yield record


def _compacted(file: str, saved: bytes) -> bytes:
    """Let ovsdb-tool turn a log of changes, or a cluster's file, into a compact standalone one."""
    with temporary_folder() as folder:
        copy = folder / "copy.db"
        copy.write_bytes(saved)
        try:
            if saved.startswith(_CLUSTERED):
                standalone = folder / "standalone.db"
                output_of("ovsdb-tool", "cluster-to-standalone", standalone, copy)
                copy = standalone
            output_of("ovsdb-tool", "compact", copy)
        except FabricError as error:
            raise BadInput(f"{file}: {error}") from None
        return copy.read_bytes()
