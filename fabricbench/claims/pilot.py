"""The preflight finds the loads that a fabric does not carry at all. No change can harm those."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from fabricbench.claims.bench import Bench
from fabricbench.errors import DeadTraffic
from fabricbench.model.omissions import Reason
from fabricbench.model.workloads import Load, Workload
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.timings import PILOT_PATIENCES
from fabricbench.topology import Topology

_PORTS_FOR_IDLE_FLOWS = 5  # each holds one, while other flows run


class Uncarried(NamedTuple):
    """Why a fabric does not carry a load."""

    reason: Reason
    symptom: str = ""
    """The message of the error that showed it, if the load was sent and did not arrive."""

    def as_error(self, load: Load) -> DeadTraffic:
        """Return the failure of a test that cannot do without the load."""
        if self.reason == "crashes_old":
            return DeadTraffic(f"{load.workload} crashes a daemon of the old side")
        if self.reason in ("denied_by_rules", "too_few_ports"):
            return DeadTraffic(f"the rules do not permit {load.workload}")
        return DeadTraffic(self.symptom)


def never_carried(
    bench: Bench, loads: Sequence[Load], sides: Sequence[Side]
) -> dict[Load, Uncarried]:
    """Return the optional loads that start on none of several builds of `sides`, and why not.

    The preflight judges nothing. Any load that it has seen start must then work on every build.
    """
    denied = {
        k: Uncarried(why) for k in loads if (why := denial(sides[0].topology, k, bench.workload(k)))
    }
    loads = [each for each in loads if each not in denied]
    started = (k for k in loads if bench.workload(k).traffic or k.form == "operation")
    missing = dict.fromkeys(filter(bench.is_optional, started), "")
    trials = [list(missing)]

    def trial_of(load: Load) -> str:
        """A flood can take its fabric along, as a GSO batch does VPP's host interface."""
        workload = bench.workload(load)
        return "" if workload.is_gross and workload.traffic else workload.name

    crashing: dict[Load, Uncarried] = {}
    is_reference = [side.connection for side in sides] == [bench.run.reference]
    for patience in PILOT_PATIENCES:
        while trials:
            if not (trial := trials.pop()):
                continue
            found = bench.sampler.sample(
                bench.protocol(trial, sides).as_pilot(patience, is_reference)
            )
            missing |= {load: symptom for (_, load), symptom in found.deaths.items()}
            crashing |= dict.fromkeys(found.crashes.values(), Uncarried("crashes_old"))
            known = {load for _, load in found.readings} | crashing.keys()
            missing = {load: missing[load] for load in missing if load not in known}
            if found.crashes:  # the others have not had their turn
                trials.append([load for load in trial if load in missing])
        trials = [list(own) for _, own in groupby(sorted(missing, key=trial_of), trial_of)]
    dead = {load: Uncarried("not_carried_by_old", symptom) for load, symptom in missing.items()}
    return denied | crashing | dead


def denial(topology: Topology, load: Load, workload: Workload) -> Reason | None:
    """Return why a load is not sent, if the topology says what its rules permit."""
    permit, traffic = topology.permit(load.direction), workload.traffic
    if not (topology.permits and (traffic or workload.manner == "in_turns")):
        return None
    if not permit or (traffic and traffic.is_udp and not permit.has_udp):
        return "denied_by_rules"
    if load.ip == 6 and not permit.has_ipv6:
        return "denied_by_rules"
    needs_more = workload.manner == "idle" or (traffic and traffic.beside_bulk)
    return "too_few_ports" if needs_more and len(permit.ports) < _PORTS_FOR_IDLE_FLOWS else None


def require_traffic(
    bench: Bench, carried: Sequence[Load], uncarried: Mapping[Load, Uncarried]
) -> None:
    """Fail a fabric that carries no traffic, since it would still pass the checks of idling."""
    workloads = map(bench.workload, carried)
    has_traffic = any(workload.traffic or workload.manner != "at_once" for workload in workloads)
    if not carried or (uncarried and not has_traffic):
        raise no_traffic(uncarried)


def no_traffic(uncarried: Mapping[Load, Uncarried]) -> DeadTraffic:
    """Return the failure of a test that has nothing to measure, with the first load's symptom."""
    if not uncarried:
        return DeadTraffic("no workload suits these options")
    load = next(iter(uncarried))
    return uncarried[load].as_error(load)
