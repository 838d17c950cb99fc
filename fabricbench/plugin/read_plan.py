"""Check a run's options, and make the plan that they amount to."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from fabricbench.claims.baseline_files import (
    baselines_in_folder,
    is_folder_of_runs,
    load_baselines,
    traffic_of,
    with_baselines,
)
from fabricbench.environments import environment_of
from fabricbench.errors import BadInput
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.history import FolderBaseline
from fabricbench.model.limits import Limits
from fabricbench.model.options import Options
from fabricbench.model.plan import EXPLAIN_CHOICES, PROFILES, Candidate, Explain, Plan, Profile
from fabricbench.model.request import Request
from fabricbench.model.results import Results
from fabricbench.model.target import Target
from fabricbench.model.workloads import (
    DIRECTIONS,
    FAMILIES,
    TRAFFIC_SOURCES,
    Direction,
    Family,
    TrafficSource,
)
from fabricbench.plugin import option_values as values
from fabricbench.plugin.candidates import read_candidates
from fabricbench.plugin.invocation import invocation_of
from fabricbench.plugin.options import REGISTRY
from fabricbench.plugin.port_options import read_expectations, read_ports
from fabricbench.plugin.replay_options import read_replay
from fabricbench.plugin.same_programs import SamePrograms
from fabricbench.plugin.sides import (
    changed_programs,
    changes_only_policies,
    kinds_of_change,
    read_sides,
)
from fabricbench.plugin.suite_limits import is_bundled
from fabricbench.registry.catalog import SOAK_WORKLOADS
from fabricbench.registry.limits_reader import OwnSuite, load_limits
from fabricbench.registry.registry import Registry

_LONGEST_SOAK_HOURS = 24
_PORTS_OF_A_SOAK = 3
_LONGEST_BUDGET_HOURS = 7 * 24
_LARGEST_SEED = 2**32


def read_plan(config: pytest.Config) -> Plan:
    invocation = invocation_of(config)
    options, description = invocation.options, invocation.description
    registry = config.stash[REGISTRY]
    profile = _read_profile(options)
    target, old_target, candidates = _read_targets(options, profile)

    # The keys that a user's suite allows are known only once it is collected.
    is_bundled_suite = all(is_bundled(Path(path)) for path in config.args)
    suite = OwnSuite() if is_bundled_suite else None
    overrides = read_limits_path(options)
    environment = environment_of(target)
    limits = load_limits(DEFAULT_LIMITS, overrides, environment.regime, suite, registry.metrics)

    labels = values.read_labels("--label", options.label)
    machine = labels.get("machine")
    baselines, folder_baselines = _read_baselines(options, registry, target, limits, machine)

    traffic = traffic_of(baselines, _read_traffic(options))
    has_every_workload = bool(old_target) or not environment.builds_fabrics
    workloads = _read_workloads(options, registry, traffic, has_every_workload)
    plan = Plan(
        target=target,
        limits=limits,
        workloads=workloads,
        directions=_read_directions(options, has_every_workload),
        profile=profile,
        reference=old_target,
        baselines=baselines,
        traffic=traffic,
        families=_read_families(options, traffic),
        soak_seconds=_read_soak_seconds(options, profile, traffic, workloads),
        tolerance=_read_tolerance(options),
        budget_seconds=_read_budget_seconds(options),
        precision=_read_precision(options, profile),
        candidates=candidates,
        explain=_read_explain(options),
        labels=labels,
        folder_baselines=tuple(folder_baselines),
        replay=read_replay(options),
        only_prints_schedule=options.plan,
        chooses_tests=invocation.selects_by_change,
        stops_at_failure=description.stops_at_failure and not options.keep_going,
        seed=_read_seed(options),
        expectations=read_expectations(options),
    )
    changes = kinds_of_change(plan.targets)
    if options.seed and target == old_target:  # only the walks have a seed, and they are for OVS
        changes |= {"ovs"}
    return replace(
        plan,
        request=_request(options, plan),
        changes=changes,
        changes_only_policies=changes_only_policies(plan.targets),
    )


def read_limits_path(options: Options) -> Path | None:
    if options.limits is None:
        return None
    return values.read_path("--limits", options.limits)


def _read_seed(options: Options) -> int:
    return 1 if options.seed is None else values.read_count("--seed", options.seed, _LARGEST_SEED)


def _read_profile(options: Options) -> Profile:
    if options.profile is None:
        return "quick"
    return values.read_choice("--profile", options.profile, PROFILES)


def _read_targets(
    options: Options, profile: Profile
) -> tuple[Target, Target | None, tuple[Candidate, ...]]:
    """Return the new side, the old side if there is one, and the candidates of `compare`."""
    if options.against and options.baseline:
        raise BadInput("--against and --baseline each name an old side: give one of them")
    if options.candidate:
        if profile == "smoke":
            raise BadInput("compare measures, and --profile=smoke does not: leave it out")
        candidates = read_candidates(options)
        return candidates[1].target, candidates[0].target, candidates
    try:
        new, old = read_sides(options)
    except SamePrograms:
        if options.skip_if_same:
            pytest.exit("both sides hold the same programs, so there is nothing to compare", 0)
        raise
    return new, old, ()


def _read_traffic(options: Options) -> TrafficSource | None:
    if options.traffic is None:
        return None
    return values.read_choice("--traffic", options.traffic, TRAFFIC_SOURCES)


def _read_baselines(
    options: Options, registry: Registry, target: Target, limits: Limits, machine: str | None
) -> tuple[dict[str, Results], list[FolderBaseline]]:
    """Return the stored runs to compare with, and a note on those taken from each folder."""
    traffic = _read_traffic(options)
    paths = [values.read_path("--baseline", text) for text in options.baseline]
    folders = [path for path in paths if is_folder_of_runs(path)]
    single_runs = [path for path in paths if path not in folders]
    accepted = None
    if options.accepted is not None:
        accepted = values.read_path("--accepted", options.accepted)
        if not folders:
            raise BadInput("--accepted is about a folder of runs: add --baseline=FOLDER")
    baselines = load_baselines(single_runs, target, registry.workloads)
    notes = []
    for folder in folders:
        from_folder, note = baselines_in_folder(
            folder, target, registry.workloads, limits, traffic, machine, accepted
        )
        baselines = with_baselines(baselines, from_folder)
        notes.append(note)
    return baselines, notes


def _read_workloads(
    options: Options, registry: Registry, traffic: TrafficSource, has_every_workload: bool
) -> tuple[str, ...]:
    """Return the workloads of --metrics, or else the gate's. A plain run leaves them to its tests.

    A workload that has no full-speed form has no minimum, so only a comparison of live sides or an
    existing network can use it.
    """
    choices = [
        workload.name
        for workload in registry.sent_by(traffic).workloads.values()
        if workload.can_be_chosen and (has_every_workload or "peak" in workload.forms)
    ]
    if options.metrics is not None:
        text = _with_workload_names(options.metrics, registry)
        return tuple(values.read_choices("--metrics", text, choices))
    if has_every_workload:
        return tuple(name for name in choices if registry.workloads[name].in_gate)
    return ()


def _with_workload_names(text: str, registry: Registry) -> str:
    """Replace each metric in a list, such as `latency_p99`, with the workload that gives it."""
    typed_names = values.items(text.lower())
    workload_names = []
    for name in typed_names:
        if name in registry.metrics:
            workload_names.append(registry.workload_of(name).name)
        elif name in registry.omitted:
            workload_names.append(registry.omitted[name].name)
        else:
            workload_names.append(name)
    if workload_names == typed_names:
        return text  # so that a refusal quotes it as it was typed
    return ",".join(workload_names)


def _read_directions(options: Options, has_every_workload: bool) -> tuple[Direction, ...]:
    if options.directions is not None:
        return tuple(values.read_choices("--directions", options.directions, DIRECTIONS))
    if has_every_workload or options.metrics:
        return tuple(DIRECTIONS)
    return ("forward",)


def _read_families(options: Options, traffic: TrafficSource) -> tuple[Family, ...]:
    if options.ip is None:
        return FAMILIES
    without_prefixes = re.sub(r"(?i)(ip)?v(?=[46])", "", options.ip)  # as in IPv4 or v6
    chosen = values.read_choices("--ip", without_prefixes, ("4", "6"))
    if "6" in chosen:
        _require_old_side_and_generator("--ip 6", options, traffic)
    return tuple(family for family in FAMILIES if str(family) in chosen)


def _read_soak_seconds(
    options: Options, profile: Profile, traffic: TrafficSource, workloads: tuple[str, ...]
) -> float:
    if options.soak is None:
        return 0
    seconds = values.read_duration("--soak", options.soak, _LONGEST_SOAK_HOURS)
    _require_old_side_and_generator("--soak", options, traffic)
    tcp_ports, _ = read_ports(options)
    if 0 < len(tcp_ports) < _PORTS_OF_A_SOAK:
        raise BadInput(
            f"--soak keeps several flows open, so it needs {_PORTS_OF_A_SOAK} of --dport"
        )
    if set(SOAK_WORKLOADS).isdisjoint(workloads):
        raise BadInput(f"--soak needs one of {', '.join(SOAK_WORKLOADS)} in --metrics")
    if profile == "smoke":
        raise BadInput("--soak measures, and --profile=smoke does not: leave one out")
    return seconds


def _require_old_side_and_generator(option: str, options: Options, traffic: TrafficSource) -> None:
    if not (options.against or options.candidate):
        raise BadInput(f"{option} compares new with old: add --against, such as --against self")
    if traffic == "tools":
        raise BadInput(f"{option} needs the generator: leave out --traffic tools")


def _read_tolerance(options: Options) -> float | None:
    if options.tolerance is None:
        return None
    return values.read_fraction("--tolerance", options.tolerance)


def _read_budget_seconds(options: Options) -> float | None:
    if options.budget is None:
        return None
    return values.read_duration("--budget", options.budget, _LONGEST_BUDGET_HOURS)


def _read_precision(options: Options, profile: Profile) -> float | None:
    if options.precision is None:
        return None
    without_sign = re.sub(r"^\s*(±|\+/?-)", "", options.precision)
    precision = values.read_fraction("--precision", without_sign, "a share")
    if options.baseline:
        raise BadInput("--precision cannot narrow the drift since a --baseline: use --against")
    if profile == "smoke":
        raise BadInput("--precision measures, and --profile=smoke does not: leave one out")
    return precision


def _read_explain(options: Options) -> Explain:
    explain: Explain = "failures"
    if options.explain is not None:
        explain = values.read_choice("--explain", options.explain, EXPLAIN_CHOICES)
    if explain == "always" and not options.against:
        raise BadInput("--explain compares new with old: add --against, such as --against self")
    if options.between is None:
        return explain
    if explain == "always":
        raise BadInput("--explain reads inside a fabric that we build, so not with --between")
    return "never"


def _request(options: Options, plan: Plan) -> Request:
    """Return what the run must have measured before it may pass."""
    if plan.profile == "smoke" and plan.judges_a_change and options.gate:
        raise BadInput("--gate needs a verdict, and --profile=smoke judges no speed: leave one out")
    return Request(
        _cause_of_strictness(options),
        metrics=plan.workloads if _names_items(options.metrics) else (),
        families=plan.families if _names_items(options.ip) else (),
        programs=changed_programs(plan.targets) if plan.judges_a_change else (),
        expected=tuple(map(str, plan.expectations.names)),
    )


def _cause_of_strictness(options: Options) -> str:
    """Return the command or option under which only a pass is green, or an empty text."""
    if options.candidate:
        return "compare"
    if options.against:
        return "--against"
    if options.baseline:
        return "--baseline"
    return "--gate" if options.gate else ""


def _names_items(text: str | None) -> bool:
    """Tell whether a list was given, and names its items rather than saying `all`."""
    return text is not None and "all" not in values.items(text.lower())
