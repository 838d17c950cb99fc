"""Make everything large that can grow: each kind of column, a table, a condition and a log.

Each kind of work is a part of its own, so that its CPU time is judged by itself.
"""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

from fabricbench.model.scripts import Gauge, Script, Signal, Step
from fabricbench.walks.columns import Column
from fabricbench.walks.database import schema, work
from fabricbench.walks.database.servers import CLUSTER, RELAYED, STANDALONE, rejoining, server
from fabricbench.walks.database.work import insert, monitoring, on_parent, send
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import Operation, appctl, in_part, in_quarters, start, tool, transact

_TRANSACTIONS = 400
_DIGITS = range(10)
"""Each transaction adds one item for each of these, which is the last digit of its number."""
_GROWING_ROWS = 4
"""So many rows grow at once, or the mere receipt of a transaction would cost most."""
_CLAUSES = 300
_CHANGES_OF_A_CONDITION = 15
_LOG_ENTRIES = 120
_COUNTS = 100
_CONVERSIONS = 3
_WORDS_OF_A_STRING = 4000
_WRITES = 40
_MONITORS = 50
_UPDATES = 15
# This server does not listen where its managers say, which takes seconds with thousands of them.
_OF_A_SWITCH = (
    tool("ovsdb-tool create conf.db"),
    start("ovsdb-server conf.db --remote=punix:db.sock"),
)
_NUMBERS = [f"#$n{digit}" for digit in _DIGITS]
_NAMES = [f"x$n{digit}" for digit in _DIGITS]
_NEW_ROWS = [["named-uuid", f"row{digit}"] for digit in _DIGITS]


def scripts(declared: Declared, random: Random) -> Iterator[Script]:
    for kind, (making, items) in _GROWING.items():
        yield Script(f"a large {kind}", STANDALONE, tuple(_growing(making, items)))
    yield Script("a large table", STANDALONE, tuple(_large_table()))
    yield Script("a large table in a cluster", CLUSTER, tuple(_large_cluster()))
    yield Script("a long string", STANDALONE, tuple(_long_string()))
    # A server merges the updates for a monitor that lags, and a busy machine would make all lag.
    yield Script("many monitors", STANDALONE, tuple(_many_monitors()), is_paced=True)
    yield Script("a large set at a relay", RELAYED, tuple(_relayed()))
    yield Script("large conditions", STANDALONE, tuple(_conditions()))
    yield Script("a long log", CLUSTER, tuple(_long_log()))
    for column in declared.columns:
        if steps := tuple(_of_the_switch(column, declared)):
            yield Script(f"a large {'.'.join(column)}", _OF_A_SWITCH, steps)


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


def _mutating(mutator: str, items: dict[str, object]) -> Operation:
    mutations = [[column, mutator, value] for column, value in items.items()]
    return on_parent("mutate", mutations=mutations)


def _growing(making: list[Operation], items: dict[str, object]) -> Iterator[Step]:
    yield send("main", insert("Parent", {"name": "$n"}), times=_GROWING_ROWS)
    yield monitoring("main", "monitor-cond-since", columns=",".join(items))
    adding = send("main", *making, _mutating("insert", items), times=_TRANSACTIONS)
    yield from in_quarters("adding items", adding)
    yield Signal("ovsdb-client", "KILL")
    beside = send("main", on_parent("update", row={"one_integer": "#$n"}), times=_TRANSACTIONS)
    yield from in_part("changing another column", [beside])
    yield from _restarting()
    if not making:  # the names of new rows last for only one transaction
        deleting = send("main", _mutating("delete", items), times=_TRANSACTIONS)
        yield from in_quarters("deleting items", deleting)
    yield send("main", on_parent("delete"))


def _restarting() -> Iterator[Step]:
    yield from in_part("starting", [appctl("-t main exit"), server("main")])
    yield from in_part("compacting", [appctl("-t main ovsdb-server/compact")])


def _filling(name: str) -> list[Step]:
    parent = insert("Parent", {"name": "$n", "strong_set": ["set", _NEW_ROWS]})
    return in_quarters("adding rows", send(name, *_children(), parent, times=_TRANSACTIONS))


def _converting(name: str) -> Iterator[Step]:
    yield schema.writing(2, "second.ovsschema")
    converting = work.client(name, "convert", "second.ovsschema")
    yield replace(converting, times=_CONVERSIONS, part="converting")


def _large_cluster() -> Iterator[Step]:
    """Fill a table while a member is away, which then gets it all at once."""
    yield appctl("-t third exit")
    yield from _filling("follower")
    yield from _converting("leader")
    yield from in_part("compacting", [appctl("-t follower ovsdb-server/compact")])
    yield from in_part("catching up", rejoining("third"))


def _large_table() -> Iterator[Step]:
    """Fill a table, and then find, count and fetch its rows."""
    yield from _filling("main")
    finding = {"op": "select", "table": "Child", "where": [work.named("x$n0")]}
    yield from in_part("finding a row", [send("main", finding, times=_TRANSACTIONS // 2)])
    # The protocol counts rows by a change that changes nothing.
    counting = {"op": "mutate", "table": "Child", "where": [], "mutations": []}
    rows_counted = Gauge("learned", "rows of a large table", r'"count": ?(\d+)')
    yield replace(send("main", counting, times=_COUNTS), gauge=rows_counted, part="counting rows")
    yield replace(work.client("main", "dump", output_file="dump"), times=3, part="fetching")
    yield from _converting("main")
    yield from _restarting()
    deleting = send("main", on_parent("delete", work.named("$n")), times=_TRANSACTIONS)
    yield from in_quarters("deleting rows", deleting)


def _long_string() -> Iterator[Step]:
    text = _WORDS_OF_A_STRING * "ip4.src == 10.1.0.1 && "
    yield send("main", insert("Parent", {}))
    writing = send("main", on_parent("update", row={"one_string": f"{text}$n"}), times=_WRITES)
    yield from in_part("writing", [writing])
    reading = send("main", on_parent("select", columns=["one_string"]), times=_TRANSACTIONS)
    yield from in_part("reading", [reading])


def _many_monitors() -> Iterator[Step]:
    # With few rows, to wake the monitors would cost most, and more on a busy machine.
    yield send("main", *_parents(), times=_TRANSACTIONS // 5)
    # Monitors without a condition can all be sent the same message.
    options = "--detach --no-chdir --pidfile=monitor$n.pid"
    monitored = f"{schema.NAME} [] Parent one_integer,one_string"
    yield replace(work.client("main", f"{options} monitor-cond", monitored), times=_MONITORS)
    changing = on_parent("update", row={"one_integer": "#$n", "one_string": "changed $n times"})
    yield from in_part("updating the monitors", [send("main", changing, times=_UPDATES)])


def _relayed() -> Iterator[Step]:
    """Make a set large through a relay, which applies each change to its own copy too."""
    yield send("relay", insert("Parent", {}))
    _, items = _GROWING["set of strings"]
    adding = send("relay", _mutating("insert", items), times=_TRANSACTIONS)
    yield from in_quarters("adding items", adding)


def _conditions() -> Iterator[Step]:
    """Give a monitor of many rows a condition of many clauses, with each function."""
    yield send("main", *_parents(), times=_TRANSACTIONS // 2)
    yield monitoring("main", "monitor-cond", columns="name")
    for column, function in (("name", "=="), ("set_string", "includes")):
        for count in range(_CLAUSES, _CLAUSES + _CHANGES_OF_A_CONDITION):
            changing = work.changing_condition([[column, function, f"y{n}"] for n in range(count)])
            waiting = send("main", on_parent("select", work.named("x10"), columns=["name"]))
            yield from in_part(f"changing a condition of {function}", [changing, waiting])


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
    filling = transact("db.sock", "Open_vSwitch", *rows, adding, times=_TRANSACTIONS)
    yield from in_quarters("adding rows", filling)
    yield tool(f"ovs-vsctl --no-wait --columns={name} list {table}", output_file="listing")
    yield tool(f"ovs-vsctl --no-wait clear {table} . {name}")


_ROOTS = ("Open_vSwitch", "QoS")
"""A row of these stays although nothing refers to it."""


def _needs_a_row(table: str, declared: Declared) -> bool:
    """Tell whether a row of that table must refer to another."""
    types = (each for (own_table, _), each in declared.columns.items() if own_table == table)
    return any(each.refers_to and not each.is_optional for each in types)
