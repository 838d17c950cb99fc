"""The folder of a run's results. Earlier results are never overwritten."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from fabricbench.errors import BadInput
from fabricbench.host.ownership import giving_new_paths_to_user, make_folder, make_results_folder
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
    """Where a run will store its results. No folder is made until the run claims it."""

    wanted: Path | None
    """The folder of --results. Without one, the run gets a new folder in `results/`."""

    def claim(self) -> Path:
        """Make the folder and create its `results.json`, so that no other run can take it."""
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


def choose_folder(option_value: str | None) -> FolderChoice:
    """Read --results, and refuse a folder that holds any file of an earlier run."""
    if option_value is None:
        return FolderChoice(None)
    folder = read_path("--results", option_value)
    logs = [f"{LOGS}/{side}.log" for side in (SUBJECT, REFERENCE, "candidate-*")]
    for pattern in (RESULTS, REPORT, SUMMARY, TEST_LOG, *logs):
        earlier = next(folder.glob(pattern), None)
        if earlier:
            name = earlier.relative_to(folder)
            raise BadInput(f"--results: {folder} holds an earlier {name}; name a new folder")
    return FolderChoice(folder)


def hand_over_other_plugins_files(config: pytest.Config) -> None:
    """Have the files that other plugins go on to write given to the user who ran sudo."""
    paths = [Path(".benchmarks")]
    for option, name in _OTHER_OUTPUTS.items():
        option_value = getattr(config.option, name, None)
        if not option_value:
            continue
        path = read_path(option, str(option_value))
        if path.is_dir():
            raise BadInput(f"{option}: {path} is a folder; name a file")
        paths.append(path)
        if option == "--html":
            paths.append(path.parent / "assets")
    handing_over = ExitStack()
    config.add_cleanup(handing_over.close)
    for path in paths:
        handing_over.enter_context(giving_new_paths_to_user(path.absolute()))


def _new_folder() -> Path:
    """Make a folder that is named after the time, with a number if that name is taken."""
    stem = Path("results", time.strftime("%Y-%m-%d_%H-%M-%S")).absolute()
    folder = stem
    attempts = 1
    while True:
        try:
            make_folder(folder, exist_ok=False)
        except FileExistsError:
            attempts += 1
            folder = stem.with_name(f"{stem.name}_{attempts}")
        else:
            return folder
