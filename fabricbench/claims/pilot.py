"""Which loads a fabric carries at all. A change cannot harm the others."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from fabricbench.claims.bench import Bench
from fabricbench.errors import DeadTraffic
from fabricbench.model.workloads import Load
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.timings import PILOT_PATIENCES


def never_carried(bench: Bench, loads: Sequence[Load], sides: Sequence[Side]) -> dict[Load, str]:
    """The optional loads that start on none of several builds of `sides`, with their symptoms.

    The pilot judges nothing. Any load that it has seen start must then work on every build.
    """
    started = (k for k in loads if bench.workload(k).traffic or k.form == "operation")
    missing = dict.fromkeys(filter(bench.is_optional, started), "")
    trials = [list(missing)]

    def trial_of(load: Load) -> str:
        """A flood can take its fabric along, as a GSO batch does VPP's host interface."""
        workload = bench.workload(load)
        return "" if workload.is_gross and workload.traffic else workload.name

    for patience in PILOT_PATIENCES:
        for trial in filter(None, trials):
            protocol = bench.protocol(trial, sides).as_pilot(patience)
            found = bench.sampler.sample(protocol)
            missing |= {load: symptom for (_, load), symptom in found.deaths.items()}
            alive = {load for _, load in found.readings}
            missing = {load: missing[load] for load in missing if load not in alive}
        trials = [list(own) for _, own in groupby(sorted(missing, key=trial_of), trial_of)]
    return missing


def require_traffic(bench: Bench, carried: Sequence[Load], uncarried: Mapping[Load, str]) -> None:
    """With all of its traffic dead, a fabric would still idle well."""
    workloads = map(bench.workload, carried)
    has_traffic = any(each.traffic or each.manner != "at_once" for each in workloads)
    if not carried or (uncarried and not has_traffic):
        raise DeadTraffic(next(iter(uncarried.values()), "no workload suits these options"))
