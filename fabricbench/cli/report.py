"""Draw the report again from stored results. With several, it shows each metric's trend."""

import time
from datetime import datetime
from pathlib import Path

from fabricbench.cli.arguments import Parser
from fabricbench.errors import BadInput
from fabricbench.host.ownership import write_atomically
from fabricbench.model.results import Results
from fabricbench.model.results_reader import load_results
from fabricbench.plugin.option_values import read_new_file, read_path
from fabricbench.report import page, spreadsheet

_MOST_RUNS = 500


def main(arguments: list[str]) -> int:
    parser = Parser("report", __doc__)
    parser.add_argument("files", nargs="+", metavar="FILE", help="a results.json, or its folder")
    parser.add_argument("--output", metavar="FILE", help="the page (default: report_TIME.html)")
    parser.add_argument("--csv", metavar="FILE", help="export the measurements; alone, no page")
    given = parser.parse_intermixed_args(arguments)
    if len(given.files) > _MOST_RUNS:
        raise BadInput(f"that is {len(given.files)} runs, and a report takes {_MOST_RUNS}")
    if given.output is None and given.csv is None:
        given.output = time.strftime("report_%F_%H-%M-%S.html")
    wanted = {"--output": given.output, "--csv": given.csv}
    paths = {name: read_new_file(name, text) for name, text in wanted.items() if text is not None}
    if len(set(paths.values())) < len(paths):
        raise BadInput("--output and --csv name the same file")
    runs = sorted((load_results(read_path("FILE", each)) for each in given.files), key=_start)
    for option, path in paths.items():
        text = spreadsheet.render(runs) if option == "--csv" else page.render(runs[-1], runs[:-1])
        _write(path, text)
    return 0


def _start(results: Results) -> float:
    try:
        return datetime.fromisoformat(results.started).timestamp()
    except ValueError:  # a run that was killed before its first test
        return 0


def _write(path: Path, text: str) -> None:
    try:
        write_atomically(path, text)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    print(f"Wrote {path}")
