"""A schema with a column for each type that RFC 7047 has, and values for those columns."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from fabricbench.model.scripts import Command

NAME = "Walk"
FILE = "walk.ovsschema"
_UNLIMITED = {"min": 0, "max": "unlimited"}

Atom = Literal["integer", "real", "boolean", "string", "uuid"]
Shape = Literal["one", "optional", "set", "map"]


@dataclass(frozen=True)
class Column:
    atom: Atom
    shape: Shape

    @property
    def name(self) -> str:
        return f"{self.shape}_{self.atom}"

    @property
    def type(self) -> object:
        by_shape: dict[Shape, dict[str, object]] = {
            "one": {},
            "optional": {"min": 0},
            "set": dict(_UNLIMITED),
            "map": {"value": self.atom, **_UNLIMITED},
        }
        return {"key": self.atom, **by_shape[self.shape]}

    def item(self, number: int) -> object:
        """Return one of the values that an item of this column can have."""
        by_atom: dict[Atom, object] = {
            "integer": number,
            "real": number + 0.5,
            "boolean": number % 2 == 1,
            "string": f"é\n{number}",
            "uuid": ["uuid", f"00000000-0000-0000-0000-{number:012}"],
        }
        return by_atom[self.atom]

    def value(self, number: int) -> object:
        """Return a value for the whole column. That of a set or a map has two items."""
        items = [self.item(number), self.item(number + 1)]
        if self.shape == "map":
            return ["map", [[item, item] for item in items]]
        return ["set", items] if self.shape == "set" else items[0]


_ATOMS: tuple[Atom, ...] = ("integer", "real", "boolean", "string", "uuid")
_SHAPES: tuple[Shape, ...] = ("one", "optional", "set", "map")
COLUMNS = tuple(Column(atom, shape) for atom in _ATOMS for shape in _SHAPES)


def _references(strength: str) -> dict[str, object]:
    """Return a set of references of that strength, and a map with them as values."""
    reference = {"type": "uuid", "refTable": "Child", "refType": strength}
    return {
        f"{strength}_set": {"type": {"key": reference, **_UNLIMITED}},
        f"{strength}_map": {"type": {"key": "integer", "value": reference, **_UNLIMITED}},
    }


def writing(version: int = 1, file: str = FILE) -> Command:
    return Command(("echo", json.dumps(of(version), separators=(",", ":"))), output_file=file)


def of(version: int) -> object:
    """Return the schema. Each further version has another column."""
    limited = {"type": "integer", "minInteger": 0, "maxInteger": 9}
    columns: dict[str, Any] = {
        "name": {"type": "string"},
        "limited": {"type": {"key": limited}, "ephemeral": True},
        f"of_version_{version}": {"type": "string"},
        **{column.name: {"type": column.type} for column in COLUMNS},
        **_references("strong"),
        **_references("weak"),
    }
    tables = {
        "Parent": {"isRoot": True, "columns": columns, "indexes": [["name"]]},
        "Child": {"columns": {"name": {"type": "string"}}},
    }
    return {"name": NAME, "version": f"{version}.0.0", "tables": tables}
