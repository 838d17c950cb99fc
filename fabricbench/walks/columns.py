"""The types of a schema's columns, which RFC 7047 lets a schema write in three ways."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_RANGE_IF_UNLIMITED = 1500

Column = tuple[str, str]
"""A table's name, and the name of one of its columns."""


@dataclass(frozen=True)
class ColumnType:
    key: Mapping[str, Any]
    """The type of the column's items, or of a map's keys, in its long form."""
    value: Mapping[str, Any] | None
    """The type of a map's values. Any other column has none."""
    is_optional: bool
    holds_many: bool
    is_status: bool
    """It cannot be changed, or what is written to it is not kept."""

    @classmethod
    def read(cls, definition: Mapping[str, Any]) -> "ColumnType":
        written = definition["type"]
        whole = written if isinstance(written, dict) else {"key": written}
        return cls(
            key=_in_long_form(whole["key"]),
            value=_in_long_form(whole["value"]) if "value" in whole else None,
            is_optional=whole.get("min") == 0,
            holds_many=whole.get("max", 1) != 1,
            is_status=definition.get("ephemeral", False) or not definition.get("mutable", True),
        )

    @property
    def refers_to(self) -> str:
        """The table to whose rows its items or values refer, if there is one."""
        return str((self.value or self.key).get("refTable", ""))

    @property
    def is_one_string(self) -> bool:
        return self.key == {"type": "string"} and not (self.is_optional or self.holds_many)

    @property
    def choices(self) -> list[object]:
        """A few values for a column that holds numbers, truth values or one of some words."""
        if self.value:
            return []
        if "enum" in self.key:
            words = self.key["enum"]
            return list(words[1]) if isinstance(words, list) else [words]
        if self.key["type"] == "boolean":
            return [True, False] if self.is_optional else [True]
        if self.key["type"] == "integer":
            least = self.key.get("minInteger", 0)
            most = self.key.get("maxInteger", least + _RANGE_IF_UNLIMITED)
            return [least, min(least + 7, most), most]
        return []

    @property
    def default(self) -> object:
        """The value that stands for "not set": an empty one, or else the first that is allowed."""
        if self.is_optional:
            return {} if self.value else []
        if self.key["type"] == "boolean":
            return False
        return self.choices[0] if self.choices else ""


def columns_of(schema: Mapping[str, Any]) -> dict[Column, ColumnType]:
    return {
        (table, column): ColumnType.read(definition)
        for table, content in schema["tables"].items()
        for column, definition in content["columns"].items()
    }


def _in_long_form(atom: str | Mapping[str, Any]) -> Mapping[str, Any]:
    return {"type": atom} if isinstance(atom, str) else atom
