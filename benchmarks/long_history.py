"""The time, memory and page of `fabricbench history` over 100 and 1,000 runs.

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
    """Copies with 3% of noise. One fabric in four loses a fifth, at two thirds of the way."""
    results, noise = load_results(source), random.Random(1)
    usual = [each.value for each in results.measurements]
    harmed = sorted({each.fabric for each in results.measurements})[::4]
    for night in range(nights):
        results.started = (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(night)).isoformat()
        for each, value in zip(results.measurements, usual, strict=True):
            loss = 0.8 if each.fabric in harmed and night >= nights * 2 / 3 else 1
            each.value = loss * value * math.exp(noise.gauss(0, 0.03))
        (folder / str(night)).mkdir()
        (folder / str(night) / "results.json").write_text(results.as_json())


def main(source: Path) -> None:
    for nights in (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            store_nights(source, Path(folder), nights)
            page, start = Path(folder, "page.html"), time.monotonic()
            command = [sys.executable, "-m", "fabricbench", "history", folder, f"--output={page}"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as history:
                verdict = [*(history.stdout or ())][-1].strip()
                megabytes = os.wait4(history.pid, 0)[2].ru_maxrss * 1024 / 1e6
            cost = f"{time.monotonic() - start:.1f} s, {megabytes:.0f} MB"
            print(f"{nights} runs: {cost}, a page of {page.stat().st_size / 1e6:.2f} MB. {verdict}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
