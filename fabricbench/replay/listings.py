"""Read a switch's rows from the output of `ovs-vsctl show`, `list` and `ovs-ofctl show`."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from fabricbench.errors import BadInput
from fabricbench.topology.openflow import unquoted

_ATOM = r'"(?:[^"\\]|\\.)*"|[^\s"\[\]{},=]+'
# `ovsdb-client dump` puts a line such as "Port table" above each table's rows.
_HEADING = re.compile(rf"(Bridge|Port|Interface|Controller|Manager) (?!table$)({_ATOM})")
_COLUMN_IN_SHOW = re.compile(r"([a-z_]+): (.*)")
_COLUMN_IN_LIST = re.compile(r"(\w+)(?: +|(?<=\w{20})): ?(.*)")  # a name is padded to 20
_NUMBERED_PORT = re.compile(r"([0-9]{1,5})\((.+)\): addr:\S+")
SIGN_OF_A_LISTING = re.compile(
    r"(?m)^[ \t]*(?:Bridge \S+ *$|Port \S+\s+(?:\w+: .*\n\s*)*Interface \S|\d+\(.+\): addr:"
    r"|(?:_uuid|bridges|fail_mode|interfaces|ofport) +:)"
)
"""This finds what only a listing has. Other files have lines such as `Port 22` too."""
ROOT = "Open_vSwitch"
# `ovs-vsctl list` does not name a row's table, but each of these columns is in only one.
_TABLE_BY_COLUMN = {
    "bridges": ROOT,
    "fail_mode": "Bridge",
    "interfaces": "Port",
    "ofport": "Interface",
}
_MEMBERS = {"Bridge": ("ports", "Port"), "Port": ("interfaces", "Interface")}
_PARENTS = {"Controller": "Bridge", "Port": "Bridge", "Interface": "Port"}
_TABLE_OF_SHOWN_COLUMN = {"fail_mode": "Bridge", "tag": "Port", "trunks": "Port"}


@dataclass
class Row:
    """This is a row of the switch's database, with its values as `ovs-vsctl` prints them."""

    where: str
    """This names the file and the line where the row starts."""
    columns: dict[str, str] = field(default_factory=dict)
    members: list[str] = field(default_factory=list)
    """These are the names of a bridge's ports, or of a port's interfaces."""

    def atoms(self, column: str) -> list[str]:
        """Return the single values in a column, without their quotes."""
        return list(map(unquoted, re.findall(_ATOM, self.columns.get(column, ""))))

    def atom(self, column: str) -> str:
        """Return the first value in a column, or an empty string."""
        return next(iter(self.atoms(column)), "")

    def pairs(self, column: str) -> dict[str, str]:
        """Return a column that holds a map."""
        pairs = re.findall(f"({_ATOM})=({_ATOM})", self.columns.get(column, ""))
        return {unquoted(key): unquoted(value) for key, value in pairs}

    def is_set(self, column: str) -> bool:
        return self.atom(column) not in ("", "0", "false")


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def written(pairs: dict[str, str]) -> str:
    """Return a map in the syntax of `ovs-vsctl`."""
    return "{" + ", ".join(f"{quoted(key)}={quoted(value)}" for key, value in pairs.items()) + "}"


def is_of_a_listing(line: str) -> bool:
    patterns = (_HEADING, _COLUMN_IN_LIST, _NUMBERED_PORT)
    return any(pattern.fullmatch(line) for pattern in patterns) or "LOCAL(" in line


class Listings:
    """This collects the rows of one switch by table and name, from any number of listings."""

    def __init__(self) -> None:
        self.tables: dict[str, dict[str, Row]] = {table: {} for table in _TABLE_BY_COLUMN.values()}
        self.tables[ROOT][""] = Row("")
        self.numbers: list[tuple[str, int, str]] = []
        """`ovs-ofctl show` gives each port's name, which may be cut, its number, and its line."""

    def read(self, file: str, lines: Iterable[tuple[int, str]]) -> None:
        """Add the rows that stand on these numbered lines of a file."""
        shown: list[tuple[str, str, Row]] = []
        enclosing: dict[str, Row] = {}  # the bridge, port and interface that `show` is in
        listed = [Row("")]
        last_listed_line = 0
        for number, line in lines:
            where = f"{file}, line {number}"
            if match := _HEADING.fullmatch(line):
                shown.append(self._read_heading(match[1], unquoted(match[2]), where, enclosing))
            elif (match := _COLUMN_IN_SHOW.fullmatch(line)) and enclosing:
                column, value = match.groups()
                if row := enclosing.get(_TABLE_OF_SHOWN_COLUMN.get(column, "Interface")):
                    row.columns[column] = value
            elif match := _COLUMN_IN_LIST.fullmatch(line):
                column, value = match.groups()
                starts_a_row = number > last_listed_line + 1 or column in listed[-1].columns
                if starts_a_row:
                    listed.append(Row(where))
                listed[-1].columns[column] = value
                listed[-1].where = listed[-1].where or where
                last_listed_line = number
            elif match := _NUMBERED_PORT.fullmatch(line):
                self.numbers.append((match[2], int(match[1]), where))
            else:
                enclosing.clear()
            if match and _is_cut(match[2]):
                raise BadInput(f"{where} is cut short or wrapped: save the listing with `>`")
        for table, name, row in (*shown, *_with_table_and_name(listed)):
            self.add(table, name, row)

    def link(self) -> None:
        """Fill in the members of rows that came from `list`, which refers to them by UUID."""
        for table, (column, member_table) in _MEMBERS.items():
            names = {row.atom("_uuid"): name for name, row in self.tables[member_table].items()}
            for name, row in self.tables[table].items():
                if row.members:
                    continue
                if not names.keys() >= set(row.atoms(column)):
                    raise BadInput(
                        f"{row.where}: no listing has all {column} of {name}: add what "
                        f"`ovs-vsctl show` or `ovs-vsctl list {member_table}` prints"
                    )
                row.members = [names[uuid] for uuid in row.atoms(column)]

    def _read_heading(
        self, table: str, name: str, where: str, enclosing: dict[str, Row]
    ) -> tuple[str, str, Row]:
        """Start a row at a line of `show` such as `Port eth0`. Return its table, name and row."""
        if table == "Manager":
            return ROOT, "", Row(where, {"manager_options": "yes"})
        if table == "Bridge":
            enclosing.clear()
        else:
            parent = enclosing.get(_PARENTS[table])
            if not parent:
                raise BadInput(f"{where}: {table} {name} belongs to nothing: is the listing whole?")
            if table == "Controller":
                parent.columns["controller"] = "yes"
                return ROOT, "", Row(where)
            parent.members.append(name)
        enclosing[table] = Row(where)
        return table, name, enclosing[table]

    def add(self, table: str, name: str, row: Row) -> None:
        """Merge a row into what other listings have said of it, and refuse a contradiction."""
        known = self.tables[table].setdefault(name, row)
        if _contradict(known, row):
            raise BadInput(
                f"{row.where} and {known.where} differ on {table} {name}: give the dumps of one "
                "host at one time"
            )
        known.columns |= row.columns
        known.members = known.members or row.members


def _contradict(first: Row, second: Row) -> bool:
    """Tell whether two listings of a row give it different members, VLANs or port numbers."""
    if first.members and second.members and set(first.members) != set(second.members):
        return True
    in_both = {"tag", "ofport"} & first.columns.keys() & second.columns.keys()
    return any(first.atom(column) != second.atom(column) for column in in_both)


def _with_table_and_name(rows: list[Row]) -> Iterator[tuple[str, str, Row]]:
    """Yield the table and the name of each row of `list`, and drop the rows of other tables."""
    for row in rows:
        tables = (table for column, table in _TABLE_BY_COLUMN.items() if column in row.columns)
        table = next(tables, None)
        if table == ROOT or (table and row.atom("name")):
            yield table, row.atom("name"), row


def _is_cut(value: str) -> bool:
    return value.startswith(("{", "[")) and not value.endswith(("}", "]"))
