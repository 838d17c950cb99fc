"""The changes that can be made to each northbound table, each with the one that undoes it."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from fabricbench.model.scripts import Step
from fabricbench.walks.columns import ColumnType
from fabricbench.walks.ovn.deployment import send
from fabricbench.walks.ovn.network import Network, deleting, updating, usual_row
from fabricbench.walks.ovn.samples import KEYS, OTHER_VALUES, Row
from fabricbench.walks.steps import Operation
from fabricbench.walks.usage import keys_in

# OVN writes these itself, or they take part in waiting for it.
_NOT_SETTINGS = ("nb_cfg", "sb_cfg", "hv_cfg", "status", "dynamic_addresses", "up", "ipv6_prefix")


class Change(NamedTuple):
    description: str
    """It completes the word "after", as in "ACL.action is changed"."""
    steps: tuple[Step, ...]


Pair = tuple[Change, Change]
"""A change, and the one that undoes it."""


def _transaction(description: str, *operations: Operation) -> Change:
    return Change(description, (send(*operations),))


def of_every_table(network: Network, random: Random) -> Iterator[Pair]:
    for table in network.declared.tables:
        yield from additions(network, table)
        yield from _updates(network, table, random)


def additions(network: Network, table: str) -> Iterator[Pair]:
    """Add a row and delete it, once for each column that can refer to it."""
    if table == "NB_Global":
        return
    row = network.spare_row(table)
    inserting = list(network.inserting(row))
    yield (
        _transaction(f"a row is added to {table}", *inserting),
        _transaction(f"a row is deleted from {table}", deleting(row)),
    )
    for column in network.declared.referring_to(table):
        column_type, place = network.declared.columns[column], ".".join(column)
        referrer = usual_row(column[0])
        if column_type.holds_many:
            attaching = network.referring(column, [row])
            detaching = network.referring(column, [row], "delete")
        else:
            attaching = updating(referrer, {column[1]: row})
            detaching = updating(referrer, {column[1]: network.values_of(referrer)[column[1]]})
        yield (
            _transaction(f"a row is added to {place}", *inserting, attaching),
            _transaction(f"a row is deleted from {place}", detaching, deleting(row)),
        )


def _updates(network: Network, table: str, random: Random) -> Iterator[Pair]:
    """Give each column and each key of the table's usual row another value, and then its own."""
    row = usual_row(table)
    values = network.values_of(row)
    for column, column_type in network.declared.columns_of(table).items():
        if column_type.refers_to or column_type.is_status or column.startswith(_NOT_SETTINGS):
            continue
        if (table, column) == ("Logical_Router", "enabled"):  # 23.03 then hangs, and 26.03 dies
            continue
        undoing = updating(row, {column: values[column]})
        for key, value in _other_values(network, row, column, column_type, random):
            place = f"{table}.{column}{key}"
            yield (
                _transaction(f"{place} is changed", updating(row, {column: value})),
                _transaction(f"{place} is changed back", undoing),
            )


def _other_values(
    network: Network, row: Row, column: str, column_type: ColumnType, random: Random
) -> Iterator[tuple[str, object]]:
    """Yield values for a column. Each comes with what tells it from the others, such as ":mtu"."""
    own = network.values_of(row)[column]
    of_another_row = network.values_of(network.spare_row(row.table))[column]
    if isinstance(own, dict) and isinstance(of_another_row, dict):
        if column == "external_ids":
            yield "", {"note": "changed"}
        elif of_another_row != own:
            yield "", own | of_another_row
        for key, values in keys_in(KEYS.get((row.table, column), "")).items():
            yield f":{key}", own | {key: random.choice(values)}
    elif isinstance(own, list) and isinstance(of_another_row, list) and own != of_another_row:
        yield "", own + of_another_row
    elif choices := [choice for choice in column_type.choices if choice != own]:
        yield "", random.choice(choices)
    elif of_another_row != own:
        yield "", of_another_row
    for value in OTHER_VALUES.get((row.table, column), ()):
        yield f" (to {value})", value
