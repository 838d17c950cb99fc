"""Draw the report again from stored results. With several, it shows their steps and trends."""

import time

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
    given = parser.parse_intermixed_args(arguments)
    if len(given.files) > _MOST_RUNS:
        raise BadInput(f"that is {len(given.files)} runs, and a report takes {_MOST_RUNS}")
    if given.output is None and given.csv is None:
        given.output = time.strftime("report_%F_%H-%M-%S.html")
    wanted = {"--output": given.output, "--csv": given.csv}
    paths = {name: read_new_file(name, text) for name, text in wanted.items() if text is not None}
    if len(set(paths.values())) < len(paths):
        raise BadInput("--output and --csv name the same file")
    named = (read_path("FILE", each) for each in given.files)
    files = [each / "results.json" if each.is_dir() else each for each in named]
    files.sort(key=lambda each: start_of(load_results(each)))  # one at a time, for their memory
    if "--csv" in paths:
        write(paths["--csv"], spreadsheet.render(map(load_results, files)))
    if "--output" in paths:
        found = history.judged(files, given.accepted, given.limits) if files[1:] else None
        write(paths["--output"], page.render(load_results(files[-1]), found))
    return exit_status(["pass"])
