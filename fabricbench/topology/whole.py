"""A whole topology: a graph that is checked when it is made, and known by its digest."""

import hashlib
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cached_property

from fabricbench.errors import BadDeclaration
from fabricbench.topology.checks import problems
from fabricbench.topology.graph import Graph


@dataclass(frozen=True, eq=False)
class Topology(Graph):
    """Nodes and links, and the two nodes between which traffic goes `forward`."""

    def __post_init__(self) -> None:
        problem = next(problems(self), None)
        if problem:
            raise BadDeclaration(f"topology {str(self.name)[:80]}: {problem[:4000]}")

    # By digest, since a topology is a key in every look-up and may have thousands of parts.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Topology) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(_essence(self)).encode()).hexdigest()[:12]


def _essence(value: object) -> object:
    """Fields at their defaults are left out, so that a new field keeps stored digests valid."""
    if isinstance(value, tuple):
        return [_essence(each) for each in value]
    if not is_dataclass(value):
        return value
    given = {
        each.name: _essence(own)
        for each in fields(value)
        if (own := getattr(value, each.name)) != each.default or each.default is MISSING
        if each.metadata.get("in_digest", True)
    }
    return type(value).__name__, given
