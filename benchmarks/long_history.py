"""Measure the time, memory and page of `fabricbench history` over 100 and 1,000 runs.

usage: .venv/bin/python -m benchmarks.long_history RUN-OF-THE-MAIN-JOB
"""

import math
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from fabricbench.api import load_results


def store_nights(source: Path, folder: Path, nights: int) -> None:
    """Store copies of a run with 3% of noise. One fabric in four loses 20% in the last third."""
    results = load_results(source)
    noise = random.Random(1)
    usual = [measurement.value for measurement in results.measurements]
    harmed = sorted({measurement.fabric for measurement in results.measurements})[::4]
    for night in range(nights):
        results.started = (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(night)).isoformat()
        for measurement, value in zip(results.measurements, usual, strict=True):
            share_left = 0.8 if measurement.fabric in harmed and night >= nights * 2 / 3 else 1
            measurement.value = share_left * value * math.exp(noise.gauss(0, 0.03))
        (folder / str(night)).mkdir()
        (folder / str(night) / "results.json").write_text(results.as_json())


def main(source: Path) -> None:
    for nights in (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            store_nights(source, Path(folder), nights)
            page = Path(folder, "page.html")
            start = time.monotonic()
            command = [sys.executable, "-m", "fabricbench", "history", folder, f"--output={page}"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as history:
                assert history.stdout
                verdict = history.stdout.readlines()[-1].strip()
                _, _, usage = os.wait4(history.pid, 0)
                megabytes = usage.ru_maxrss * 1024 / 1e6
            cost = f"{time.monotonic() - start:.1f} s, {megabytes:.0f} MB"
            print(f"{nights} runs: {cost}, a page of {page.stat().st_size / 1e6:.2f} MB. {verdict}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
