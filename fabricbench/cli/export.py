"""Write one run's figures for Prometheus, github-action-benchmark or Bencher."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fabricbench.cli.arguments import Parser
from fabricbench.cli.output import write
from fabricbench.errors import BadInput
from fabricbench.history.reading import why_unfit
from fabricbench.model.exit_status import exit_status
from fabricbench.model.results import Results
from fabricbench.model.results_reader import load_results
from fabricbench.plugin.option_values import read_new_file, read_path
from fabricbench.registry.stored_figures import figures_of
from fabricbench.report import exports


class _Format(NamedTuple):
    """A format in which a run can be exported, and the help of its option."""

    render: Callable[[Results], str]
    help: str


_FORMATS = {
    "--openmetrics": _Format(
        exports.openmetrics, "for the textfile collector; a .prom file is replaced"
    ),
    "--github-bigger": _Format(
        partial(exports.github_action, bigger_is_better=True), "for customBiggerIsBetter"
    ),
    "--github-smaller": _Format(
        partial(exports.github_action, bigger_is_better=False), "for customSmallerIsBetter"
    ),
    "--bencher": _Format(partial(exports.bencher, version=1), "version 1 of its metric format"),
    "--bencher-v0": _Format(partial(exports.bencher, version=0), "version 0, for an older project"),
}


def main(arguments: list[str]) -> int:
    parser = Parser("export", __doc__)
    parser.add_argument("run", metavar="RUN", help="a results.json, or its folder")
    for option, file_format in _FORMATS.items():
        parser.add_argument(option, metavar="FILE", dest=option, help=file_format.help)
    parsed = vars(parser.parse_args(arguments))
    outputs = {
        option: _read_output(option, parsed[option])
        for option in _FORMATS
        if parsed[option] is not None
    }
    if not outputs or len(set(outputs.values())) < len(outputs):
        raise BadInput(f"give one or more of {', '.join(_FORMATS)}, each with a file of its own")

    source = read_path("RUN", parsed["run"])
    results = load_results(source)
    cause = why_unfit(results)
    if cause:
        raise BadInput(f"{source} {cause}")
    undescribed = [figure.metric for figure, metric in figures_of(results) if not metric]
    for name in dict.fromkeys(undescribed):
        print(f"The run does not say which way {name} is better, so that is left out.")
    for option, path in outputs.items():
        write(path, _FORMATS[option].render(results))
    return exit_status(["pass"])


def _read_output(option: str, text: str) -> Path:
    """Only a .prom file may exist already, since Prometheus's collector keeps reading one name."""
    if text.endswith(".prom"):
        return read_path(option, text)
    return read_new_file(option, text)
