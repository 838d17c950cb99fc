"""What clients do to a database: each operation, function and mutator, and each kind of monitor."""

import json
from collections.abc import Iterator, Mapping
from random import Random

from fabricbench.model.scripts import Command, Step
from fabricbench.walks.database import schema
from fabricbench.walks.database.schema import COLUMNS, Column
from fabricbench.walks.steps import Operation, appctl, in_part, tool, transact

_ROWS = 8
_REFERRING_ROWS = 40
_FUNCTIONS = ("==", "!=", "includes", "excludes")
_FUNCTIONS_OF_NUMBERS = ("<", "<=", ">", ">=")
_MUTATORS_OF_NUMBERS = ("+=", "-=", "*=", "/=")
_STANDING_CHILD = "11111111-1111-1111-1111-111111111111"
MONITORS = ("monitor", "monitor-cond", "monitor-cond-since")


def on_parent(operation: str, *conditions: object, **members: object) -> Operation:
    """Return an operation on the rows of Parent that meet all of these conditions."""
    return {"op": operation, "table": "Parent", "where": list(conditions), **members}


def named(name: str) -> list[str]:
    return ["name", "==", name]


def insert(table: str, row: Mapping[str, object], uuid_name: str = "new") -> Operation:
    return {"op": "insert", "table": table, "row": row, "uuid-name": uuid_name}


def send(server: str, *operations: object, times: int = 1) -> Command:
    return transact(f"{server}.sock", schema.NAME, *operations, times=times)


def client(server: str, command: str, arguments: str = "", output_file: str = "") -> Command:
    line = f"ovsdb-client --no-leader-only {command} unix:{server}.sock {arguments}"
    return tool(line, output_file)


def monitoring(server: str, kind: str, name: str = "ovsdb-client", columns: str = "") -> Command:
    """Attach a client that stays, and monitors these columns of Parent, or all."""
    condition = "" if kind == "monitor" else '\'[["limited","<",5]]\''
    options = f"--detach --no-chdir --pidfile={name}.pid"
    return client(server, f"{options} {kind}", f"{schema.NAME} {condition} Parent {columns}")


def changing_condition(clauses: list[object]) -> Command:
    """Change the condition of the monitor that has the usual name."""
    command = appctl("-t ovsdb-client ovsdb-client/cond_change Parent")
    return Command((*command.argv, json.dumps(clauses, separators=(",", ":"))))


def standing(server: str) -> Command:
    """Add the rows that outlast all other work, and to which its rows refer."""
    child = {"op": "insert", "table": "Child", "row": {}, "uuid": _STANDING_CHILD}
    parent = {"name": "standing", "strong_set": ["uuid", _STANDING_CHILD]}
    return send(server, child, insert("Parent", parent))


def everything(server: str, random: Random, columns: int = len(COLUMNS)) -> Iterator[Step]:
    """Yield work on so many of the columns, which leaves only the rows of `standing`."""
    chosen = random.sample(COLUMNS, columns)
    for number in range(_ROWS):
        row = {column.name: column.value(random.randrange(1, 9)) for column in chosen}
        yield send(server, insert("Parent", row | {"name": f"row {number}"}))
    for column in chosen:
        yield from in_part(column.name, _of_column(server, column, random))
    yield from in_part("references", _of_references(server))
    yield from in_part("refusals", _refusals(server))
    yield send(server, on_parent("delete", ["name", "!=", "standing"]))


def _of_column(server: str, column: Column, random: Random) -> Iterator[Step]:
    is_number = column.atom in ("integer", "real") and column.shape != "map"
    functions = list(_FUNCTIONS)
    if is_number and column.shape != "set":
        functions += _FUNCTIONS_OF_NUMBERS
    conditions = ([column.name, each, column.value(random.randrange(1, 9))] for each in functions)
    yield send(server, *(on_parent("select", condition) for condition in conditions))

    one_row = named(f"row {random.randrange(_ROWS)}")
    yield send(server, on_parent("update", one_row, row={column.name: column.value(3)}))
    mutations: list[object] = []
    if is_number:
        mutations += [[column.name, mutator, column.item(1)] for mutator in _MUTATORS_OF_NUMBERS]
    if is_number and column.atom == "integer":
        mutations.append([column.name, "%=", 97])
    if column.shape in ("set", "map"):
        mutations.append([column.name, "delete", column.value(4)])
        mutations.append([column.name, "insert", column.value(20)])
        mutations.append([column.name, "delete", column.item(20)])
    if mutations:
        yield send(server, on_parent("mutate", one_row, mutations=mutations))


def _of_references(server: str) -> Iterator[Step]:
    """Make rows that others refer to, and take away the referring row or the one referred to."""
    children = [["named-uuid", "child"], ["uuid", _STANDING_CHILD]]
    as_set, as_map = ["set", children], ["map", list(enumerate(children))]
    strong = {"name": "strong $n", "strong_set": as_set, "strong_map": as_map}
    weak = {"name": "weak $n", "weak_set": as_set, "weak_map": as_map}
    making = (
        insert("Child", {}, "child"),
        insert("Parent", strong),
        insert("Parent", weak, "weak"),
    )
    yield send(server, *making, times=_REFERRING_ROWS)
    # Half of the weak references go before their rows, and the others after.
    for kind, share in (("weak", 0.5), ("strong", 1), ("weak", 1)):
        deleting = on_parent("delete", named(f"{kind} $n"))
        yield send(server, deleting, times=round(share * _REFERRING_ROWS))


def _refusals(server: str) -> Iterator[Step]:
    """Yield the other operations, and a transaction for each way in which one can fail."""
    waiting = on_parent("wait", timeout=0, columns=["name"], rows=[])
    comment: Operation = {"op": "comment", "comment": "a comment"}
    yield send(server, {**waiting, "until": "!="}, comment, {"op": "commit", "durable": True})
    failures: tuple[Operation, ...] = (
        {**waiting, "until": "==", "timeout": 1},
        {"op": "abort"},
        {"op": "assert", "lock": "absent"},
        insert("Parent", {"name": "row 0"}),
        insert("Parent", {"limited": 10}),
        insert("Parent", {"strong_set": Column("uuid", "one").item(1)}),
        insert("Parent", {"set_integer": ["set", [1, 1]]}),
        insert("Absent", {}),
        on_parent("mutate", mutations=[["one_integer", "/=", 0]]),
        on_parent("select", ["absent", "==", 1]),
    )
    for failure in failures:
        yield send(server, on_parent("update", row={"limited": 7}), failure)
