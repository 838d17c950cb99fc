"""A folder of runs as a baseline."""

from collections.abc import Callable
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.history.finding import find
from fabricbench.history.reading import files_below, read_history
from fabricbench.model.limits import Limits
from fabricbench.model.results import Results

_MOST_RUNS = 10  # of each series


def since_the_last_step(
    folder: Path, limits: Limits, refusal: Callable[[Results], str]
) -> tuple[list[Path], str]:
    """The latest runs of each series, and a sentence that says which those are."""
    history = read_history(files_below([folder]), limits, refusal)
    if not history.runs:
        first = f" {history.left_out[0]}" if history.left_out else ""
        raise BadInput(f"--baseline: {folder} holds no comparable run.{first}")
    find(history)
    outdated = {
        run
        for finding in history.findings
        for shift in finding.shifts
        for run in shift.series.runs
        if run.seconds < shift.first.seconds and not shift.is_slide
    }
    current = (
        [k for k in each.runs if k not in outdated] or each.runs[-1:] for each in history.series
    )
    runs = sorted({k for each in current for k in each[-_MOST_RUNS:]}, key=lambda k: k.seconds)
    said = (
        f"The baseline is {len(runs)} of the runs in {folder}: {runs[0].name} to {runs[-1].name}."
    )
    said += (
        f" Left out: {len(history.left_out)}, as {history.left_out[0]}." if history.left_out else ""
    )
    return [each.path for each in runs], said
