"""The folder of a run's results. Earlier results are never overwritten."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest

from fabricbench.errors import BadInput
from fabricbench.host.ownership import giving_what_is_new, make_folder, make_results_folder
from fabricbench.model.results import REFERENCE, SUBJECT, Results
from fabricbench.plugin.option_values import read_path

RESULTS, REPORT, SUMMARY, TEST_LOG = "results.json", "report.html", "summary.md", "pytest.html"
LOGS = "logs"
_OTHER_OUTPUTS = {
    "--html": "htmlpath",
    "--junitxml": "xmlpath",
    "--benchmark-json": "benchmark_json",
}


@dataclass(frozen=True)
class FolderChoice:
    wanted: Path | None

    def claim(self) -> Path:
        """Creating `results.json` exclusively keeps two runs from taking one folder."""
        folder = self.wanted or Path("results").absolute()
        try:
            folder = self.wanted or _new_folder()
            make_results_folder(folder, is_named_by_user=bool(self.wanted))
            with (folder / RESULTS).open("x") as results:
                results.write(Results().as_json())
        except OSError as error:
            raise BadInput(
                f"--results: cannot create {error.filename or folder}: {error.strerror}"
            ) from None
        return folder


def choose_folder(given: str | None) -> FolderChoice:
    if given is None:
        return FolderChoice(None)
    folder = read_path("--results", given)
    logs = (f"{LOGS}/{each}.log" for each in (SUBJECT, REFERENCE, "candidate-*"))
    for pattern in (RESULTS, REPORT, SUMMARY, TEST_LOG, *logs):
        for name in (each.relative_to(folder) for each in folder.glob(pattern)):
            raise BadInput(f"--results: {folder} holds an earlier {name}; name a new folder")
    return FolderChoice(folder)


def hand_over_other_plugins_files(config: pytest.Config) -> None:
    """Call it before they make any."""
    paths = [Path(".benchmarks")]
    for option, name in _OTHER_OUTPUTS.items():
        if given := getattr(config.option, name, None):
            paths.append(path := read_path(option, str(given)))
            paths += [path.parent / "assets"] if option == "--html" else []
            if path.is_dir():
                raise BadInput(f"{option}: {path} is a folder; name a file")
    handing_over = ExitStack()
    config.add_cleanup(handing_over.close)
    for path in paths:
        handing_over.enter_context(giving_what_is_new(path.absolute()))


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
