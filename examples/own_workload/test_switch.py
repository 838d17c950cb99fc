import pytest

from fabricbench.api import is_no_slower
from fabricbench.topology import Namespace, OvsBridge, Port, Topology, Veth

LINKS = (
    Veth(Port("client", address="10.0.0.2/24"), Port("switch", "to-client")),
    Veth(Port("server", address="10.0.0.1/24"), Port("switch", "to-server")),
)
NODES = (Namespace("client"), Namespace("server"), OvsBridge("switch"))
SWITCH = Topology("switch", NODES, LINKS, sender="client", receiver="server")


@pytest.mark.change
@pytest.mark.metrics("lookups", "add_addresses")
def test_the_switch_is_no_slower(bench):
    assert is_no_slower(bench.fabric(SWITCH))
