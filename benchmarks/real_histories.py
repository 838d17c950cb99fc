"""Count false and true findings of `fabricbench history` on real runs of one bridge.

usage, as root: .venv/bin/python -m benchmarks.real_histories FOLDER

A FOLDER that holds the runs already is only read.
"""

import math
import random
import sys
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from benchmarks.local_run import local_run
from fabricbench.cli.child_run import run_suite
from fabricbench.cli.history import judge_runs
from fabricbench.cli.selfcheck.rig import Rig, long_run
from fabricbench.history.reading import files_below
from fabricbench.model.history import Finding
from fabricbench.model.workloads import Load
from fabricbench.stats.steps import LEAST_RUNS

_NIGHTLY = ["-k", "ovs_chain", "--bridges=1"]
_UNCHANGED_RUNS = 40
_SLOWED_RUNS = 3
_SLOWDOWN = 0.15
_FALLS_AFTER = range(15, _UNCHANGED_RUNS + 1, 5)


def store_runs(folder: Path) -> None:
    """Store a series of unchanged runs, and a few slowed ones after each night of a fall."""
    folder.mkdir(parents=True)
    with local_run() as run:
        rig = Rig(run.plan, folder)
        load = Load("tcp", "quiet")
        rules = rig.rules_for(load, _SLOWDOWN)
        with rig.targets(rules) as both:
            print(f"{rules} idle rules leave {math.exp(long_run(both, load, 30).mean):.3f} of tcp")
    for night in range(1, _UNCHANGED_RUNS + 1):
        run_suite(_NIGHTLY, folder / "unchanged" / f"{night:02}")
        if night not in _FALLS_AFTER:
            continue
        for later in range(_SLOWED_RUNS):
            slowed = [*_NIGHTLY, f"--tune={rig.script(rules)}"]
            run_suite(slowed, folder / f"after-{night}" / str(later))


def findings(files: Sequence[Path]) -> list[Finding]:
    history = judge_runs(files, accepted=None, limits=None)
    assert not history.unjudged and not history.left_out
    return history.findings


def main(folder: Path) -> None:
    if not folder.exists():
        store_runs(folder)
    runs = files_below([folder / "unchanged"])
    chance = random.Random(1)
    bounds = combinations(range(len(runs) + 1), 2)
    stretches = [runs[start:end] for start, end in bounds if end - start >= LEAST_RUNS]
    draws = [chance.sample(runs, 30) for _ in range(200)]
    for kind, histories in (("stretches", stretches), ("draws of 30", draws)):
        false_alarms = sum(1 for files in histories if findings(files))
        print(f"{false_alarms} of {len(histories)} {kind} have one")
    for night in _FALLS_AFTER:
        files = runs[:night] + files_below([folder / f"after-{night}"])
        falls = [
            f"{finding.worst.ratio:.2f} at run {files.index(finding.run.path) + 1}"
            for finding in findings(files)
            if finding.is_in_effect
        ]
        print(f"Slowed from run {night + 1}: {', '.join(falls) or 'not found'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
