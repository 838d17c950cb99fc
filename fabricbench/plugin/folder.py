"""The folder of a run's results. Earlier results are never overwritten."""

import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.option_values import read_path
from fabricbench.ownership import make_folder
from fabricbench.results import Results

RESULTS, REPORT, SUMMARY, TEST_LOG = "results.json", "report.html", "summary.md", "pytest.html"
LOGS = "logs"


@dataclass(frozen=True)
class FolderChoice:
    wanted: Path | None

    def claim(self) -> Path:
        """Creating `results.json` exclusively keeps two runs from taking one folder."""
        try:
            folder = self.wanted or _new_folder()
            make_folder(folder)
            with (folder / RESULTS).open("x") as results:
                results.write(Results().as_json())
        except OSError as error:
            raise BadInput(f"--results: cannot create {error.filename}: {error.strerror}") from None
        return folder


def choose_folder(given: str | None) -> FolderChoice:
    if given is None:
        return FolderChoice(None)
    folder = read_path("--results", given)
    for name in (RESULTS, REPORT, SUMMARY, TEST_LOG):
        if (folder / name).exists():
            raise BadInput(f"--results: {folder} holds an earlier {name}; name a new folder")
    return FolderChoice(folder)


def _new_folder() -> Path:
    stem = Path("results", time.strftime("%Y-%m-%d_%H-%M-%S")).absolute()
    for attempt in count(1):
        folder = stem if attempt == 1 else stem.with_name(f"{stem.name}_{attempt}")
        try:
            make_folder(folder, exist_ok=False)
        except FileExistsError:
            continue
        break
    return folder
