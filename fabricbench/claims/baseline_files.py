"""Read the runs of --baseline, and refuse those that cannot be compared."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.host.qemu import kvm_available
from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.model.limits import Limits
from fabricbench.model.results import REFERENCE, SUBJECT, Results
from fabricbench.model.results_reader import load_results
from fabricbench.model.target import Target
from fabricbench.model.workloads import TrafficSource, Workload
from fabricbench.target.facts import facts_of


def is_folder_of_runs(path: Path) -> bool:
    return path.is_dir() and not (path / "results.json").exists()


def baselines_below(
    folder: Path,
    target: Target,
    workloads: Mapping[str, Workload],
    limits: Limits,
    traffic: TrafficSource | None,
    machine: str | None,
    accepted: Path | None,
) -> tuple[dict[str, Results], str]:
    """A folder of runs stands for those since its last step. The sentence says which."""
    # Only here, for the time that they take to import.
    from fabricbench.history.accepting import read_accepted
    from fabricbench.history.latest import since_the_last_step

    def refusal(results: Results) -> str:
        if REFERENCE in results.environment:
            return "was made under --against"
        if results.labels.get("machine") != machine:
            return "has another label `machine`"
        if _traffic(results) != (traffic or "generator"):
            return f"needs --traffic {_traffic(results)}"
        return _why_unfit(results, target, workloads)

    known = read_accepted(accepted) if accepted else []
    found, said = since_the_last_step(folder, limits, refusal, known)
    return {str(path): results for path, results in found.items()}, said


def load_baselines(
    paths: list[Path], target: Target, workloads: Mapping[str, Workload] = WORKLOADS
) -> dict[str, Results]:
    baselines: dict[str, Results] = {}
    for path in paths:
        results = load_results(path)
        if cause := _why_unfit(results, target, workloads):
            raise BadInput(f"{path} {cause}")
        baselines = with_baselines(baselines, {str(path): results})
    return baselines


def with_baselines(known: dict[str, Results], more: dict[str, Results]) -> dict[str, Results]:
    for (name, other), (path, results) in product(known.items(), more.items()):
        if other.measurements == results.measurements:
            raise BadInput(f"{path} is the same run as {name}, and would hide the drift")
    return known | more


def traffic_of(baselines: Mapping[str, Results], asked: TrafficSource | None) -> TrafficSource:
    """The two sources read the same fabric differently, so a baseline's is used again."""
    chosen = asked
    for path, results in baselines.items():
        if (chosen := chosen or _traffic(results)) != (theirs := _traffic(results)):
            raise BadInput(f"{path} is not comparable: its traffic is {theirs}, not {chosen}")
    return chosen or "generator"


def _traffic(results: Results) -> TrafficSource:
    return "generator" if results.environment[SUBJECT].get("traffic") == "generator" else "tools"


def _why_unfit(results: Results, target: Target, workloads: Mapping[str, Workload]) -> str:
    forms = {name: each.paired_forms[0] for name, each in workloads.items()}
    if results.rankings:
        return "is a ranking of several candidates, and no baseline"
    if not any(each.form == forms.get(each.metric, "quiet") for each in results.measurements):
        return "holds no measurement to compare with"
    if len(results.machines) > 1:
        return "is not comparable: it was spread over several machines"
    for key, ours in facts_of(target).items():
        theirs = results.environment[SUBJECT].get(key, "not stated")
        # The first release knew no more of an arm64 than that.
        if theirs != ours and not (theirs == "aarch64" and ours.startswith(theirs)):
            return f"is not comparable: its {key} is {theirs}, not {ours}"
    if target.existing and target.existing.addresses:  # without, each end has only one
        theirs = results.environment[SUBJECT].get("addresses", "not stated")
        if theirs not in map(" and ".join, target.existing.addresses):
            return f"is not comparable: it took another path, between {theirs}"
    if (vms := results.environment[SUBJECT].get("VMs")) and kvm_available() != ("KVM" in vms):
        return f"is not comparable: its VMs are {vms}, and these would not be"
    return ""
