"""The preflight finds the loads that a fabric does not carry at all. No change can harm those."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from fabricbench.claims.bench import Bench
from fabricbench.errors import DeadTraffic
from fabricbench.model.omissions import Reason
from fabricbench.model.uncarried import Uncarried
from fabricbench.model.workloads import Load, Workload
from fabricbench.sampling.protocol import Side
from fabricbench.topology import Topology

# Each try waits for this share of the target's timeout. The last one outwaits a lost packet.
_PATIENCE_OF_EACH_TRY = 0.02, 0.03, 0.12
_PORTS_FOR_IDLE_FLOWS = 5  # each holds one, while other flows run


def never_carried(
    bench: Bench, loads: Sequence[Load], sides: Sequence[Side]
) -> dict[Load, Uncarried]:
    """Return the optional loads that start on none of several builds of `sides`, and why not.

    The preflight judges nothing. Any load that it has seen start must then work on every build.
    """
    uncarried = {}
    optional = []
    for load in loads:
        workload = bench.workload(load)
        target = bench.plan.target
        if workload.traffic and workload.traffic.is_udp and target.ports and not target.udp_ports:
            uncarried[load] = Uncarried("not_in_dport")
        elif reason := denial(sides[0].topology, load, workload):
            uncarried[load] = Uncarried(reason)
        elif bench.is_optional(load) and (workload.traffic or load.form == "operation"):
            optional.append(load)

    trials = [optional] if optional else []
    for patience in _PATIENCE_OF_EACH_TRY:
        for trial in trials:
            for load, why in _try_to_start(bench, trial, sides, patience).items():
                if why:
                    uncarried[load] = why
                else:
                    uncarried.pop(load, None)
        silent = [load for load in optional if _may_need_patience(load, uncarried.get(load))]
        trials = _separate_trials(bench, silent)
    return uncarried


def _try_to_start(
    bench: Bench, loads: Sequence[Load], sides: Sequence[Side], patience: float
) -> dict[Load, Uncarried | None]:
    """Start each load on new builds. Return None for it if any side carries it, or else why not."""
    is_old_side = [side.connection for side in sides] == [bench.run.old]
    outcomes: dict[Load, Uncarried | None] = {}
    while loads:
        protocol = bench.protocol(loads, sides).as_preflight(patience, outlives_crashes=is_old_side)
        tried = bench.sampler.sample(protocol)
        for (_, load), symptom in tried.deaths.items():
            outcomes[load] = Uncarried("not_carried_by_old", symptom)
        outcomes |= dict.fromkeys(tried.crashes.values(), Uncarried("crashes_old"))
        outcomes |= dict.fromkeys(load for _, load in tried.readings)
        if not tried.crashes:
            break
        loads = [load for load in loads if load not in outcomes]  # these have not had their turn
    return outcomes


def _may_need_patience(load: Load, why: Uncarried | None) -> bool:
    """Tell whether a load was silent. An operation that refuses to start would refuse again."""
    return why is not None and why.reason == "not_carried_by_old" and load.form != "operation"


def _separate_trials(bench: Bench, loads: Sequence[Load]) -> list[list[Load]]:
    """Give each flood builds of its own, since one can wreck a fabric, as a GSO batch does VPP."""
    trials = defaultdict(list)
    for load in loads:
        workload = bench.workload(load)
        trials["gentle" if workload.is_gross else workload.name].append(load)
    return list(trials.values())


def denial(topology: Topology, load: Load, workload: Workload) -> Reason | None:
    """Return why a load is not sent, if the topology says what its rules permit."""
    traffic = workload.traffic
    sends_packets = traffic or workload.manner == "in_turns"
    if not (topology.permits and sends_packets):
        return None
    permit = topology.permit(load.direction)
    if not permit or (traffic and traffic.is_udp and not permit.has_udp):
        return "denied_by_rules"
    if traffic and permit.has_only_those and not traffic.is_plain:
        return "denied_by_rules"
    if load.ip == 6 and not permit.has_ipv6:
        return "denied_by_rules"
    holds_a_port = workload.manner == "idle" or (traffic and traffic.beside_bulk)
    ports = permit.ports_for("udp" if traffic and traffic.is_udp else "tcp")
    if holds_a_port and min(len(ports), len(permit.ports)) < _PORTS_FOR_IDLE_FLOWS:
        return "too_few_ports"
    return None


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
