"""The bundled operations, each with one turn in which it does nothing."""

from contextlib import closing

from fabricbench.api import OPERATIONS, Bench
from fabricbench.model.workloads import Load
from fabricbench.registry.bundled import bundled_registry
from fabricbench.sampling.run import Run
from topologies.loaded_switch import loaded_switch
from topologies.ovn_network import ovn

AREAS = [area for area in OPERATIONS if area != "kernel"]
"""The kernel's tables have other figures, and tests of their own."""


def idle_in_the_last_turn(operation):
    """Return the operation without its last turn's work, for which earlier turns must not pass."""

    class Idle(operation):
        def run(self, turn):
            if turn < self.turns - 1:
                super().run(turn)

    return Idle


def unnoticed(plan, logs, area, names):
    """Run these operations with an idle turn. Return the outcomes of those that missed it."""
    registry = bundled_registry()
    for name in names:
        registry.add_operation(f"idle_{name}", idle_in_the_last_turn(OPERATIONS[area][name]))
    offloads = plan.target.datapath == "kernel"
    if area == "ovn":
        topology = ovn("two_chassis", 0, offloads)
    else:
        topology = loaded_switch(500, 20, offloads)

    with closing(Run(plan, logs, registry=registry)) as run, closing(Bench(run, "idle")) as bench:
        bench.fabric(topology)
        loads = [Load(f"idle_{name}", "operation") for name in names]
        taken = bench.sampler.sample(bench.protocol(loads))
    symptoms = {load.workload: symptom for (_, load), symptom in taken.deaths.items()}
    outcomes = {name: symptoms.get(f"idle_{name}", "it passed") for name in names}
    return {name: outcome for name, outcome in outcomes.items() if "was not done" not in outcome}
