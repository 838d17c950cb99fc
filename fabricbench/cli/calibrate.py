"""Write a limits file from this machine's own healthy runs."""

import json
import re
import time
from collections import defaultdict
from pathlib import Path

from fabricbench.cli.arguments import Parser
from fabricbench.cli.child_run import run_suite
from fabricbench.errors import BadInput, FabricError
from fabricbench.host.ownership import write_atomically
from fabricbench.host.temporary import temporary_folder
from fabricbench.model.exit_status import exit_status
from fabricbench.model.results import SUBJECT, Check, Results
from fabricbench.plugin.option_values import read_count, read_new_file
from fabricbench.report.wording import number

# A limit lies this far below the worst healthy figure, so that a healthy run clears it at its
# first looks. Peaks vary much more than paired ratios.
_MARGINS = {"floor": 0.5, "ratio": 0.87}


def main(arguments: list[str]) -> int:
    parser = Parser(
        "calibrate",
        __doc__,
        "Other arguments are pytest's, such as -k ovs_chain or your suite's path.",
    )
    parser.add_argument("--output", default="my-limits.toml", help="default: %(default)s")
    parser.add_argument("--runs", default="3", help="default: %(default)s")
    parser.add_argument("--limits", metavar="FILE", help="for the runs that it learns from")
    given, selection = parser.parse_known_args(arguments)
    output = read_new_file("--output", given.output)
    runs = read_count("--runs", given.runs, 100)
    found, own_limits = [], [] if given.limits is None else [f"--limits={given.limits}"]
    with temporary_folder() as folder:
        for index in range(1, runs + 1):
            print(f"run {index} of {runs}", flush=True)
            # A failed claim is no fault here: the default limits never saw this machine.
            run = run_suite([*selection, *own_limits], Path(folder, str(index)))
            if run.broken:
                raise FabricError(
                    f"the run was not healthy, so nothing is written: {run.broken[0]}"
                )
            found.append(run.results)
        write_atomically(output, limits_text(found))
        print(f"Wrote {output}. Trying it in one more run", flush=True)
        proof = run_suite([*selection, f"--limits={output}"], Path(folder, "proof")).results
    troubles = [ending.message for ending in proof.tests if ending.outcome != "passed"]
    print(*troubles or [f"It passes. Use it with --limits={output}"], sep="\n")
    return exit_status(["fail" if troubles else "pass"])


def limits_text(runs: list[Results]) -> str:
    """Each limit is set to the tightest value that every check resting on it clears."""
    values: dict[str, list[float]] = defaultdict(list)
    rising: dict[str, bool] = {}
    for check in (check for results in runs for check in results.checks):
        if source := check.source:
            values[source.key].append(source.value_for(_wanted_limit(check)))
            rising[source.key] = source.inverse == check.at_most
    if not values:
        raise BadInput("the selected tests have no limit to calibrate")
    target = runs[0].environment[SUBJECT]
    about = ", ".join(target[key] for key in ("cpu", "kernel", "ovs") if key in target)
    lines = [
        f"# From {len(runs)} runs on {time.strftime('%Y-%m-%d')}: {about}.",
        "# Minimums are {floor:.0%} and ratios {ratio:.0%} of the worst seen.".format(**_MARGINS),
    ]
    table = None
    for key in sorted(values):
        section, regime, name = map(_toml_key, key.rsplit(".", 2))
        if f"{section}.{regime}" != table:
            lines += ["", f"[{(table := f'{section}.{regime}')}]"]
        loosest = min(values[key]) if rising[key] else max(values[key])
        lines.append(f"{name} = {number(max(loosest, 0))}")
    return "\n".join(lines) + "\n"


def _toml_key(name: str) -> str:
    """A section is named after a user's file."""
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)


def _wanted_limit(check: Check) -> float:
    margin = _MARGINS[check.kind]
    return check.value / margin if check.at_most else check.value * margin
