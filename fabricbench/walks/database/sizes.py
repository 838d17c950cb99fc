"""Make everything large that can grow: each kind of column, a table, a condition and a log.

A cost that rises faster with size than it did is then several times as high.
"""

from collections.abc import Iterator
from random import Random
from typing import Any

from fabricbench.model.scripts import Script, Signal, Step
from fabricbench.walks.bridges import EMPTY_DATABASE
from fabricbench.walks.columns import Column
from fabricbench.walks.database import work
from fabricbench.walks.database.servers import CLUSTER, STANDALONE, rejoining, server
from fabricbench.walks.database.work import insert, monitoring, on_parent, send
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import Operation, appctl, tool, transact

_TRANSACTIONS = 400
_DIGITS = range(10)
"""Each transaction adds one item for each of these, which is the last digit of its number."""
_CLAUSES = 300
_CHANGES_OF_A_CONDITION = 15
_LOG_ENTRIES = 120
_NUMBERS = [f"#$n{digit}" for digit in _DIGITS]
_NAMES = [f"x$n{digit}" for digit in _DIGITS]
_NEW_ROWS = [["named-uuid", f"row{digit}"] for digit in _DIGITS]


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    for kind, (making, items) in _GROWING.items():
        yield Script(f"a large {kind}", STANDALONE, tuple(_growing(making, items)))
    yield Script("large conditions", STANDALONE, tuple(_conditions()))
    yield Script("a long log", CLUSTER, tuple(_long_log()))
    for column in declared.columns:
        if steps := tuple(_of_the_switch(column, declared)):
            yield Script(f"a large {'.'.join(column)}", EMPTY_DATABASE, steps)


def _children() -> list[Operation]:
    return [insert("Child", {"name": name}, f"row{digit}") for digit, name in enumerate(_NAMES)]


def _parents() -> Iterator[Operation]:
    for digit, name in enumerate(_NAMES):
        yield insert("Parent", {"name": name, "limited": 9, "set_string": name}, f"row{digit}")


def _pairs(keys: list[Any], values: list[Any]) -> list[object]:
    return ["map", [list(pair) for pair in zip(keys, values, strict=True)]]


_GROWING: dict[str, tuple[list[Operation], dict[str, object]]] = {
    "set of numbers": ([], {"set_integer": ["set", _NUMBERS]}),
    "set of strings": ([], {"set_string": ["set", _NAMES]}),
    "map": ([], {"map_string": _pairs(_NAMES, _NAMES)}),
    "set of references": (
        _children(),
        {name: ["set", _NEW_ROWS] for name in ("strong_set", "weak_set")},
    ),
    "map of references": (
        _children(),
        dict.fromkeys(("strong_map", "weak_map"), _pairs(_NUMBERS, _NEW_ROWS)),
    ),
}
"""Each kind of column, with the rows that its items need, and the items of one transaction."""


def _growing(making: list[Operation], items: dict[str, object]) -> Iterator[Step]:
    yield send("main", insert("Parent", {}))
    yield monitoring("main", "monitor-cond-since", columns=",".join(items))
    mutations = [[column, "insert", value] for column, value in items.items()]
    yield send("main", *making, on_parent("mutate", mutations=mutations), times=_TRANSACTIONS)
    yield Signal("ovsdb-client", "KILL")
    beside = on_parent("update", row={"one_integer": "#$n"})
    yield send("main", beside, times=_TRANSACTIONS // 4)
    yield appctl("-t main exit")
    yield server("main")
    yield appctl("-t main ovsdb-server/compact")
    yield send("main", on_parent("delete"))


def _conditions() -> Iterator[Step]:
    """Give a monitor of many rows a condition of many clauses, with each function."""
    yield send("main", *_parents(), times=_TRANSACTIONS // 2)
    yield monitoring("main", "monitor-cond", columns="name")
    for column, function in (("name", "=="), ("set_string", "includes")):
        for count in range(_CLAUSES, _CLAUSES + _CHANGES_OF_A_CONDITION):
            yield work.changing_condition([[column, function, f"y{n}"] for n in range(count)])
            yield send("main", on_parent("select", work.named("x10"), columns=["name"]))


def _long_log() -> Iterator[Step]:
    """Change all rows of a small clustered database often, and start a member from that log."""
    yield send("leader", *_parents(), times=10)
    yield send("leader", on_parent("update", row={"one_integer": "#$n"}), times=_LOG_ENTRIES)
    yield appctl("-t follower exit")
    yield from rejoining("follower")
    yield send("follower", on_parent("delete"))


def _of_the_switch(column: Column, declared: Declared) -> Iterator[Step]:
    """Fill a column of references in the switch's database, and have a client load it all.

    This yields nothing for any other column, or if a row of its tables needs one of a third.
    """
    table, name = column
    column_type = declared.columns[column]
    referred_to = column_type.refers_to
    if table not in _ROOTS or not (column_type.holds_many and referred_to):
        return
    if any(_needs_a_row(each, declared) for each in (table, referred_to)):
        return
    keys = _NAMES if column_type.key["type"] == "string" else _NUMBERS
    items = _pairs(keys, _NEW_ROWS) if column_type.value else ["set", _NEW_ROWS]
    names = [
        own_name
        for (own_table, own_name), own_type in declared.columns.items()
        if own_table == referred_to and own_type.is_one_string
    ]
    rows = [
        insert(referred_to, dict.fromkeys(names, word), f"row{digit}")
        for digit, word in enumerate(_NAMES)
    ]
    adding = {"op": "mutate", "table": table, "where": [], "mutations": [[name, "insert", items]]}
    yield transact("db.sock", "Open_vSwitch", insert(table, {}))
    yield transact("db.sock", "Open_vSwitch", *rows, adding, times=_TRANSACTIONS)
    yield tool(f"ovs-vsctl --no-wait --columns={name} list {table}", output_file="listing")
    yield tool(f"ovs-vsctl --no-wait clear {table} . {name}")


_ROOTS = ("Open_vSwitch", "QoS")
"""A row of these stays although nothing refers to it."""


def _needs_a_row(table: str, declared: Declared) -> bool:
    """Tell whether a row of that table must refer to another."""
    types = (each for (own_table, _), each in declared.columns.items() if own_table == table)
    return any(each.refers_to and not each.is_optional for each in types)
