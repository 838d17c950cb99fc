"""Read the plan, select the tests, and set up a run if any of them has a fabric."""

from collections.abc import Generator
from pathlib import Path

import pytest

from fabricbench.environments import environment_of
from fabricbench.errors import BadInput
from fabricbench.host import cores
from fabricbench.host.facts import loaded_modules
from fabricbench.model.limits import Limits
from fabricbench.model.notes import (
    CoresLeftOut,
    Deselected,
    FiguresNotJudged,
    Note,
    ProjectFileRead,
)
from fabricbench.plugin import (
    axes,
    benchmark,
    fleet,
    hooks,
    keywords,
    option_values,
    scheduling,
    selection,
)
from fabricbench.plugin.folder import (
    LOGS,
    FolderChoice,
    choose_folder,
    hand_over_other_plugins_files,
)
from fabricbench.plugin.hold import Hold
from fabricbench.plugin.invocation import options_of, project_file
from fabricbench.plugin.lifecycle import LIFECYCLE, Lifecycle, uses_bench
from fabricbench.plugin.option_values import bad_input_is_usage
from fabricbench.plugin.options import LIMIT_READERS, LIMITS, PLAN, REGISTRY
from fabricbench.plugin.read_plan import read_limits_path, read_plan
from fabricbench.plugin.record import RunFiles
from fabricbench.plugin.suite_limits import limits_by_file
from fabricbench.registry import bundled
from fabricbench.registry.registry import Registry
from fabricbench.sampling.run import Run
from fabricbench.schedule.values import Schedule

_KERNEL_MODULES_AT_START = pytest.StashKey[set[str]]()
_PLUGINS_THAT_REGISTERED = pytest.StashKey[list[object]]()
_SCHEDULE = pytest.StashKey[Schedule]()
_FOLDER = pytest.StashKey[FolderChoice]()
_SELECTION_NOTES = pytest.StashKey[list[Deselected]]()
_MARKERS = (
    "change: compares new with old; runs only under --against or --baseline",
    "existing: measures the network of --between, and is all that runs with that option",
    "replay: measures the twin of --replay, and is all that runs with that option",
    "floor: asserts a minimum rate; left out where none applies",
    "chart(title, x, series, count, fabrics): draw these tests' figures against their parameter x",
    "ovsdb: it walks through the database server, so that `-k ovsdb` selects it",
    "upgrade(of): `fabricbench gate` runs it for a change to ovs, ovn, the kernel or a node",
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
    # This comes first, since looking for the kernel datapath may load a module.
    config.stash[_KERNEL_MODULES_AT_START] = loaded_modules()
    with bad_input_is_usage():
        selection.set_expressions(config)
        config.stash[REGISTRY] = _make_registry(config)
        config.stash[PLAN] = read_plan(config)
        # A bad value is refused now, even if no selected test would read it.
        axes.stream_counts(config)
        axes.offload_states(config)
        _refuse_options_for_one_machine(config)
        if not fleet.is_worker(config):
            config.stash[_FOLDER] = choose_folder(options_of(config).results)
            hand_over_other_plugins_files(config)
    if fleet.is_spread(config):
        config.pluginmanager.register(fleet.Controller(config, config.stash[_FOLDER]))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    collected = list(items)
    keywords.add_shown_names(config, list(filter(uses_bench, items)))
    yield  # pytest applies -k and -m
    _refuse_late_registration(config)
    with bad_input_is_usage():
        notes = selection.narrow(config, collected, items)
        config.stash[LIMITS] = _load_limits(config, items)
    if config.stash[PLAN].replay:
        notes = []  # they would list every other test
    config.stash[_SELECTION_NOTES] = notes
    config.stash[LIMIT_READERS] = set(filter(_reads_limits, collected))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """Begin the run. Only now is the selection final, since --lf narrows it after us."""
    config = session.config
    has_fabrics = any(map(uses_bench, getattr(session, "items", ())))
    if not has_fabrics or config.option.collectonly or _SELECTION_NOTES not in config.stash:
        return
    with bad_input_is_usage():
        config.hook.pytest_fabricbench_selected(config=config, items=session.items)
        config.stash[_SCHEDULE] = scheduling.schedule_tests(session)
        if not config.stash[PLAN].only_prints_schedule:
            _begin(session, config.stash[_SCHEDULE])


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool | None:
    """Under --plan, print the schedule and run no test. Otherwise leave the loop to pytest."""
    config = session.config
    if not config.stash[PLAN].only_prints_schedule:
        return None
    if session.testsfailed:
        raise session.Interrupted(f"{session.testsfailed} errors during collection")
    if _SCHEDULE in config.stash:
        scheduling.print_schedule(config, config.stash[_SCHEDULE])
    return True


def _make_registry(config: pytest.Config) -> Registry:
    """Register the bundled drivers and metrics, and then a suite's own, which build on them."""
    registry = bundled.bundled_registry()
    register = config.hook.pytest_fabricbench_register
    register(registry=registry)
    config.stash[_PLUGINS_THAT_REGISTERED] = [hook.plugin for hook in register.get_hookimpls()]
    if options_of(config).between is not None:
        return registry.for_existing_networks()
    return registry


def _refuse_options_for_one_machine(config: pytest.Config) -> None:
    options, is_spread = options_of(config), fleet.is_spread(config)
    if options.hold and (is_spread or config.stash[PLAN].target.kernel):
        raise BadInput("--hold needs a fabric on this kernel: leave out --kernel, -n and --tx")
    for flag in ("--budget", "--plan"):
        if is_spread and flag in options.flags:
            raise BadInput(f"{flag} is for a run on one machine: leave out -n and --tx")


def _refuse_late_registration(config: pytest.Config) -> None:
    """A metric that came too late for the plan would be left out of the gate without a word."""
    for hook in config.hook.pytest_fabricbench_register.get_hookimpls():
        if hook.plugin not in config.stash[_PLUGINS_THAT_REGISTERED]:
            raise pytest.UsageError(
                f"{hook.plugin_name} has pytest_fabricbench_register, but pytest found it after "
                "the options were read: name its folder, or move the hook to the top conftest.py"
            )


def _reads_limits(test: pytest.Item) -> bool:
    return "limits" in getattr(test, "fixturenames", ())


def _load_limits(config: pytest.Config, tests: list[pytest.Item]) -> dict[Path, Limits]:
    """Return the limits of each file whose tests need any."""
    files = {test.path for test in tests if uses_bench(test) or _reads_limits(test)}
    overrides = read_limits_path(options_of(config))
    regime = environment_of(config.stash[PLAN].target).regime
    return limits_by_file(config, files, overrides, regime, config.stash[REGISTRY].metrics)


def _begin(session: pytest.Session, schedule: Schedule) -> None:
    """Claim a results folder, and register the plugins that run these tests and record them."""
    config, tests = session.config, list(filter(uses_bench, session.items))
    plan, registry, options = config.stash[PLAN], config.stash[REGISTRY], options_of(config)
    core_choice = cores.pin_to_equal_cores()
    least_seconds = scheduling.expected_seconds(config, schedule)
    if options.budget:
        scheduling.require_enough_budget(config, schedule, options.budget)
    folder = fleet.worker_logs(config) if fleet.is_worker(config) else config.stash[_FOLDER].claim()
    run = Run(plan, folder / LOGS, schedule, registry)
    lifecycle = Lifecycle(config, tests, run, config.stash[_KERNEL_MODULES_AT_START], least_seconds)
    config.stash[LIFECYCLE] = lifecycle
    for note in _opening_notes(config, core_choice):
        run.results.add_note(note)
    if fleet.is_worker(config):
        worker = fleet.Worker(run.results)
        config.pluginmanager.register(worker)
        run.keep = worker.keep
    else:
        record = RunFiles(config, folder, run.results, [test.nodeid for test in tests])
        run.save = record.save
        run.keep = record.keep
        if plan.stops_at_failure:
            config.pluginmanager.register(scheduling.StopAtFailure(session, run))
    if options.hold:
        config.pluginmanager.register(Hold(lifecycle.progress))


def _opening_notes(config: pytest.Config, core_choice: cores.CoreChoice | None) -> list[Note]:
    """Return what the user should know of how the run was set up."""
    notes: list[Note] = [*config.stash[PLAN].folder_baselines]
    not_judged = _omitted_figures_named(config)
    if not_judged:
        notes.append(FiguresNotJudged(not_judged))
    if project_file(config):
        notes.append(ProjectFileRead(project_file(config)))
    notes += config.stash[_SELECTION_NOTES]
    if core_choice:
        notes.append(
            CoresLeftOut(
                len(core_choice.used),
                len(core_choice.allowed),
                core_choice.some_are_isolated,
                core_choice.some_are_slower,
            )
        )
    return notes


def _omitted_figures_named(config: pytest.Config) -> tuple[str, ...]:
    """Return the figures that the user has named, but that their operations do not give."""
    typed = option_values.items((options_of(config).metrics or "").lower())
    tolerances = [limits.section("tolerance") for limits in config.stash[LIMITS].values()]
    return tuple(
        name
        for name in config.stash[REGISTRY].omitted
        if name in typed or any(stated.is_overridden(name) for stated in tolerances)
    )
