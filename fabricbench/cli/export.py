"""Write one run's figures for Prometheus, github-action-benchmark or Bencher."""

from collections.abc import Callable
from functools import partial

from fabricbench.cli.arguments import Parser
from fabricbench.cli.output import write
from fabricbench.errors import BadInput
from fabricbench.history.reading import why_unfit
from fabricbench.model.exit_status import exit_status
from fabricbench.model.figures import figures_of
from fabricbench.model.results import Results
from fabricbench.model.results_reader import load_results
from fabricbench.plugin.option_values import read_new_file, read_path
from fabricbench.report import exports

_FORMATS: dict[str, tuple[Callable[[Results], str], str]] = {
    "--openmetrics": (exports.openmetrics, "for the textfile collector; a .prom file is replaced"),
    "--github-bigger": (
        partial(exports.github_action, bigger_is_better=True),
        "for customBiggerIsBetter",
    ),
    "--github-smaller": (
        partial(exports.github_action, bigger_is_better=False),
        "for customSmallerIsBetter",
    ),
    "--bencher": (partial(exports.bencher, version=1), "version 1 of its metric format"),
    "--bencher-v0": (partial(exports.bencher, version=0), "version 0, for an older project"),
}


def main(arguments: list[str]) -> int:
    parser = Parser("export", __doc__)
    parser.add_argument("run", metavar="RUN", help="a results.json, or its folder")
    for option, (_, about) in _FORMATS.items():
        parser.add_argument(option, metavar="FILE", dest=option, help=about)
    given = vars(parser.parse_args(arguments))
    paths = {
        option: (read_path if text.endswith(".prom") else read_new_file)(option, text)
        for option in _FORMATS
        if (text := given[option]) is not None
    }
    if not paths or len(set(paths.values())) < len(paths):
        raise BadInput(f"give one or more of {', '.join(_FORMATS)}, each with a file of its own")
    results = load_results(source := read_path("RUN", given["run"]))
    if cause := why_unfit(results):
        raise BadInput(f"{source} {cause}")
    for name in dict.fromkeys(own.metric for own, metric in figures_of(results) if not metric):
        print(f"The run does not say which way {name} is better, so that is left out.")
    for option, path in paths.items():
        write(path, _FORMATS[option][0](results))
    return exit_status(["pass"])
