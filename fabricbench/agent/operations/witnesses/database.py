"""Read rows from an OVSDB server, on a connection that has changed nothing."""

from pathlib import Path
from typing import Any

from fabricbench.agent.drivers.ovs_client import call_daemon
from fabricbench.agent.process import Process
from fabricbench.errors import FabricError


class DatabaseWitness:
    """A reader of one database, which makes a new connection for each query."""

    def __init__(self, path: Path, database: str, timeout: float, daemon: Process) -> None:
        """A query stops waiting for its answer if `daemon` dies."""
        self._path = path
        self._database = database
        self._timeout = timeout
        self._daemon = daemon

    def column(self, table: str, column: str, **equal: str) -> list[Any]:
        """Return that column of each row whose other columns are `equal` to those values."""
        where = [[name, "==", value] for name, value in equal.items()]
        # Without the UUID, rows with the same value would be listed as one.
        select = {"op": "select", "table": table, "where": where, "columns": ["_uuid", column]}
        call = ["transact", self._database, select]
        (answer,) = call_daemon(self._path, call, self._timeout, self._daemon)
        if "rows" not in answer:
            raise FabricError(f"{self._database} refused a query of {table}: {answer}")
        return [row[column] for row in answer["rows"]]

    def members(self, table: str, column: str, **equal: str) -> list[Any]:
        """Return what such rows hold in a column that is a set, or the pairs of a map."""
        members: list[Any] = []
        for value in self.column(table, column, **equal):
            # RFC 7047 lets a set of one be written as its only member.
            is_collection = isinstance(value, list) and value[0] in ("set", "map")
            members += value[1] if is_collection else [value]
        return members
