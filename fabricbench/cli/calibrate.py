"""Write a limits file from this machine's own healthy runs."""

import json
import re
import time
from collections import defaultdict
from pathlib import Path

from fabricbench.cli.arguments import RunParser
from fabricbench.cli.child_run import run_in_child
from fabricbench.errors import BadInput, FabricError
from fabricbench.formatting import number
from fabricbench.host.ownership import write_atomically
from fabricbench.host.temporary import temporary_folder
from fabricbench.model.exit_status import exit_status
from fabricbench.model.results import SUBJECT, Check, Results
from fabricbench.model.run_description import RunDescription
from fabricbench.plugin.option_values import read_count, read_new_file

# A limit lies this far below the worst healthy figure, so that a healthy run clears it at its
# first looks. Rates at full speed vary much more than paired ratios.
_MARGINS = {"floor": 0.5, "ratio": 0.87}
_MOST_RUNS = 100


def main(arguments: list[str]) -> int:
    parser = RunParser(
        "calibrate",
        __doc__,
        "--limits applies to the runs that it learns from. Other arguments are pytest's, such as "
        "-k ovs_chain or your suite's path.",
    )
    parser.add_argument("--output", default="my-limits.toml", help="default: %(default)s")
    parser.add_argument("--runs", default="3", help="default: %(default)s")
    parsed, run = parser.parse_run(arguments)
    output = read_new_file("--output", parsed.output)
    run_count = read_count("--runs", parsed.runs, _MOST_RUNS)
    with temporary_folder() as folder:
        write_atomically(output, limits_text(_healthy_runs(run, run_count, Path(folder))))
        print(f"Wrote {output}. Trying it in one more run", flush=True)
        trial = run_in_child(run.with_options(limits=str(output)), Path(folder, "proof"))
    troubles = [ending.message for ending in trial.results.tests if ending.outcome != "passed"]
    if troubles:
        print(*troubles, sep="\n")
        return exit_status(["fail"])
    print(f"It passes. Use it with --limits={output}")
    return exit_status(["pass"])


def _healthy_runs(run: RunDescription, run_count: int, folder: Path) -> list[Results]:
    """Repeat a run. A failed claim is no fault, since the default limits never saw this machine."""
    runs = []
    for index in range(1, run_count + 1):
        print(f"run {index} of {run_count}", flush=True)
        child = run_in_child(run, folder / str(index))
        if child.broken:
            raise FabricError(f"the run was not healthy, so nothing is written: {child.broken[0]}")
        runs.append(child.results)
    return runs


def limits_text(runs: list[Results]) -> str:
    """Return a limits file in which each limit is the tightest that all of its checks clear."""
    limits = _calibrated_limits([check for results in runs for check in results.checks])
    if not limits:
        raise BadInput("the selected tests have no limit to calibrate")
    facts = runs[0].environment[SUBJECT]
    machine = ", ".join(facts[key] for key in ("cpu", "kernel", "ovs") if key in facts)
    lines = [
        f"# From {len(runs)} runs on {time.strftime('%Y-%m-%d')}: {machine}.",
        "# Minimums are {floor:.0%} and ratios {ratio:.0%} of the worst seen.".format(**_MARGINS),
    ]
    for key in sorted(limits):
        section, regime, name = map(_toml_key, key.rsplit(".", 2))
        heading = f"[{section}.{regime}]"
        if heading not in lines:
            lines += ["", heading]
        lines.append(f"{name} = {number(max(limits[key], 0))}")
    return "\n".join(lines) + "\n"


def _calibrated_limits(checks: list[Check]) -> dict[str, float]:
    """Return, for each key of limits.toml, the loosest value that any of its checks needs."""
    needed: dict[str, list[float]] = defaultdict(list)
    is_higher_stricter: dict[str, bool] = {}
    for check in checks:
        source = check.source
        if source:
            needed[source.key].append(source.value_for(_wanted_limit(check)))
            is_higher_stricter[source.key] = source.inverse == check.at_most
    return {
        key: min(values) if is_higher_stricter[key] else max(values)
        for key, values in needed.items()
    }


def _toml_key(name: str) -> str:
    """Quote a name if TOML needs that. A section is named after a user's file."""
    if re.fullmatch(r"[\w-]+", name, re.ASCII):
        return name
    return json.dumps(name, ensure_ascii=False)


def _wanted_limit(check: Check) -> float:
    margin = _MARGINS[check.kind]
    return check.value / margin if check.at_most else check.value * margin
