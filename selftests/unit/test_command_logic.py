"""What selfcheck, calibrate and bisect make of their runs."""

import random
import subprocess
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fabricbench.cli import bisect_step
from fabricbench.cli.bisection import Finding, bisect
from fabricbench.cli.calibrate import limits_text
from fabricbench.cli.selfcheck.resolution import smallest_tolerance
from fabricbench.environments.timings import Timings
from fabricbench.model.results import Check, Results, Source


def test_a_noisier_machine_supports_only_a_wider_tolerance():
    rng = random.Random(0)
    calm = [rng.gauss(0, 0.02) for _ in range(200)]
    noisy = [rng.gauss(0, 0.2) for _ in range(200)]
    assert smallest_tolerance(calm, 1, Timings()) == 0.015
    assert smallest_tolerance(noisy, 1, Timings()) == 0.15


def passed_check(kind, value, source, at_most=False):
    """Return a check that passed with this value, against the limit that `source` names."""
    fields = ("", kind, "", value, (0, 0), 0, "pass", "", "", "peak", "forward", 2)
    return Check(*fields, at_most=at_most, source=source)


def test_calibrated_limits_rest_on_the_worst_healthy_figure():
    checks = [
        passed_check("floor", 10, Source("a.kernel.floor")),
        passed_check("floor", 4, Source("a.kernel.floor", slope=0.5)),
        passed_check("floor", 30, Source("a.kernel.ceiling"), at_most=True),
        passed_check("floor", 50, Source("a.kernel.ceiling"), at_most=True),
        passed_check("ratio", 0.5 / 0.87, Source("a.kernel.cost", slope=2, inverse=True)),
        passed_check("ratio", 0.5 / 0.87, Source("a.kernel.cost", slope=4, inverse=True)),
    ]
    text = limits_text([Results(environment={"subject": {}}, checks=checks)])
    assert tomllib.loads(text) == {"a": {"kernel": {"floor": 4, "ceiling": 100, "cost": 0.5}}}


def test_a_section_with_an_unusual_name_is_written_as_toml_reads_it():
    checks = [passed_check("floor", 4, Source("réseau v1.2.kernel.tcp_floor"))]
    text = limits_text([Results(environment={"subject": {}}, checks=checks)])
    assert tomllib.loads(text) == {"réseau v1.2": {"kernel": {"tcp_floor": 2}}}


def bisect_speeds(speeds):
    """Bisect revisions that have these speeds. One with None cannot be measured."""

    def compare(new, old):
        if None in (speeds[new], speeds[old]):
            return "cannot tell"
        return "slow" if speeds[new] < 0.95 * speeds[old] else "good"

    return bisect(len(speeds), compare)


@given(st.integers(1, 20), st.integers(1, 20))
def test_bisection_finds_any_step(fast, slow):
    assert bisect_speeds([1.0] * fast + [0.8] * slow) == Finding([fast], confirmed=True)


@pytest.mark.parametrize(
    ("speeds", "finding"),
    [
        ([1, 1, 1], Finding([])),
        ([1, 0.98, 0.96, 0.94, 0.92], Finding([3])),  # a slope: no single step is to blame
        ([1, 1, None, 1, 0.8], Finding([4], confirmed=True)),
        ([1, 1, None, 0.8, 0.8], Finding([2, 3])),
        ([1, 1, None], Finding([1, 2])),
    ],
)
def test_bisection_blames_only_what_it_confirms(speeds, finding):
    assert bisect_speeds(speeds) == finding


def test_bisect_step_stops_git_on_a_fault_of_its_own(monkeypatch):
    def hang(*_):
        raise subprocess.TimeoutExpired("pytest", 1)

    monkeypatch.setattr(bisect_step, "run_comparison", hang)
    assert bisect_step.main(["--against=self"]) == 128
