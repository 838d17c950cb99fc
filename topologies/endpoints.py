"""Most fabrics have these two namespaces at their ends."""

from fabricbench.topology import Link, Namespace, Node, Port, Topology

LEFT = Port("left", address="10.77.0.1/24")
RIGHT = Port("right", address="10.77.0.2/24")


def between_namespaces(
    name: str, switches: list[Node], links: list[Link], offloads: bool, legend: str = ""
) -> Topology:
    """Return a topology whose traffic goes from LEFT to RIGHT, through no firewall."""
    return Topology(
        name=name if offloads else f"{name}-offloads-off",
        nodes=(Namespace(LEFT.node), Namespace(RIGHT.node), *switches),
        links=tuple(links),
        sender=LEFT.node,
        receiver=RIGHT.node,
        offloads=offloads,
        forbids_firewall=True,
        legend=legend,
    )
