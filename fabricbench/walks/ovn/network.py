"""A logical network with rows in every table, and the operations that change it."""

from collections.abc import Iterator
from uuid import NAMESPACE_OID, uuid5

from fabricbench.model.scripts import Step
from fabricbench.walks import bridges
from fabricbench.walks.columns import Column
from fabricbench.walks.ovn.declared import OvnDeclared
from fabricbench.walks.ovn.deployment import (
    EMPTY_OVN,
    GLOBAL_ROW,
    OTHER_CHASSIS_ADDRESS,
    SYNC,
    sbctl,
    send,
)
from fabricbench.walks.ovn.samples import OUTSIDE, Row, Values, sample
from fabricbench.walks.steps import Operation, vsctl

_SWITCHES = 3
# ovn-northd 23.03 spins for ever on a switch with three forwarding groups, and a datapath refuses
# a meter with over eight bands.
_MOST_ROWS = {"NB_Global": 0, "SSL": 0, "Sampling_App": 2, "Forwarding_Group": 1, "Meter_Band": 2}
_PORTS_OF_A_LINK = 250
"""The switches' ports to the router have the numbers from here on."""


class Network:
    """Three switches are joined by a router, and one of them leads out of the chassis.

    Every other table has `size` rows. The sets of switch 1, router 1 and so on refer to them.
    """

    def __init__(self, declared: OvnDeclared, size: int) -> None:
        self.declared = declared
        self._size = size

    def rows_of(self, table: str) -> list[Row]:
        count = min(self._size, _MOST_ROWS.get(table, self._size))
        if table in ("Logical_Switch", "Logical_Router_Port"):
            count = max(count, _SWITCHES)
        return [Row(table, number) for number in range(1, count + 1)]

    def spare_row(self, table: str) -> Row:
        """Return a row that the network does not have."""
        return Row(table, len(self.rows_of(table)) + 1)

    def opening(self) -> tuple[Step, ...]:
        """Return the steps that start OVN, and give it this network and a second chassis."""
        pods = [*self.rows_of("Logical_Switch_Port"), self.spare_row("Logical_Switch_Port")]
        return (
            *EMPTY_OVN,
            sbctl(f"chassis-add hv2 geneve {OTHER_CHASSIS_ADDRESS}"),
            *(plugging(pod.number) for pod in pods),
            send(*self.filling()),
            SYNC,
            SYNC,  # The chassis has now claimed its ports, which gives it further flows.
        )

    def filling(self) -> list[Operation]:
        """Return the operations that put this network into an empty database."""
        rows = [row for table in self.declared.tables for row in self.rows_of(table)]
        operations = [operation for row in rows for operation in self.inserting(row)]
        operations += self._links()
        for table in self.declared.tables:
            for column in self.declared.referring_to(table):
                if self.declared.columns[column].holds_many:
                    operations.append(self.referring(column, self.rows_of(table)))
        return operations

    def values_of(self, row: Row) -> Values:
        """Return what a row has in each column that is not filled by `referring`."""
        columns = self.declared.columns_of(row.table)
        defaults = {name: each.default for name, each in columns.items()}
        return defaults | {name: value for name, value in sample(row).items() if name in columns}

    def inserting(self, row: Row) -> Iterator[Operation]:
        """Insert a row, and the rows that are in its sets, such as a meter's band."""
        values = self.values_of(row)
        yield _inserting(row, values)
        for items in (value for value in values.values() if isinstance(value, list)):
            for item in items:
                if isinstance(item, Row):
                    yield from self.inserting(item)

    def referring(self, column: Column, rows: list[Row], mutator: str = "insert") -> Operation:
        """Put rows into a column of its table's usual row, or "delete" them from it."""
        table, name = column
        return _mutating(usual_row(table), name, mutator, rows)

    def _links(self) -> Iterator[Operation]:
        """Join each of the first switches to the router, and one of them to the outside."""
        for number in range(1, _SWITCHES + 1):
            options = {"router-port": f"logical_router_port{number}"}
            values: Values = {"type": "router", "addresses": ["router"], "options": options}
            yield from self._link(number, _PORTS_OF_A_LINK + number, values)
        values = {"type": "localnet", "addresses": ["unknown"]}
        values["options"] = {"network_name": "outside"}
        yield from self._link(OUTSIDE, _PORTS_OF_A_LINK, values)

    def _link(self, switch: int, number: int, values: Values) -> Iterator[Operation]:
        port = Row("Logical_Switch_Port", number)
        yield _inserting(port, {"name": f"link{number}", **values})
        yield _mutating(Row("Logical_Switch", switch), "ports", "insert", [port])


def switch_port_of(pod: int) -> int:
    """Return a pod's port number, which is above those that OVS gives to OVN's own ports."""
    return 100 + pod


def plugging(pod: int) -> Step:
    """Give the chassis the interface of a pod."""
    number = switch_port_of(pod)
    settings = f"type=dummy ofport_request={number} external_ids:iface-id=pod{pod}"
    return bridges.interface(f"p{number}", settings, "br-int")


def unplugging(pod: int) -> Step:
    return vsctl(f"--if-exists del-port p{switch_port_of(pod)}")


def usual_row(table: str) -> Row:
    """Return the row of a table that is changed, and that refers to the rows of other tables."""
    return Row(table, OUTSIDE if table == "Logical_Router_Port" else 1)


def updating(row: Row, values: Values) -> Operation:
    written = {name: _in_json(value) for name, value in values.items()}
    return {**_on(row, "update"), "row": written}


def deleting(row: Row) -> Operation:
    return _on(row, "delete")


def _inserting(row: Row, values: Values) -> Operation:
    written = {name: _in_json(value) for name, value in values.items() if value}
    return {"op": "insert", "table": row.table, "uuid": _uuid_of(row), "row": written}


def _mutating(row: Row, column: str, mutator: str, items: list[Row]) -> Operation:
    return {**_on(row, "mutate"), "mutations": [[column, mutator, _in_json(items)]]}


def _on(row: Row, operation: str) -> Operation:
    return {"op": operation, "table": row.table, "where": [["_uuid", "==", _in_json(row)]]}


def _uuid_of(row: Row) -> str:
    if row.table == "NB_Global":
        return GLOBAL_ROW
    return str(uuid5(NAMESPACE_OID, f"{row.table} {row.number}"))


def _in_json(value: object) -> object:
    """Return a value in the notation of RFC 7047."""
    if isinstance(value, Row):
        return ["uuid", _uuid_of(value)]
    if isinstance(value, dict):
        return ["map", [list(pair) for pair in value.items()]]
    if isinstance(value, list):
        return ["set", list(map(_in_json, value))]
    return value
