"""The command line, and the plan that it amounts to."""

from dataclasses import replace
from typing import get_args

import pytest

from fabricbench import option_values as values
from fabricbench.baseline import load_baselines
from fabricbench.errors import BadInput
from fabricbench.limits import load_limits
from fabricbench.metrics import DIRECTIONS, PROBE_NAMES
from fabricbench.pace import PROFILES
from fabricbench.plan import Plan
from fabricbench.site import Datapath, Site
from fabricbench.site_facts import choose_datapath
from fabricbench.suite_folder import DEFAULT_LIMITS

PLAN = pytest.StashKey[Plan]()

_REFERENCE_KEYS = ("tune",)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("fabricbench").addoption
    add("--streams", metavar="LIST", help="numbers of TCP streams, such as 1,2,4 (default: 1)")
    add("--offloads", metavar="LIST", help="on, off or on,off (default: on)")
    add("--metrics", metavar="LIST", help=f"some of {','.join(PROBE_NAMES)}, or all")
    add("--directions", metavar="LIST", help="forward, reverse or all")
    add("--datapath", default="auto", help="OVS datapath: auto, kernel or userspace")
    add("--profile", default="quick", help="smoke, quick or published (default: quick)")
    add("--results", metavar="DIR", help="folder for the results (default: a new one in results/)")
    add("--limits", metavar="FILE", help="overrides for limits.toml")
    add("--tune", metavar="SCRIPT", help="run this in each namespace of every fabric")
    add("--tune-timeout", metavar="SECONDS", default="30", help="its deadline (default: 30)")
    add(
        "--against",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help=f"compare with this site with {' or '.join(_REFERENCE_KEYS)} replaced, or with self",
    )
    add(
        "--baseline",
        metavar="FILE",
        action="append",
        default=[],
        help="compare with an earlier results.json; repeat it for several",
    )
    add("--tolerance", metavar="5%", help="the slowdown that a comparison allows")
    add(
        "--gate",
        action="store_true",
        help="an inconclusive verdict, a skip or nothing measured also fails the run",
    )


def read_plan(config: pytest.Config) -> Plan:
    given = config.option
    if given.against and given.baseline:
        raise BadInput("--against and --baseline are two references: give one of them")
    site = _read_site(config)
    overrides = None if given.limits is None else values.read_path("--limits", given.limits)
    baselines = [values.read_path("--baseline", text) for text in given.baseline]
    # A change is judged on everything, since most faults barely show in one TCP stream.
    metrics = _or(given.metrics, "all" if given.against else "tcp")
    directions = _or(given.directions, "all" if given.against or given.metrics else "forward")
    tolerance = given.tolerance
    return Plan(
        site=site,
        limits=load_limits(DEFAULT_LIMITS, overrides, site.regime),
        probes=tuple(values.read_choices("--metrics", metrics, PROBE_NAMES)),
        directions=tuple(values.read_choices("--directions", directions, DIRECTIONS)),
        profile=values.read_choice("--profile", given.profile, PROFILES),
        reference=_read_reference(site, given.against),
        baselines=load_baselines(baselines, site),
        tolerance=None if tolerance is None else values.read_fraction("--tolerance", tolerance),
    )


def _or(given: str | None, default: str) -> str:
    return default if given is None else given


def _read_site(config: pytest.Config) -> Site:
    given = config.option
    datapath = values.read_choice("--datapath", given.datapath, ("auto", *get_args(Datapath)))
    site = Site(
        datapath=choose_datapath(datapath),
        tune_timeout=values.read_counts("--tune-timeout", given.tune_timeout, 3600)[-1],
    )
    for key in _REFERENCE_KEYS:
        if (text := getattr(given, key)) is not None:
            site = _with(site, key, text, f"--{key}")
    return site


def _read_reference(site: Site, changes: list[str]) -> Site | None:
    keys = []
    for change in changes:
        if change.strip().lower() == "self":
            continue
        key, equals, text = change.partition("=")
        key = key.strip().lower()
        if not equals or key not in _REFERENCE_KEYS:
            forms = ", ".join(f"{key}=..." for key in _REFERENCE_KEYS)
            raise BadInput(f"--against={change!r}: write {forms}, tune=none or self")
        if key in keys:
            raise BadInput(f"--against names {key} twice: a run has one reference")
        keys.append(key)
        site = _with(site, key, text.strip(), f"--against {key}")
    return site if changes else None


def _with(site: Site, key: str, text: str, option: str) -> Site:
    return replace(site, tune=None if text == "none" else values.read_script(option, text))
