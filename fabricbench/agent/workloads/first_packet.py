"""The wait for a first reply, on a path that has forgotten all that it had learned."""

from dataclasses import replace

from fabricbench.agent.probes.base import Turn
from fabricbench.agent.probes.generated import CountedFlow
from fabricbench.model.declaring import application_workload, wait
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Traffic


class FirstPacket(CountedFlow):
    """Before each turn, the path forgets its neighbours, its MACs and its cached flows."""

    def run(self, turn: Turn) -> None:
        self.route.make_cold()
        super().run(turn)


_FIRST_PACKET = application_workload(
    # One hiccup of the machine sets this wait, whereas a lost request costs a second.
    (wait("first_packet", "the wait for a first reply on a cold path", tolerance=0.5, base=2),),
    Traffic("connections", ("wait",), (("exchange", 1),), per_turn=1),
    FirstPacket,
    order=380,
    manner="at_once",
    repeats_on_ipv6=True,
)

WORKLOADS = [replace(_FIRST_PACKET, needs_cold_path=True).feeling(Topic.EXPIRY)]
