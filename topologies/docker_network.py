"""Two containers and their host are joined by each of Docker's networks, and by OVS."""

from fabricbench.topology import (
    HOST,
    Container,
    DockerBridge,
    DockerLink,
    Link,
    Node,
    OvsBridge,
    Port,
    Topology,
    TrafficPath,
    Veth,
)

_CONTAINERS = ("c1", "c2")
PATHS = (
    TrafficPath("host_to_container", HOST, "c1"),
    TrafficPath("container_to_host", "c1", HOST),
    TrafficPath("container_to_container", "c1", "c2"),
)
# Each stream needs a published port. Beyond those, latency keeps one open and nuttcp takes two.
_SPARE_PORTS = 2
_NETWORKS_LEGEND = (
    "In docker-host the containers share the host's namespace; docker-bridge is Docker's default "
    "network; in docker-ovs a veth pair joins each container to an OVS bridge."
)
_PUBLISHED_LEGEND = (
    "docker-published-nat and -proxy reach a published port, through iptables or docker-proxy."
)


def host() -> Topology:
    """Both containers share the host's namespace."""
    return _network("host", [Container(name, shares_host=True) for name in _CONTAINERS], [])


def bridge() -> Topology:
    """c1 ──veth── docker0 ──veth── c2"""
    nodes = [*map(Container, _CONTAINERS), DockerBridge()]
    return _network("bridge", nodes, [_to_docker_bridge(name) for name in _CONTAINERS])


def ovs() -> Topology:
    """c1 ──veth── OVS bridge ──veth── c2, with no Docker network"""
    links: list[Link] = [
        Veth(Port(name, address=f"10.77.0.{number}/24"), Port("br1", f"to-{name}"))
        for number, name in enumerate(_CONTAINERS, start=2)
    ]
    return _network("ovs", [*map(Container, _CONTAINERS), OvsBridge("br1", "10.77.0.1/24")], links)


def published(through: str, streams: int = 1) -> Topology:
    """The host connects to a published port of its own.

    Docker's NAT rules leave out loopback, so a connection there is taken by its userland proxy.
    """
    docker0 = DockerBridge()
    dialled = {"nat": str(docker0.address).partition("/")[0], "proxy": "127.0.0.1"}[through]
    return Topology(
        name=f"docker-published-{through}",
        nodes=(Container("c1", published_ports=streams + _SPARE_PORTS), docker0),
        links=(_to_docker_bridge("c1"),),
        sender=HOST,
        receiver="c1",
        paths=(TrafficPath(PATHS[0].name, HOST, "c1", dialled),),
        legend=_PUBLISHED_LEGEND,
    )


def _to_docker_bridge(container: str) -> Link:
    return DockerLink(Port(container), Port(DockerBridge.name, f"to-{container}"))


def _network(name: str, nodes: list[Node], links: list[Link]) -> Topology:
    return Topology(
        f"docker-{name}",
        tuple(nodes),
        tuple(links),
        HOST,
        "c1",
        paths=PATHS,
        legend=_NETWORKS_LEGEND,
    )


NETWORKS = {network.__name__: network for network in (host, bridge, ovs)}
WAYS_TO_PUBLISH = ("nat", "proxy")
