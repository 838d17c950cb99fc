"""What the OVN of one side says that it can do."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from fabricbench.errors import FabricError
from fabricbench.model.scripts import Script, Transcript
from fabricbench.walks.columns import Column, ColumnType, columns_of
from fabricbench.walks.declared import answers_in, commands_in, in_both
from fabricbench.walks.ovn.deployment import EMPTY_OVN, SYNC
from fabricbench.walks.ovn.recomputes import lesser_nodes_in, recomputes
from fabricbench.walks.steps import appctl, tool

_FIRST_RECOMPUTES = recomputes("its start")


@dataclass(frozen=True)
class OvnDeclared:
    QUESTIONS: ClassVar = Script(
        "what OVN declares",
        (*EMPTY_OVN, SYNC),
        (
            tool("ovsdb-client get-schema unix:nb.sock"),
            tool("ovsdb-client get-schema unix:sb.sock"),
            appctl("-t ovn-northd list-commands"),
            appctl("-t ovn-controller list-commands"),
            *_FIRST_RECOMPUTES,
        ),
    )

    columns: Mapping[Column, ColumnType]
    """The type of each column of the northbound database."""
    southbound_tables: frozenset[str]
    northd_commands: Mapping[str, str]
    controller_commands: Mapping[str, str]
    lesser_nodes: frozenset[str]
    """The nodes of both daemons' engines, except those that make the flows."""

    @classmethod
    def read(cls, transcript: Transcript) -> "OvnDeclared":
        """Read the answers to `QUESTIONS`."""
        northbound, southbound, northd, controller, *statistics = answers_in(transcript)
        # Each daemon starts with a recompute. If we could not see that, we would see none.
        for question, answer in zip(_FIRST_RECOMPUTES, statistics, strict=True):
            if not (question.gauge and question.gauge.read(answer)):
                raise FabricError(f"no recompute is known in `{' '.join(question.argv)}`")
        return cls(
            columns_of(json.loads(northbound)),
            frozenset(json.loads(southbound)["tables"]),
            commands_in(northd),
            commands_in(controller),
            lesser_nodes_in("".join(statistics)),
        )

    def shared_with(self, other: "OvnDeclared") -> "OvnDeclared":
        """Return what both sides declare. Where they word it differently, `other` decides."""
        return OvnDeclared(
            in_both(self.columns, other.columns),
            self.southbound_tables & other.southbound_tables,
            in_both(self.northd_commands, other.northd_commands),
            in_both(self.controller_commands, other.controller_commands),
            self.lesser_nodes & other.lesser_nodes,
        )

    def without(self, table: str) -> "OvnDeclared":
        """Leave out a northbound table, and the columns that refer to it."""
        columns = self.columns.items()
        kept = {name: each for name, each in columns if table not in (name[0], each.refers_to)}
        return replace(self, columns=kept)

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(table for table, _ in self.columns))

    def columns_of(self, table: str) -> dict[str, ColumnType]:
        return {name: each for (own, name), each in self.columns.items() if own == table}

    def referring_to(self, table: str) -> Iterator[Column]:
        """Yield the columns that can refer to a row of that table."""
        return (column for column, each in self.columns.items() if each.refers_to == table)
