"""Time the main job and some gates on this checkout and on a release, in alternation.

usage, as root on an idle machine: .venv/bin/python -m benchmarks.beside_release [PAIRS [JOB]]

A JOB is a name in `_JOBS`, or a kernel's package, which is then gated against itself.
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

_RELEASE = "efceaa5"
_CHECKOUT = Path(__file__).resolve().parents[1]
_JOBS = {
    "main job": ["run", "-k", "ovs_chain", "--bridges=1-9"],
    "gate": ["gate", "--against=self"],
    "gate of OVS": ["gate", "--ovs=/usr", "--against=self"],
}
_FAULT = _CHECKOUT / "selftests/faults/checksum_offload_off.sh"
_JOBS["red gate"] = ["gate", f"--tune={_FAULT}", "--explain=never"]
_JOBS["gate of settings"] = ["gate", f"--sysctl={_CHECKOUT / 'benchmarks/harmless.conf'}"]


def command_of(name: str, side: str) -> list[str]:
    if name not in _JOBS:
        return ["gate", f"--kernel={Path(name).resolve(strict=True)}", "--against=self"]
    # The release has no --sysctl, and would need its whole gate for such a change.
    return _JOBS["gate" if (name, side) == ("gate of settings", "release") else name]


def install_release(folder: Path) -> Path:
    """Install the release in a venv with our versions of its libraries, and return its Python."""
    archive, source = folder / "release.tar", folder / "release"
    subprocess.run(["git", "-C", _CHECKOUT, "archive", "-o", archive, _RELEASE], check=True)
    shutil.unpack_archive(archive, source)
    freeze = [sys.executable, "-m", "pip", "freeze", "--exclude-editable"]
    (folder / "ours.txt").write_bytes(subprocess.check_output(freeze))
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [str(folder / "venv/bin/pip"), "install", "-q", "-r", str(folder / "ours.txt")]
    subprocess.run([*pip, "--editable", str(source)], check=True)
    return folder / "venv/bin/python"


def timed(python: Path, job: list[str], folder: Path) -> tuple[float, float, Results]:
    """Run a job, and return its seconds, the most MB that its processes held, and its results."""
    command = [str(python), "-P", "-m", "fabricbench", *job, f"--results={folder}"]
    start = time.monotonic()
    megabytes = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=folder.parent) as run:
        while run.returncode is None:
            megabytes = max(megabytes, megabytes_below(run.pid))
            with suppress(subprocess.TimeoutExpired):
                run.wait(2)
    return time.monotonic() - start, megabytes, load_results(folder)


def shape_of_chart(results: Results) -> str:
    """Say how far the patch chains lie from a smooth curve, and give the veth chains' rates."""
    samples = {}
    for measurement in reversed(results.measurements):  # so that each fabric's first one stays
        if measurement.form == "peak":
            samples[measurement.fabric] = measurement.samples
    patch = [samples["one-bridge"], *(samples[f"patch-{bridges}"] for bridges in range(2, 10))]
    veth = [samples["one-bridge"], *(samples[f"veth-{bridges}"] for bridges in range(2, 10))]
    shared_repeats = min(map(len, patch + veth))
    patch_times = [1 / statistics.geometric_mean(rates[:shared_repeats]) for rates in patch]
    veth_rates = [statistics.geometric_mean(rates[:shared_repeats]) for rates in veth]
    # On the smooth curve, each bridge adds the same time to every byte.
    slope, first = statistics.linear_regression(range(len(patch_times)), patch_times)
    errors = [(first + slope * index) / actual - 1 for index, actual in enumerate(patch_times)]
    rms = statistics.fmean(error**2 for error in errors) ** 0.5
    listed = " ".join(f"{rate:.1f}" for rate in veth_rates)
    return f"patch is {rms:.1%} rms off a curve; veth {listed}"


def compare(name: str, pythons: dict[str, Path], pairs: int, folder: Path) -> None:
    """Run one job on both sides, which take turns to go first, and print the ratio of times."""
    ratios = []
    for pair in range(pairs):
        seconds = {}
        sides = list(pythons)
        if pair % 2:
            sides.reverse()
        for side in sides:
            seconds[side], megabytes, results = timed(
                pythons[side], command_of(name, side), Path(tempfile.mkdtemp(dir=folder))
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
        for python in pythons.values():  # a first run compiles the modules, and is not counted
            timed(
                python,
                ["run", "-k", "ovs_chain", "--bridges=1"],
                Path(tempfile.mkdtemp(dir=folder)),
            )
        for name in jobs:
            compare(name, pythons, pairs, folder)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5, sys.argv[2:] or [*_JOBS])
