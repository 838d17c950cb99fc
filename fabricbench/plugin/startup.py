"""Read the plan, select the tests, and set up a run if any of them has a fabric."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import pytest

from fabricbench.errors import BadInput
from fabricbench.plugin import axes, benchmark, fleet, hooks
from fabricbench.plugin.folder import (
    LOGS,
    FolderChoice,
    choose_folder,
    hand_over_other_plugins_files,
)
from fabricbench.plugin.hold import Hold
from fabricbench.plugin.options import PLAN, read_plan
from fabricbench.plugin.record import Record
from fabricbench.plugin.run import RUN, Run, uses_bench
from fabricbench.site_facts import loaded_modules

_MODULES = pytest.StashKey[set[str]]()
_FOLDER = pytest.StashKey[FolderChoice]()
_MARKERS = (
    "change: compares a fabric with a reference; runs only under --against or --baseline",
    "floor: asserts an absolute rate; left out where the site has no floors",
    "chart(title, x, series, count, fabrics): draw these tests' figures against their parameter x",
    "metrics(*names): what these tests measure, unless --metrics says otherwise",
    "full_length(seconds, size, instances): how long peaks run under --profile=published",
    "applies(condition, unless): left out, for that reason, unless condition(plan, parameters)",
)


@contextmanager
def bad_input_is_usage() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise pytest.UsageError(" ".join(str(error).splitlines())) from None


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    benchmark.leave_no_empty_storage(config)
    if config.option.help:
        return
    config.stash[_MODULES] = loaded_modules()  # looking for the kernel datapath may load one
    with bad_input_is_usage():
        config.stash[PLAN] = read_plan(config)
        axes.stream_counts(config)
        axes.offload_states(config)
        if config.option.hold and (config.stash[PLAN].site.kernel or fleet.is_spread(config)):
            raise BadInput("--hold needs a fabric on this kernel: leave out --kernel, -n and --tx")
        if not fleet.is_worker(config):
            config.stash[_FOLDER] = choose_folder(config.option.results)
            hand_over_other_plugins_files(config)
    if fleet.is_spread(config):
        config.pluginmanager.register(fleet.Controller(config, config.stash[_FOLDER]))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    yield  # after -k and -m
    plan = config.stash[PLAN]
    # pytest makes a skip of a test with no parameters, such as a ratio of chains at one bridge.
    items[:] = [item for item in items if not (uses_bench(item) and axes.has_no_case(item))]
    chosen = list(filter(uses_bench, items))
    reasons = defaultdict(list)
    left_out = set()
    for item in chosen:
        if axes.is_of_other_run(item, plan):
            left_out.add(item)
        elif reason := axes.why_not_applicable(item, plan):
            left_out.add(item)
            reasons[reason].append(item.name.partition("[")[0])
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=list(left_out))
    notes = [
        f"Deselected {', '.join(sorted(set(names)))}: {why}." for why, names in reasons.items()
    ]
    if chosen and len(left_out) == len(chosen):
        cause = " ".join(notes) or "Tests marked `change` run only under --against or --baseline."
        raise pytest.UsageError(f"none of the selected tests applies to this run. {cause}")
    if chosen and not config.option.collectonly:
        with bad_input_is_usage():
            config.hook.pytest_fabricbench_selected(config=config, items=items)
            _begin(config, list(filter(uses_bench, items)), notes)


def _begin(config: pytest.Config, items: list[pytest.Item], notes: list[str]) -> None:
    folder = fleet.worker_logs(config) if fleet.is_worker(config) else config.stash[_FOLDER].claim()
    run = config.stash[RUN] = Run(config, items, folder / LOGS, config.stash[_MODULES])
    run.lab.results.notes += notes
    if fleet.is_worker(config):
        config.pluginmanager.register(fleet.Worker(run.lab.results))
    else:
        Record(config, folder, run.lab.results)
    if config.option.hold:
        config.pluginmanager.register(Hold(run.progress))
