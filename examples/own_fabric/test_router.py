from fabricbench.api import throughput
from fabricbench.topology import IpRoute, Namespace, Port, Topology, Veth

A, B = Port("a", address="10.0.1.2/24"), Port("b", address="10.0.2.2/24")
TO_A, TO_B = Port("router", "to-a", "10.0.1.1/24"), Port("router", "to-b", "10.0.2.1/24")
ENDS = (Namespace("a"), Namespace("b"))
ROUTER = Namespace("router", forwards=True)
BY_ROUTER = (IpRoute("a", "10.0.2.0/24", "10.0.1.1"), IpRoute("b", "10.0.1.0/24", "10.0.2.1"))
ON_LINK = (IpRoute("a", "10.0.2.0/24"), IpRoute("b", "10.0.1.0/24"))

DIRECT = Topology("direct", ENDS, (Veth(A, B),), sender="a", receiver="b", routes=ON_LINK)
LINKS = (Veth(A, TO_A), Veth(B, TO_B))
ROUTED = Topology("routed", (*ENDS, ROUTER), LINKS, sender="a", receiver="b", routes=BY_ROUTER)


def test_a_router_keeps_a_third_of_the_rate(bench):
    routed, direct = bench.fabric(ROUTED), bench.fabric(DIRECT)
    assert throughput(routed) / throughput(direct) >= 0.33
