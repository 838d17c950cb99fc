"""A topology is a graph that is checked when it is made, and is known by its digest."""

import hashlib
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from functools import cached_property

from fabricbench.errors import BadDeclaration
from fabricbench.topology.checks import problems
from fabricbench.topology.graph import Graph


@dataclass(frozen=True, eq=False, repr=False)
class Topology(Graph):
    """A topology has nodes and links. Traffic goes `forward` from its sender to its receiver."""

    def __post_init__(self) -> None:
        problem = next(problems(self), None)
        if problem:
            raise BadDeclaration(f"topology {str(self.name)[:80]}: {problem[:4000]}")

    # Digests are compared, since a topology is a key in every look-up and may have many parts.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Topology) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        """Leave out the parts. After Ctrl-C, pytest would take minutes to print all their rules."""
        return f"Topology({self.name!r}, digest={self.digest!r})"

    def with_all_paths(self) -> "Topology":
        """Return the topology with all that its `reachability` adds."""
        added = self.reachability
        assert added
        return replace(
            self,
            nodes=(*self.nodes, *added.nodes),
            links=(*self.links, *added.links),
            routes=(*self.routes, *added.routes),
            commands=(*self.commands, *added.commands),
            paths=(*self.paths, *added.paths),
        )

    @cached_property
    def digest(self) -> str:
        """Return the hash by which stored results and baselines find this fabric."""
        return hashlib.sha256(repr(_digested(self)).encode()).hexdigest()[:12]


def _digested(value: object) -> object:
    """Return a value as plain lists and dicts, whose text is hashed."""
    if isinstance(value, tuple):
        return [_digested(item) for item in value]
    if not is_dataclass(value):
        return value
    stated = {}
    for field in fields(value):
        content = getattr(value, field.name)
        # Fields at their defaults are left out, so that a new field keeps stored digests valid.
        is_default = field.default is not MISSING and content == field.default
        if not is_default and field.metadata.get("in_digest", True):
            stated[field.name] = _digested(content)
    return type(value).__name__, stated
