"""Read a host's conf.db, which stands in for the output of `ovs-vsctl show` and `list`."""

from fabricbench.errors import BadInput
from fabricbench.replay import database_file
from fabricbench.replay.listings import ROOT, Listings, Row, quoted

NAME = ROOT


def add_rows(listings: Listings, file: str, saved: bytes) -> None:
    """Add the rows of a conf.db to the listings, as if `ovs-vsctl list` had printed them."""
    _, tables = database_file.read(file, saved, NAME)
    for table in listings.tables:
        for uuid, values in tables.get(table, {}).items():
            try:
                columns = {column: _as_listed(value) for column, value in values.items()}
            except (ValueError, TypeError):
                raise BadInput(f"{file} is not a database of OVSDB's") from None
            row = Row(file, columns | {"_uuid": uuid})
            listings.add(table, row.atom("name"), row)


def _as_listed(value: object) -> str:
    """Turn a value in the JSON of RFC 7047 into the syntax of ovs-vsctl(8)."""
    match value:
        case ["map", list(pairs)]:
            listed = (f"{_as_listed(key)}={_as_listed(item)}" for key, item in pairs)
            return "{" + ", ".join(listed) + "}"
        case ["set", list(atoms)]:
            return "[" + ", ".join(map(_as_listed, atoms)) + "]"
        case ["uuid", str(text)] | str(text):
            return quoted(text)
    return str(value).lower()
