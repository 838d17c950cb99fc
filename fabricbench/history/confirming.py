"""What changed at a finding, and the command that would show whether that is its cause."""

import shlex

from fabricbench.model.arguments import arguments_of, without
from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.model.history import Shift, StoredRun
from fabricbench.model.workloads import metrics_of

_REPLACED = ("--against", "--baseline", "--label", "--metrics", "--soak", "--budget")
_MOST_BASELINES = 5


def advise(lead: Shift, worst: Shift) -> tuple[list[str], str]:
    """`lead` says when, and `worst` where."""
    runs, host = lead.series.runs, lead.series.figure.host
    span = runs[runs.index(lead.before) : runs.index(lead.last) + 1]
    facts = [
        each.environments[host] | {f"label {k}": v for k, v in each.labels.items()} for each in span
    ]
    # A daemon's version is known only of runs that used it.
    values = {key: list(dict.fromkeys(k[key] for k in facts if key in k)) for key in facts[-1]}
    values = {key: each for key, each in values.items() if len(each) > 1}
    changed = [f"{key}: {each[0]}, then {facts[-1][key]}" for key, each in values.items()]
    earlier = runs[: runs.index(lead.before) + 1][-_MOST_BASELINES:]
    return changed, shlex.join(_command(values, worst, lead.last, earlier))


def _command(
    values: dict[str, list[str]], worst: Shift, run: StoredRun, earlier: list[StoredRun]
) -> list[str]:
    figure = worst.series.figure
    named = (
        k.name for k in WORKLOADS.values() if figure.metric in metrics_of([k]) and k.can_be_chosen
    )
    selection = [worst.series.test.partition("::")[0], f"--metrics={next(named, figure.metric)}"]
    unused = run.unused_options.get(worst.series.test, ())
    selection += without([*_REPLACED, *unused], arguments_of(run.rerun))
    is_built = "between" not in run.environments.get(figure.host, {})
    for key in ("kernel", "ovs", "ovn", "vpp", "tune") if is_built else ():
        if key in values:
            versions = [k if key in ("kernel", "tune") else f"PREFIX_OF_{k}" for k in values[key]]
            rest = without([f"--{key}"], selection)
            if len(versions) > 2 and key in ("kernel", "ovs"):
                flag = "--kernels" if key == "kernel" else "--ovs-prefixes"
                return ["fabricbench", "bisect", *rest, flag, *versions]
            sides = [f"--{key}={versions[-1]}", f"--against={key}={versions[0]}"]
            return ["fabricbench", "run", *rest, *sides]
    return ["fabricbench", "run", *selection, *(f"--baseline={each.path}" for each in earlier)]
