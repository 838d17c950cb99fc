"""This topology stands for a path that is there already."""

from fabricbench.topology import ExistingEnd, ExistingPath, Port, Topology


def existing_path() -> Topology:
    """A ──whatever joins them── B"""
    return Topology(
        name="existing",
        nodes=(ExistingEnd("A"), ExistingEnd("B")),
        links=(ExistingPath(Port("A", "out"), Port("B", "in")),),
        sender="A",
        receiver="B",
        legend="A and B are the ends of --between. Nothing is built there, so each repeat has "
        "only new processes, connections and source ports, at another time.",
    )
