"""The main job and a gate, on this checkout and on the last release, in alternation.

usage, as root on an idle machine: .venv/bin/python -m benchmarks.beside_release [PAIRS [JOB]]
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.machine import megabytes_below
from fabricbench.api import Results, load_results

_RELEASE = "cc3bea6"
_CHECKOUT = Path(__file__).resolve().parents[1]
_GATE = ["run", "-k", "ovs_chain", "--against=self", "--gate"]
_JOBS = {
    "main job": ["run", "-k", "ovs_chain", "--bridges=1-9"],
    "gate": [*_GATE, "--bridges=1"],
    "long gate": [*_GATE, "--bridges=1,9"],
    "whole gate": ["gate", "--against=self"],
}
_IN_THE_RELEASE = {**_JOBS, "whole gate": _JOBS["gate"]}


def install_release(folder: Path) -> Path:
    """In an environment of its own, with the versions that ours has. Returns its Python."""
    archive, source = folder / "release.tar", folder / "release"
    subprocess.run(["git", "-C", _CHECKOUT, "archive", "-o", archive, _RELEASE], check=True)
    shutil.unpack_archive(archive, source)
    ours = [sys.executable, "-m", "pip", "freeze", "--exclude-editable"]
    (folder / "ours.txt").write_bytes(subprocess.check_output(ours))
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [str(folder / "venv/bin/pip"), "install", "-q", "-r", str(folder / "ours.txt")]
    subprocess.run([*pip, "--editable", str(source)], check=True)
    return folder / "venv/bin/python"


def timed(python: Path, job: list[str], folder: Path) -> tuple[float, float, Results]:
    """Seconds, and the most MB that its processes held."""
    command = [str(python), "-P", "-m", "fabricbench", *job, f"--results={folder}"]
    start, megabytes = time.monotonic(), 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=folder.parent) as run:
        while run.returncode is None:
            megabytes = max(megabytes, megabytes_below(run.pid))
            with suppress(subprocess.TimeoutExpired):
                run.wait(2)
    return time.monotonic() - start, megabytes, load_results(folder)


def shape_of_chart(results: Results) -> str:
    """The smooth curve is that of a byte's time rising by the same with each bridge."""
    peaks = {each.fabric: each for each in reversed(results.measurements) if each.form == "peak"}
    patch, veth = (
        [peaks[name].samples for name in ("one-bridge", *(f"{link}-{n}" for n in range(2, 10)))]
        for link in ("patch", "veth")
    )
    shared = min(map(len, patch + veth))
    times, rates = (
        [statistics.geometric_mean(each[:shared]) ** power for each in line]
        for line, power in ((patch, -1), (veth, 1))
    )
    slope, first = statistics.linear_regression(range(len(times)), times)
    off = statistics.fmean(((first + slope * n) / each - 1) ** 2 for n, each in enumerate(times))
    return f"patch is {off**0.5:.1%} rms off a curve; veth {' '.join(f'{k:.1f}' for k in rates)}"


def compare(name: str, pythons: dict[str, Path], pairs: int, folder: Path) -> None:
    ratios = []
    for pair in range(pairs):
        seconds = {}
        for side in list(pythons)[:: -1 if pair % 2 else 1]:
            job = (_IN_THE_RELEASE if side == "release" else _JOBS)[name]
            seconds[side], megabytes, results = timed(
                pythons[side], job, folder / f"{name} {side} {pair}"
            )
            verdicts = [check.verdict for check in results.checks]
            passed = f"{verdicts.count('pass')} of {len(verdicts)} checks passed"
            cost = f"{seconds[side]:.1f} s, {megabytes:.0f} MB"
            shape = f"; {shape_of_chart(results)}" if name == "main job" else ""
            print(f"{name}, {side}: {cost}, {passed}{shape}", flush=True)
        ratios.append(seconds["checkout"] / seconds["release"])
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"{name}: {statistics.geometric_mean(ratios):.2f} of the release's time ({spread})")


def main(pairs: int, jobs: list[str]) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        pythons = {"checkout": Path(sys.executable), "release": install_release(folder)}
        for python in pythons.values():  # compiles them
            timed(
                python,
                ["run", "-k", "ovs_chain", "--bridges=1"],
                Path(tempfile.mkdtemp(dir=folder)),
            )
        for name in jobs:
            compare(name, pythons, pairs, folder)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5, sys.argv[2:] or [*_JOBS])
