"""Read the runs of --baseline, and refuse those that cannot be compared."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path

from fabricbench.environments import environment_of
from fabricbench.errors import BadInput
from fabricbench.host.qemu import kvm_available
from fabricbench.model.history import FolderBaseline
from fabricbench.model.limits import Limits
from fabricbench.model.results import REFERENCE, SUBJECT, Results
from fabricbench.model.results_reader import load_results
from fabricbench.model.target import Target
from fabricbench.model.workloads import TrafficSource, Workload
from fabricbench.registry.catalog import WORKLOADS


def is_folder_of_runs(path: Path) -> bool:
    return path.is_dir() and not (path / "results.json").exists()


def baselines_in_folder(
    folder: Path,
    target: Target,
    workloads: Mapping[str, Workload],
    limits: Limits,
    traffic: TrafficSource | None,
    machine: str | None,
    accepted: Path | None,
) -> tuple[dict[str, Results], FolderBaseline]:
    """Return the comparable runs of a folder since its last step, and a note on which those are.

    `machine` is this run's label of that name, and `accepted` the file of accepted falls.
    """
    # These are slow to import, and most runs do not need them.
    from fabricbench.history.accepting import read_accepted
    from fabricbench.history.latest import choose_baseline

    def refusal(results: Results) -> str:
        if REFERENCE in results.environment:
            return "was made under --against"
        if results.labels.get("machine") != machine:
            return "has another label `machine`"
        if _traffic(results) != (traffic or "generator"):
            return f"needs --traffic {_traffic(results)}"
        return _why_unfit(results, target, workloads)

    accepted_falls = read_accepted(accepted) if accepted else []
    runs, note = choose_baseline(folder, limits, refusal, accepted_falls)
    return {str(path): results for path, results in runs.items()}, note


def load_baselines(
    paths: list[Path], target: Target, workloads: Mapping[str, Workload] = WORKLOADS
) -> dict[str, Results]:
    """Read single runs by their paths, and refuse one that cannot be compared with this target."""
    baselines: dict[str, Results] = {}
    for path in paths:
        results = load_results(path)
        complaint = _why_unfit(results, target, workloads)
        if complaint:
            raise BadInput(f"{path} {complaint}")
        baselines = with_baselines(baselines, {str(path): results})
    return baselines


def with_baselines(known: dict[str, Results], more: dict[str, Results]) -> dict[str, Results]:
    """Join two sets of baselines, and refuse a run that is in both."""
    for (known_path, known_run), (path, run) in product(known.items(), more.items()):
        if known_run.measurements == run.measurements:
            raise BadInput(f"{path} is the same run as {known_path}, and would hide the drift")
    return known | more


def traffic_of(baselines: Mapping[str, Results], asked: TrafficSource | None) -> TrafficSource:
    """Return what is to send this run's traffic. It must be what sent the baselines'.

    The generator and the standard tools read the same fabric differently.
    """
    chosen = asked
    for path, results in baselines.items():
        stored = _traffic(results)
        chosen = chosen or stored
        if stored != chosen:
            raise BadInput(f"{path} is not comparable: its traffic is {stored}, not {chosen}")
    return chosen or "generator"


def _traffic(results: Results) -> TrafficSource:
    return "generator" if results.environment[SUBJECT].get("traffic") == "generator" else "tools"


def _why_unfit(results: Results, target: Target, workloads: Mapping[str, Workload]) -> str:
    """Return an error's words on why a run is no baseline for a target, or nothing if it is one."""
    if results.rankings:
        return "is a ranking of several candidates, and no baseline"
    compared_forms = {name: workload.paired_forms[0] for name, workload in workloads.items()}
    if all(
        measurement.form != compared_forms.get(measurement.metric, "quiet")
        for measurement in results.measurements
    ):
        return "holds no measurement to compare with"
    if len(results.machines) > 1:
        return "is not comparable: it was spread over several machines"

    stored_facts = results.environment[SUBJECT]
    environment = environment_of(target)
    for key, here in environment.facts().items():
        there = stored_facts.get(key, "not stated")
        # The first release knew no more of an arm64 than that.
        is_same_arm = there == "aarch64" and here.startswith(there)
        if there != here and not is_same_arm:
            return f"is not comparable: its {key} is {there}, not {here}"
    other_path = environment.other_path_in(stored_facts)
    if other_path is not None:
        return f"is not comparable: it took another path, between {other_path}"
    vms = stored_facts.get("VMs")
    if vms and kvm_available() != ("KVM" in vms):
        return f"is not comparable: its VMs are {vms}, and these would not be"
    return ""
