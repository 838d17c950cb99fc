"""The parts of an existing network, which no sandbox can build."""

from fabricbench.agent.driver import Driver
from fabricbench.errors import FabricError


class ExistingNetworkDriver(Driver):
    def create_nodes(self) -> None:
        raise FabricError("its ends exist already: name them with --between=A,B")
