"""How long the connections last that the conntrack operations count."""

import re
from contextlib import closing

from fabricbench.agent.operations.frames import SERVER
from fabricbench.agent.workloads.operations.conntrack import ConntrackInsert
from fabricbench.api import Bench
from fabricbench.model.workloads import Load
from fabricbench.registry.bundled import bundled_registry
from fabricbench.sampling.run import Run
from topologies.loaded_switch import loaded_switch


class SpiedInsert(ConntrackInsert):
    def read(self):
        reading = super().read()
        listing = self.switch.appctl("dpctl/dump-conntrack", "-s")
        timeouts = re.findall(rf"dst={SERVER},.*timeout=(\d+)", listing)
        reading.counts["seconds_left"] = min(map(int, timeouts))
        return reading


def least_seconds_left(plan, logs):
    """Fill the table, and return the seconds after which its first connection would expire."""
    registry = bundled_registry()
    registry.add_operation("spied_insert", SpiedInsert)
    with closing(Run(plan, logs, registry=registry)) as run, closing(Bench(run, "spied")) as bench:
        bench.fabric(loaded_switch(500, 20, offloads=plan.target.datapath == "kernel"))
        (reading,) = bench.sample([Load("spied_insert", "operation")]).values()
    return reading.counts["seconds_left"]
