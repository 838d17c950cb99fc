"""Which loads a fabric carries at all. A change cannot harm the others."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from fabricbench.claims.bench import Bench
from fabricbench.errors import DeadTraffic
from fabricbench.model.workloads import Load, Workload
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.timings import PILOT_PATIENCES
from fabricbench.topology import Topology

_DENIED, _FEW_PORTS = "the rules deny it", "the rules permit too few ports"
CRASHES = "it crashes a daemon of the old side"
_PORTS_FOR_IDLE_FLOWS = 5  # each holds one, while other flows run


def never_carried(bench: Bench, loads: Sequence[Load], sides: Sequence[Side]) -> dict[Load, str]:
    """The optional loads that start on none of several builds of `sides`, with their symptoms.

    The pilot judges nothing. Any load that it has seen start must then work on every build.
    """
    denied = {k: why for k in loads if (why := denial(sides[0].topology, k, bench.workload(k)))}
    loads = [each for each in loads if each not in denied]
    started = (k for k in loads if bench.workload(k).traffic or k.form == "operation")
    missing = dict.fromkeys(filter(bench.is_optional, started), "")
    trials = [list(missing)]

    def trial_of(load: Load) -> str:
        """A flood can take its fabric along, as a GSO batch does VPP's host interface."""
        workload = bench.workload(load)
        return "" if workload.is_gross and workload.traffic else workload.name

    crashing: dict[Load, str] = {}
    is_reference = [side.connection for side in sides] == [bench.run.reference]
    for patience in PILOT_PATIENCES:
        while trials:
            if not (trial := trials.pop()):
                continue
            found = bench.sampler.sample(
                bench.protocol(trial, sides).as_pilot(patience, is_reference)
            )
            missing |= {load: symptom for (_, load), symptom in found.deaths.items()}
            crashing |= dict.fromkeys(found.crashes.values(), CRASHES)
            known = {load for _, load in found.readings} | crashing.keys()
            missing = {load: missing[load] for load in missing if load not in known}
            if found.crashes:  # the others have not had their turn
                trials.append([load for load in trial if load in missing])
        trials = [list(own) for _, own in groupby(sorted(missing, key=trial_of), trial_of)]
    return denied | crashing | missing


def denial(topology: Topology, load: Load, workload: Workload) -> str:
    """Why it is not sent, if the topology says what its rules permit."""
    permit, traffic = topology.permit(load.direction), workload.traffic
    if not (topology.permits and (traffic or workload.manner == "in_turns")):
        return ""
    if not permit or (traffic and traffic.is_udp and not permit.has_udp):
        return _DENIED
    if load.ip == 6 and not permit.has_ipv6:
        return _DENIED
    needs_more = workload.manner == "idle" or (traffic and traffic.beside_bulk)
    return _FEW_PORTS if needs_more and len(permit.ports) < _PORTS_FOR_IDLE_FLOWS else ""


def require_traffic(bench: Bench, carried: Sequence[Load], uncarried: Mapping[Load, str]) -> None:
    """With all of its traffic dead, a fabric would still idle well."""
    workloads = map(bench.workload, carried)
    has_traffic = any(each.traffic or each.manner != "at_once" for each in workloads)
    if not carried or (uncarried and not has_traffic):
        raise DeadTraffic(next(iter(uncarried.values()), "no workload suits these options"))
