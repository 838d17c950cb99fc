"""What `ovs-vsctl show`, `ovs-vsctl list` and `ovs-ofctl show` have printed of a switch."""

import json
import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field

from fabricbench.errors import BadInput
from fabricbench.topology.openflow import unquoted

_ATOM = r'"(?:[^"\\]|\\.)*"|[^\s"\[\]{},=]+'
# `ovsdb-client dump` puts a line such as "Port table" above each table's rows.
_HEADING = re.compile(rf"(Bridge|Port|Interface|Controller|Manager) (?!table$)({_ATOM})")
_SHOWN = re.compile(r"([a-z_]+): (.*)")
_LISTED = re.compile(r"(\w+)(?: +|(?<=\w{20})): ?(.*)")  # a name is padded to 20
_NUMBERED = re.compile(r"([0-9]{1,5})\((.+)\): addr:\S+")
SIGN_OF_A_LISTING = re.compile(
    r"(?m)^[ \t]*(?:Bridge \S+ *$|Port \S+\s+(?:\w+: .*\n\s*)*Interface \S|\d+\(.+\): addr:"
    r"|(?:_uuid|bridges|fail_mode|interfaces|ofport) +:)"
)
"""Finds what only a listing has. Other files have lines such as `Port 22` too."""
ROOT = "Open_vSwitch"
_TELLING_COLUMNS = {
    "bridges": ROOT,
    "fail_mode": "Bridge",
    "interfaces": "Port",
    "ofport": "Interface",
}
_MEMBERS = {"Bridge": ("ports", "Port"), "Port": ("interfaces", "Interface")}
_PARENTS = {"Port": "Bridge", "Interface": "Port"}
_OWNERS = {"fail_mode": "Bridge", "tag": "Port", "trunks": "Port"}


@dataclass
class Row:
    where: str
    """Its file and line."""
    columns: dict[str, str] = field(default_factory=dict)
    members: list[str] = field(default_factory=list)
    """The names of a bridge's ports, or of a port's interfaces."""

    def atoms(self, column: str) -> list[str]:
        return list(map(unquoted, re.findall(_ATOM, self.columns.get(column, ""))))

    def atom(self, column: str) -> str:
        return next(iter(self.atoms(column)), "")

    def pairs(self, column: str) -> dict[str, str]:
        found = re.findall(f"({_ATOM})=({_ATOM})", self.columns.get(column, ""))
        return {unquoted(key): unquoted(value) for key, value in found}

    def is_set(self, column: str) -> bool:
        return self.atom(column) not in ("", "0", "false")


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def written(pairs: dict[str, str]) -> str:
    return "{" + ", ".join(f"{quoted(key)}={quoted(value)}" for key, value in pairs.items()) + "}"


def is_of_a_listing(line: str) -> bool:
    return any(each.fullmatch(line) for each in (_HEADING, _LISTED, _NUMBERED)) or "LOCAL(" in line


class Listings:
    """The rows of one switch by table and name, from however many listings."""

    def __init__(self) -> None:
        self.tables: dict[str, dict[str, Row]] = {k: {} for k in _TELLING_COLUMNS.values()}
        self.tables[ROOT][""] = Row("")
        self.numbers: list[tuple[str, int, str]] = []
        """From `ovs-ofctl show`: a name that may be cut, its number, and where that stands."""

    def read(self, file: str, lines: Iterable[tuple[int, str]]) -> None:
        shown: list[tuple[str, str, Row]] = []
        listed, last_number = [Row("")], 0
        latest: dict[str, Row] = {}
        for number, line in lines:
            where = f"{file}, line {number}"
            if found := _HEADING.fullmatch(line):
                shown.append(self._heading(found[1], unquoted(found[2]), where, latest))
            elif (found := _SHOWN.fullmatch(line)) and latest:
                if row := latest.get(_OWNERS.get(found[1], "Interface")):
                    row.columns[found[1]] = found[2]
            elif found := _LISTED.fullmatch(line):
                if number > last_number + 1 or found[1] in listed[-1].columns:
                    listed.append(Row(where))
                listed[-1].columns[found[1]], last_number = found[2], number
                listed[-1].where = listed[-1].where or where
            elif found := _NUMBERED.fullmatch(line):
                self.numbers.append((found[2], int(found[1]), where))
            else:
                latest.clear()
            if (column := found and found.lastindex == 2 and found[2]) and _is_cut(column):
                raise BadInput(f"{where} is cut short or wrapped: save the listing with `>`")
        for table, name, row in (*shown, *_named(listed)):
            self.add(table, name, row)

    def link(self) -> None:
        """Follow the references of `list`, for the rows that `show` has not given members."""
        for table, (column, other) in _MEMBERS.items():
            names = {row.atom("_uuid"): name for name, row in self.tables[other].items()}
            for name, row in self.tables[table].items():
                if row.members:
                    continue
                if not names.keys() >= set(row.atoms(column)):
                    raise BadInput(
                        f"{row.where}: no listing has all {column} of {name}: add what "
                        f"`ovs-vsctl show` or `ovs-vsctl list {other}` prints"
                    )
                row.members = [names[each] for each in row.atoms(column)]

    def _heading(
        self, table: str, name: str, where: str, latest: dict[str, Row]
    ) -> tuple[str, str, Row]:
        if table == "Manager":
            return ROOT, "", Row(where, {"manager_options": "yes"})
        if table != "Bridge" and not (parent := latest.get(_PARENTS.get(table, "Bridge"))):
            raise BadInput(f"{where}: {table} {name} belongs to nothing: is the listing whole?")
        if table == "Controller":
            latest["Bridge"].columns["controller"] = "yes"
            return ROOT, "", Row(where)
        if table == "Bridge":
            latest.clear()
        elif parent:
            parent.members.append(name)
        latest[table] = Row(where)
        return table, name, latest[table]

    def add(self, table: str, name: str, row: Row) -> None:
        known = self.tables[table].setdefault(name, row)
        differences: list[Set[object]] = [
            {frozenset(each.members) for each in (known, row) if each.members},
            *(
                {each.atom(k) for each in (known, row) if k in each.columns}
                for k in ("tag", "ofport")
            ),
        ]
        if any(len(each) > 1 for each in differences):
            raise BadInput(
                f"{row.where} and {known.where} differ on {table} {name}: give the dumps of one "
                "host at one time"
            )
        known.columns |= row.columns
        known.members = known.members or row.members


def _named(rows: list[Row]) -> Iterator[tuple[str, str, Row]]:
    for row in rows:
        table = next((k for column, k in _TELLING_COLUMNS.items() if column in row.columns), None)
        if table == ROOT or (table and row.atom("name")):
            yield table, row.atom("name"), row


def _is_cut(value: str) -> bool:
    return value.startswith(("{", "[")) and not value.endswith(("}", "]"))
