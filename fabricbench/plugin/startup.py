"""Read the plan, select the tests, and set up a run if any of them has a fabric."""

from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import pytest

from fabricbench.errors import BadInput
from fabricbench.host import cores
from fabricbench.host.facts import loaded_modules
from fabricbench.model.limits import Limits
from fabricbench.plugin import axes, benchmark, duration, fleet, hooks, keywords, reach, typed
from fabricbench.plugin.folder import (
    LOGS,
    FolderChoice,
    choose_folder,
    hand_over_other_plugins_files,
)
from fabricbench.plugin.hold import Hold
from fabricbench.plugin.lifecycle import LIFECYCLE, Lifecycle, uses_bench
from fabricbench.plugin.option_values import bad_input_is_usage
from fabricbench.plugin.options import (
    LIMIT_READERS,
    LIMITS,
    PLAN,
    REGISTRY,
    limits_option,
    read_plan,
)
from fabricbench.plugin.record import Record
from fabricbench.plugin.suite_limits import limits_by_file
from fabricbench.registry import bundled
from fabricbench.registry.registry import Registry
from fabricbench.sampling.run import Run

_MODULES = pytest.StashKey[set[str]]()
_REGISTERED = pytest.StashKey[list[object]]()
_FOLDER = pytest.StashKey[FolderChoice]()
_NOTES = pytest.StashKey[list[str]]()
_MARKERS = (
    "change: compares new with old; runs only under --against or --baseline",
    "existing: measures the network of --between, and is all that runs with that option",
    "replay: measures the twin of --replay, and is all that runs with that option",
    "floor: asserts a minimum rate; left out where none applies",
    "chart(title, x, series, count, fabrics): draw these tests' figures against their parameter x",
    "upgrade(of): `fabricbench gate` runs it for a change that can affect ovs, ovn or the kernel",
    "brief: under --against, a few repeats of just these tests' own metrics",
    "metrics(*names, with_usual): what these tests measure, unless --metrics says otherwise",
    "full_length(seconds, size, instances): how long flows run under --profile=published",
    "slow_by(factor): these tests take so many times as long as those of a few bridges",
    "on_request(why, unless): left out, for that reason, unless -k names it or unless(plan)",
    "applies(condition, unless): left out, for that reason, unless condition(plan, parameters)",
)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    benchmark.leave_no_empty_storage(config)
    if config.option.help:
        return
    if not config.get_verbosity():  # one plugin's line alone is 170 columns wide
        config.option.no_header = True
    config.stash[_MODULES] = loaded_modules()  # looking for the kernel datapath may load one
    with bad_input_is_usage():
        config.stash[REGISTRY] = _registry(config)
        config.stash[PLAN] = read_plan(config)
        axes.stream_counts(config)
        axes.offload_states(config)
        if config.option.hold and (config.stash[PLAN].target.kernel or fleet.is_spread(config)):
            raise BadInput("--hold needs a fabric on this kernel: leave out --kernel, -n and --tx")
        if config.stash[PLAN].budget_seconds and fleet.is_spread(config):
            raise BadInput("--budget is for a run on one machine: leave out -n and --tx")
        if not fleet.is_worker(config):
            config.stash[_FOLDER] = choose_folder(config.option.results)
            hand_over_other_plugins_files(config)
        if config.option.plan and fleet.is_spread(config):
            raise BadInput("--plan is for a run on one machine: leave out -n and --tx")
    if fleet.is_spread(config):
        config.pluginmanager.register(fleet.Controller(config, config.stash[_FOLDER]))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    collected = list(items)
    keywords.add_shown_names(config, list(filter(uses_bench, items)))
    yield  # after -k and -m
    _refuse_late_registration(config)
    plan, matched = config.stash[PLAN], list(items)
    # pytest makes a skip of a test with no parameters, such as a ratio of chains at one bridge.
    empty = {item for item in items if uses_bench(item) and axes.has_no_case(item)}
    config.hook.pytest_deselected(items=list(empty))
    items[:] = [item for item in items if item not in empty]
    chosen = list(filter(uses_bench, items))
    if (strict_by := plan.request.strict_by) and items and not chosen:
        raise pytest.UsageError(f"{strict_by} needs a verdict, and no selected test uses `bench`")
    with bad_input_is_usage():
        if any(map(uses_bench, collected)):
            typed.refuse_repeated_selections(config)
        config.stash[LIMITS] = _limits(config, items)
    reasons = defaultdict(list)
    left_out, unrequested = set(), axes.unrequested(chosen, plan)
    for item in chosen:
        if axes.is_of_other_run(item, plan):
            left_out.add(item)
        elif reason := unrequested.get(item) or axes.why_not_applicable(item, plan):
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
    if plan.judges_a_change:
        with bad_input_is_usage():
            keywords.refuse_idle_words(config.option.keyword, collected, matched, items)
    if running := list(filter(uses_bench, items)):
        with bad_input_is_usage():
            reach.refuse_dropped_options(config, running)
    config.stash[_NOTES] = [] if plan.replay else notes  # which would list every other test
    config.stash[LIMIT_READERS] = {
        k for k in collected if "limits" in getattr(k, "fixturenames", ())
    }


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """Only now is the selection final: --lf narrows it after us."""
    config, chosen = session.config, list(filter(uses_bench, getattr(session, "items", ())))
    if config.option.collectonly or _NOTES not in config.stash:
        return
    with bad_input_is_usage():
        if chosen:
            config.hook.pytest_fabricbench_selected(config=config, items=session.items)
        if chosen and not config.stash[PLAN].only_prints_schedule:
            _begin(config, chosen, config.stash[_NOTES])


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool | None:
    """Under --plan, run no test. Errors in collection are left for pytest to report."""
    config = session.config
    if not config.stash[PLAN].only_prints_schedule:
        return None
    if session.testsfailed:
        raise session.Interrupted(f"{session.testsfailed} errors during collection")
    return True


def _registry(config: pytest.Config) -> Registry:
    """The bundled drivers make what a suite's own build on, so they come first."""
    registry, hook = bundled.bundled_registry(), config.hook.pytest_fabricbench_register
    hook(registry=registry)
    config.stash[_REGISTERED] = [each.plugin for each in hook.get_hookimpls()]
    return registry if config.option.between is None else registry.for_existing_networks()


def _refuse_late_registration(config: pytest.Config) -> None:
    """A metric that came too late for the plan would be left out of the gate without a word."""
    for each in config.hook.pytest_fabricbench_register.get_hookimpls():
        if each.plugin not in config.stash[_REGISTERED]:
            raise pytest.UsageError(
                f"{each.plugin_name} has pytest_fabricbench_register, but pytest found it after "
                "the options were read: name its folder, or move the hook to the top conftest.py"
            )


def _limits(config: pytest.Config, items: list[pytest.Item]) -> dict[Path, Limits]:
    files = {i.path for i in items if uses_bench(i) or "limits" in getattr(i, "fixturenames", ())}
    regime, metrics = config.stash[PLAN].target.regime, config.stash[REGISTRY].metrics
    return limits_by_file(config, files, limits_option(config), regime, metrics)


def _begin(config: pytest.Config, items: list[pytest.Item], notes: list[str]) -> None:
    plan, registry = config.stash[PLAN], config.stash[REGISTRY]
    if left_out := cores.keep_to_equal_cores():
        notes = [*notes, left_out]
    least = duration.least_seconds(items, plan, registry)
    if plan.budget_seconds:
        duration.require_enough(plan.budget_seconds, least, config.option.budget)
    folder = fleet.worker_logs(config) if fleet.is_worker(config) else config.stash[_FOLDER].claim()
    run = Run(plan, folder / LOGS, len(items), registry)
    lifecycle = Lifecycle(config, items, run, config.stash[_MODULES], least)
    config.stash[LIFECYCLE] = lifecycle
    run.results.notes += notes
    if fleet.is_worker(config):
        config.pluginmanager.register(worker := fleet.Worker(run.results))
        run.keep = worker.keep
    else:
        record = Record(config, folder, run.results, [item.nodeid for item in items])
        run.save, run.keep = record.save, record.keep
    if config.option.hold:
        config.pluginmanager.register(Hold(lifecycle.progress))
