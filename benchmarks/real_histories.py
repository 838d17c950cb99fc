"""False and true findings of `fabricbench history` on real runs of one bridge.

usage, as root: .venv/bin/python -m benchmarks.real_histories FOLDER

A FOLDER that holds the runs already is only read.
"""

import math
import random
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.local_run import local_run
from fabricbench.cli.child_run import run_suite
from fabricbench.cli.history import judged
from fabricbench.cli.selfcheck.rig import Rig, long_run
from fabricbench.history.reading import files_below
from fabricbench.model.history import Finding
from fabricbench.model.workloads import Load
from fabricbench.stats.steps import LEAST_RUNS

_NIGHTLY = ["-k", "ovs_chain", "--bridges=1"]
_UNCHANGED, _SLOWED, _SLOWDOWN = 40, 3, 0.15
_FALLS_AFTER = range(15, _UNCHANGED + 1, 5)


def store_runs(folder: Path) -> None:
    folder.mkdir(parents=True)
    with local_run() as run:
        rig, load = Rig(run.plan, folder), Load("tcp", "quiet")
        rules = rig.rules_for(load, _SLOWDOWN)
        with rig.targets(rules) as both:
            print(f"{rules} idle rules leave {math.exp(long_run(both, load, 30).mean):.3f} of tcp")
    for night in range(1, _UNCHANGED + 1):
        run_suite(_NIGHTLY, folder / "unchanged" / f"{night:02}")
        for later in range(_SLOWED if night in _FALLS_AFTER else 0):
            slowed = [*_NIGHTLY, f"--tune={rig.script(rules)}"]
            run_suite(slowed, folder / f"after-{night}" / str(later))


def findings(files: Sequence[Path]) -> list[Finding]:
    history = judged(files, accepted=None, limits=None)
    assert not history.unjudged and not history.left_out
    return history.findings


def main(folder: Path) -> None:
    if not folder.exists():
        store_runs(folder)
    runs, chance = files_below([folder / "unchanged"]), random.Random(1)
    ends = range(len(runs) + 1)
    for kind, histories in {
        "stretches": [runs[a:b] for a in ends for b in ends if b - a >= LEAST_RUNS],
        "draws of 30": [chance.sample(runs, 30) for _ in range(200)],
    }.items():
        print(f"{sum(bool(findings(k)) for k in histories)} of {len(histories)} {kind} have one")
    for night in _FALLS_AFTER:
        files = runs[:night] + files_below([folder / f"after-{night}"])
        falls = [each for each in findings(files) if each.is_in_effect]
        found = [f"{k.worst.ratio:.2f} at run {files.index(k.run.path) + 1}" for k in falls]
        print(f"Slowed from run {night + 1}: {', '.join(found) or 'not found'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
