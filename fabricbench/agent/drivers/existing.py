"""The parts of an existing network, which no sandbox can build."""

from fabricbench.agent.driver import Driver
from fabricbench.errors import FabricError


class ExistingNetworkDriver(Driver):
    """Refuses a topology of existing ends in a run that was not given --between."""

    def create_nodes(self) -> None:
        raise FabricError("its ends exist already: name them with --between=A,B")
