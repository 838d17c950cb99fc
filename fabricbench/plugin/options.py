"""The command line, and the plan that it amounts to.

PYTEST_DONT_REWRITE: a conftest.py may import this, through the API, before pytest does.
"""

import re
from argparse import SUPPRESS, Namespace
from dataclasses import replace
from pathlib import Path

import pytest

from fabricbench.claims.baseline_files import (
    baselines_below,
    is_folder_of_runs,
    load_baselines,
    traffic_of,
    with_baselines,
)
from fabricbench.errors import BadInput
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.bundled_workloads import SOAK_WORKLOADS, WORKLOADS
from fabricbench.model.limits import Limits
from fabricbench.model.limits_reader import OwnSuite, load_limits
from fabricbench.model.plan import EXPLAIN_CHOICES, PROFILES, Explain, Plan
from fabricbench.model.request import Request
from fabricbench.model.results import Results
from fabricbench.model.target import Target
from fabricbench.model.workloads import DIRECTIONS, FAMILIES, TRAFFIC_SOURCES, Family, TrafficSource
from fabricbench.plugin import option_values as values
from fabricbench.plugin import revision_options, typed
from fabricbench.plugin.replay_options import read_replay
from fabricbench.plugin.same_programs import SamePrograms
from fabricbench.plugin.suite_limits import is_bundled
from fabricbench.plugin.target_options import (
    changed_programs,
    kinds_of_change,
    read_candidates,
    read_ports,
    read_targets,
)
from fabricbench.registry.registry import Registry

PLAN = pytest.StashKey[Plan]()
LIMITS = pytest.StashKey[dict[Path, Limits]]()
"""By test file. The plan's own lack those of a user's suite."""
LIMIT_READERS = pytest.StashKey[set[pytest.Item]]()
"""The collected tests that take `limits`, selected or not."""
REGISTRY = pytest.StashKey[Registry]()
_LONGEST_SOAK_HOURS, _PORTS_OF_A_SOAK = 24, 3
_LONGEST_BUDGET_HOURS = 7 * 24


def plan_of(config: pytest.Config) -> Plan:
    """What the run is asked to do. It is known from a suite's `pytest_configure` on."""
    return config.stash[PLAN]


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("fabricbench").addoption
    add("--streams", metavar="LIST", help="numbers of TCP streams, such as 1,2,4 (default: 1)")
    add("--offloads", metavar="LIST", help="on, off or on,off (default: on)")
    names = ", ".join(name for name, each in WORKLOADS.items() if each.can_be_chosen)
    add("--metrics", metavar="LIST", help=f"some of {names} and your own, or all")
    add("--traffic", help="what sends the traffic: generator or tools (default: generator)")
    add(
        "--ip",
        metavar="LIST",
        help="the IP versions that --against compares: 4, 6 or 4,6 (default)",
    )
    add(
        "--soak",
        metavar="TIME",
        help="with --against, also keep both sides under load, such as 10m",
    )
    add("--directions", metavar="LIST", help="forward, reverse or all")
    add("--dport", metavar="LIST", help="the ports that probes send to (default: from 5201 up)")
    add("--datapath", default="auto", help="OVS datapath: auto, kernel or userspace")
    add("--profile", default="quick", help="smoke, quick or published (default: quick)")
    add("--results", metavar="DIR", help="folder for the results (default: a new one in results/)")
    add("--label", metavar="KEY=VALUE", action="append", default=[], help="store this with the run")
    add("--limits", metavar="FILE", help="overrides for limits.toml")
    add(
        "--kernel",
        help="boot these packages, a build tree, git:REVISION or an installed version in a guest",
    )
    add("--clock", help="wall or instructions (default: instructions in a guest without KVM)")
    add("--ovs", metavar="PREFIX", help="a prefix, packages, a build tree or git:REVISION")
    add("--vpp", metavar="PREFIX", help="use the VPP under this prefix")
    add("--ovn", metavar="PREFIX", help="the OVN to use, given as for --ovs")
    for option, (name, about) in revision_options.OPTIONS.items():
        add(option, metavar=name, help=about)
    add("--cni", metavar="FILE", help="cni_network measures this .conflist or .conf")
    add("--cni-path", metavar="DIRS", help="folders with your CNI plugins, as in CNI_PATH")
    add("--between", metavar="A,B", help="existing_network's ends: ssh://, docker:// or netns://")
    add("--addresses", metavar="A,B", help="an address of each, if an end has several")
    add("--max-rate", metavar="RATE", help="the most to send between them, such as 100M")
    add("--replay", metavar="PATH", help="host_replay's capture, northbound database or dumps")
    for name, what in (("from", "sends"), ("to", "receives")):
        about = f"the port of --replay that {what}, perhaps with its address and MAC"
        add(f"--{name}", dest=f"{name}_port", metavar="PORT[,IP][,MAC]", help=about)
    add("--vm-kernel", metavar="KERNEL", help="the kernel of a fabric's VMs, given as for --kernel")
    add("--tune", metavar="SCRIPT", help="run this in each namespace of every fabric")
    add("--tune-timeout", metavar="SECONDS", default="30", help="its deadline (default: 30)")
    add(
        "--against",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="the old side: self, or another kernel, ovs, ovn, vpp, cni, between or tune",
    )
    add(
        "--baseline",
        metavar="FILE",
        action="append",
        default=[],
        help="compare with an earlier results.json, or a folder of runs; repeat it for several",
    )
    add("--accepted", metavar="FILE", help="the falls that a folder of --baseline runs may follow")
    add("--candidate", action="append", default=[], help=SUPPRESS)  # from `fabricbench compare`
    add("--project-file", default="", help=SUPPRESS)  # from `fabricbench gate` and `bisect`
    add(
        "--skip-if-same",
        action="store_true",
        help="exit with 0, and measure nothing, if both sides turn out to hold the same programs",
    )
    add(
        "--plan",
        action="store_true",
        help="print what would be measured and how long it should take, and measure nothing",
    )
    add("--explain", help="say why --against is slower: always, failures (default) or never")
    add("--hold", action="store_true", help="keep a failed fabric up, and say how to get into it")
    add("--tolerance", metavar="5%", help="the slowdown that a comparison allows")
    add("--budget", metavar="TIME", help="the longest that the whole run may take, such as 5m")
    add("--precision", metavar="2%", help="sample until every interval is within that much")
    add(
        "--gate",
        action="store_true",
        help="as in any comparison, an inconclusive verdict, a skip or nothing measured is red",
    )


def read_plan(config: pytest.Config) -> Plan:
    given, registry = config.option, config.stash[REGISTRY]
    typed.refuse_repeats(config)
    typed.add_up_lists(config)
    if given.against and given.baseline:
        raise BadInput("--against and --baseline each name an old side: give one of them")
    candidates = read_candidates(given) if given.candidate else ()
    try:
        target, reference = (
            (candidates[1].target, candidates[0].target) if candidates else read_targets(given)
        )
    except SamePrograms:
        if given.skip_if_same:
            pytest.exit("both sides hold the same programs, so there is nothing to compare", 0)
        raise
    # The keys that a user's suite allows are known only once it is collected.
    suite = OwnSuite() if all(is_bundled(Path(each)) for each in config.args) else None
    limits = load_limits(
        DEFAULT_LIMITS, limits_option(config), target.regime, suite, registry.metrics
    )
    labels, asked = values.read_labels("--label", given.label), given.traffic
    asked = None if asked is None else values.read_choice("--traffic", asked, TRAFFIC_SOURCES)
    baselines, notes = _baselines(config, target, limits, asked, labels.get("machine"))
    if given.project_file:
        notes.append(f"Defaults were read from {given.project_file}.")
    traffic = traffic_of(baselines, asked)
    # One with no peak has no floor, and so serves only in a comparison.
    sent = registry.sent_by(traffic).workloads.values()
    is_wide = reference or target.existing
    choices = [k.name for k in sent if k.can_be_chosen and (is_wide or "peak" in k.forms)]
    workloads = [name for name in choices if is_wide and registry.workloads[name].in_gate]
    if given.metrics is not None:
        workloads = values.read_choices(
            "--metrics", _as_workloads(given.metrics, registry), choices
        )
    directions = _or(given.directions, "all" if is_wide or given.metrics else "forward")
    tolerance = given.tolerance
    plan = Plan(
        target=target,
        limits=limits,
        workloads=tuple(workloads),
        directions=tuple(values.read_choices("--directions", directions, DIRECTIONS)),
        profile=values.read_choice("--profile", given.profile, PROFILES),
        reference=reference,
        baselines=baselines,
        traffic=traffic,
        families=_families(given, traffic),
        soak_seconds=_soak_seconds(given, traffic, workloads),
        tolerance=None if tolerance is None else values.read_fraction("--tolerance", tolerance),
        budget_seconds=_budget_seconds(given),
        precision=_precision(given),
        candidates=candidates,
        explain=_explain(given),
        labels=labels,
        notes=tuple(notes),
        replay=read_replay(given),
        only_prints_schedule=given.plan,
    )
    return replace(plan, request=_request(given, plan), changes=kinds_of_change(plan.targets))


def _as_workloads(text: str, registry: Registry) -> str:
    """A check's metric, such as `latency_p99`, stands for the workload that gives it."""
    names = values.items(text.lower())
    own = [registry.workload_of(k).name if k in registry.metrics else k for k in names]
    return text if own == names else ",".join(own)


def _baselines(
    config: pytest.Config,
    target: Target,
    limits: Limits,
    traffic: TrafficSource | None,
    machine: str | None,
) -> tuple[dict[str, Results], list[str]]:
    given, workloads = config.option, config.stash[REGISTRY].workloads
    paths = [values.read_path("--baseline", text) for text in given.baseline]
    folders = list(filter(is_folder_of_runs, paths))
    accepted = None if given.accepted is None else values.read_path("--accepted", given.accepted)
    if accepted and not folders:
        raise BadInput("--accepted is about a folder of runs: add --baseline=FOLDER")
    baselines = load_baselines([k for k in paths if k not in folders], target, workloads)
    notes = []
    for folder in folders:
        found, said = baselines_below(folder, target, workloads, limits, traffic, machine, accepted)
        baselines = with_baselines(baselines, found)
        notes.append(said)
    return baselines, notes


def _request(given: Namespace, plan: Plan) -> Request:
    def named(text: str | None) -> bool:
        return text is not None and "all" not in values.items(text.lower())

    causes = {"compare": given.candidate, "--against": given.against, "--baseline": given.baseline}
    strict_by = next((name for name, is_so in causes.items() if is_so), "--gate" * given.gate)
    if plan.profile == "smoke" and plan.judges_a_change and given.gate:
        raise BadInput("--gate needs a verdict, and --profile=smoke judges no speed: leave one out")
    return Request(
        strict_by,
        metrics=plan.workloads if named(given.metrics) else (),
        families=plan.families if named(given.ip) else (),
        programs=changed_programs(plan.targets) if plan.judges_a_change else (),
    )


def _explain(given: Namespace) -> Explain:
    explain = values.read_choice("--explain", _or(given.explain, "failures"), EXPLAIN_CHOICES)
    if explain == "always" and not given.against:
        raise BadInput("--explain compares new with old: add --against, such as --against self")
    if given.between is None:
        return explain
    if explain == "always":
        raise BadInput("--explain reads inside a fabric that we build, so not with --between")
    return "never"


def _budget_seconds(given: Namespace) -> float | None:
    if given.budget is None:
        return None
    return values.read_duration("--budget", given.budget, _LONGEST_BUDGET_HOURS)


def _precision(given: Namespace) -> float | None:
    if given.precision is None:
        return None
    text = re.sub(r"^\s*(±|\+/?-)", "", given.precision)
    precision = values.read_fraction("--precision", text, "a share")
    if given.baseline:
        raise BadInput("--precision cannot narrow the drift since a --baseline: use --against")
    if given.profile.strip().lower() == "smoke":
        raise BadInput("--precision measures, and --profile=smoke does not: leave one out")
    return precision


def _families(given: Namespace, traffic: TrafficSource) -> tuple[Family, ...]:
    if given.ip is None:
        return FAMILIES
    chosen = values.read_choices("--ip", re.sub(r"(?i)(ip)?v(?=[46])", "", given.ip), ("4", "6"))
    if "6" in chosen:
        _require_wide_gate("--ip 6", given, traffic)
    return tuple(each for each in FAMILIES if str(each) in chosen)


def _soak_seconds(given: Namespace, traffic: TrafficSource, workloads: list[str]) -> float:
    if given.soak is None:
        return 0
    seconds = values.read_duration("--soak", given.soak, _LONGEST_SOAK_HOURS)
    _require_wide_gate("--soak", given, traffic)
    if 0 < len(read_ports(given)) < _PORTS_OF_A_SOAK:
        raise BadInput(
            f"--soak keeps several flows open, so it needs {_PORTS_OF_A_SOAK} of --dport"
        )
    if not set(SOAK_WORKLOADS) & set(workloads):
        raise BadInput(f"--soak needs one of {', '.join(SOAK_WORKLOADS)} in --metrics")
    if given.profile.strip().lower() == "smoke":
        raise BadInput("--soak measures, and --profile=smoke does not: leave one out")
    return seconds


def _require_wide_gate(what: str, given: Namespace, traffic: TrafficSource) -> None:
    if not (given.against or given.candidate):
        raise BadInput(f"{what} compares new with old: add --against, such as --against self")
    if traffic == "tools":
        raise BadInput(f"{what} needs the generator: leave out --traffic tools")


def limits_option(config: pytest.Config) -> Path | None:
    given = config.option.limits
    return None if given is None else values.read_path("--limits", given)


def _or(given: str | None, default: str) -> str:
    return default if given is None else given
