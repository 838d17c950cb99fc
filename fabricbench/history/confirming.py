"""Find what changed while a series shifted, and the command that would confirm it as the cause."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fabricbench.model.history import EnvironmentChange, Series, Shift, StoredRun
from fabricbench.model.run_description import FABRICBENCH_RUN, RunDescription
from fabricbench.model.workloads import metrics_of
from fabricbench.registry.catalog import WORKLOADS

# The command does without these options of the stored run, or sets them anew.
_DROPPED_OPTIONS = ("--against", "--baseline", "--label", "--soak", "--budget")
# The facts that --against can set, the likeliest cause first.
_COMPARABLE_FACTS = ("kernel", "ovs", "ovn", "vpp", "tune")
_BISECT_OPTIONS = {"kernel": "--kernels", "ovs": "--ovs-prefixes"}
_MOST_BASELINES = 5


def changes_during(shift: Shift) -> list[EnvironmentChange]:
    """Return the facts of the environment, and then the labels, that changed during a shift."""
    labels = [run.labels for run in _runs_of(shift)]
    changes = []
    for is_label, records in ((False, _environments_of(shift)), (True, labels)):
        for key, values in _changed_values(records).items():
            changes.append(EnvironmentChange(key, is_label, values[0], records[-1][key]))
    return changes


def confirming_command(shift: Shift, worst: Series) -> list[str]:
    """Return a command that measures the worst series on both sides of a shift.

    If a version or the tune script changed, it compares or bisects those. Otherwise it compares
    the machine as it is now with the runs before the shift.
    """
    selection = _selection_of(worst, shift.last)
    environment = shift.last.environments.get(worst.figure.machine.host, {})
    if "between" not in environment:  # an existing network has no version that we could set
        changed = _changed_values(_environments_of(shift))
        for key in _COMPARABLE_FACTS:
            if key in changed:
                return _comparison_of(key, changed[key], selection)
    runs = shift.series.runs
    earlier = runs[: runs.index(shift.before) + 1]
    baselines = tuple(str(run.path) for run in earlier[-_MOST_BASELINES:])
    return [*FABRICBENCH_RUN, *selection.with_options(baseline=baselines).words]


def _comparison_of(key: str, values: list[str], selection: RunDescription) -> list[str]:
    """Return the command that compares a fact's first and last value, or bisects all of them."""
    if key not in ("kernel", "tune"):
        # The runs record a version, and only the user knows where that one is installed.
        values = [f"PREFIX_OF_{version}" for version in values]
    if len(values) > 2 and key in _BISECT_OPTIONS:
        words = selection.without(f"--{key}").words
        return ["fabricbench", "bisect", *words, _BISECT_OPTIONS[key], *values]
    comparison = selection.with_options(**{key: values[-1]}, against=(f"{key}={values[0]}",))
    return [*FABRICBENCH_RUN, *comparison.words]


def _selection_of(series: Series, run: StoredRun) -> RunDescription:
    """Describe a run that measures just that series, with the options that the stored run had."""
    unused_options = run.unused_options.get(series.test, ())
    stored = RunDescription.from_command(run.rerun).without(*_DROPPED_OPTIONS, *unused_options)
    test_file = series.test.partition("::")[0]
    of_one_file = replace(stored, pytest_arguments=(test_file, *stored.pytest_arguments))
    return of_one_file.with_options(metrics=_workload_with(series.figure.traffic.metric))


def _workload_with(metric: str) -> str:
    """Return the name by which --metrics selects a metric."""
    for workload in WORKLOADS.values():
        if workload.can_be_chosen and metric in metrics_of([workload]):
            return workload.name
    return metric


def _runs_of(shift: Shift) -> list[StoredRun]:
    """Return the runs from the last at the old level to the first at the new one."""
    runs = shift.series.runs
    return runs[runs.index(shift.before) : runs.index(shift.last) + 1]


def _environments_of(shift: Shift) -> list[dict[str, str]]:
    host = shift.series.figure.machine.host
    return [run.environments[host] for run in _runs_of(shift)]


def _changed_values(records: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """Return the keys of the last record that had several values, each with those in order."""
    changed = {}
    for key in records[-1]:
        # A record may lack a key: a daemon's version is known only of runs that used it.
        values = list(dict.fromkeys(record[key] for record in records if key in record))
        if len(values) > 1:
            changed[key] = values
    return changed
