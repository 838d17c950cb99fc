"""Draw the report again from stored results. With several, it shows their steps and trends."""

import time
from pathlib import Path

from fabricbench.cli import history
from fabricbench.cli.arguments import Parser
from fabricbench.cli.output import write
from fabricbench.errors import BadInput
from fabricbench.history.reading import start_of
from fabricbench.model.exit_status import exit_status
from fabricbench.model.results_reader import load_results
from fabricbench.plugin.option_values import read_new_file, read_path
from fabricbench.report import page, spreadsheet

_MOST_RUNS = 500


def main(arguments: list[str]) -> int:
    parser = Parser("report", __doc__)
    parser.add_argument("files", nargs="+", metavar="FILE", help="a results.json, or its folder")
    parser.add_argument("--output", metavar="FILE", help="the page (default: report_TIME.html)")
    parser.add_argument("--csv", metavar="FILE", help="export the measurements; alone, no page")
    history.add_options(parser)
    parsed = parser.parse_intermixed_args(arguments)
    if len(parsed.files) > _MOST_RUNS:
        raise BadInput(f"that is {len(parsed.files)} runs, and a report takes {_MOST_RUNS}")
    page_path, csv_path = _read_outputs(parsed.output, parsed.csv)
    files = [_results_file(text) for text in parsed.files]
    # The runs are loaded one at a time, since all at once could fill the memory.
    files.sort(key=lambda file: start_of(load_results(file)))
    if csv_path:
        write(csv_path, spreadsheet.render(map(load_results, files)))
    if page_path:
        trends = None
        if len(files) > 1:
            trends = history.judge_runs(files, parsed.accepted, parsed.limits)
        write(page_path, page.render(load_results(files[-1]), trends))
    return exit_status(["pass"])


def _read_outputs(page_name: str | None, csv_name: str | None) -> tuple[Path | None, Path | None]:
    """Return where the page and the CSV go. With neither named, there is a page."""
    if page_name is None and csv_name is None:
        page_name = time.strftime("report_%F_%H-%M-%S.html")
    page_path = None if page_name is None else read_new_file("--output", page_name)
    csv_path = None if csv_name is None else read_new_file("--csv", csv_name)
    if page_path == csv_path:
        raise BadInput("--output and --csv name the same file")
    return page_path, csv_path


def _results_file(text: str) -> Path:
    path = read_path("FILE", text)
    return path / "results.json" if path.is_dir() else path
