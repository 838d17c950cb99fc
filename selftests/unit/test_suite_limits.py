"""The limits of a user's own suite: which file is found, and which keys it may have."""

from types import SimpleNamespace

import pytest

from fabricbench.api import BadInput, Metric
from fabricbench.host.suite_folder import SUITE
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.model.tolerances import limit_of_change
from fabricbench.model.workloads import Load, Workload
from fabricbench.plugin.suite_limits import limits_by_file, section_of
from fabricbench.registry.catalog import KNOWN_METRICS, METRICS

WITH_OWN = METRICS | {"rtt": Metric("rtt", "µs", higher_is_better=False)}


@pytest.fixture
def load_all(tmp_path):
    """Return a function that writes a suite's files, and gives each test file's limits."""
    root = tmp_path / "root"

    def load_all(files, tests, has_ini=True, rootpath=root):
        for name, text in {"perf/test_router.py": "", **files}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        options = {"python_files": ["test_*.py"], "norecursedirs": [".*"]}
        config = SimpleNamespace(rootpath=rootpath, inipath=has_ini, getini=options.get)
        overrides = root / "mine.toml" if "mine.toml" in files else None
        paths = [root / test for test in tests]
        by_file = limits_by_file(config, paths, overrides, "kernel", WITH_OWN)
        return [limits.section(section_of(test)) for test, limits in by_file.items()]

    return load_all


@pytest.fixture
def load(load_all):
    """Return a function that writes a suite's files, and gives perf/test_router.py's limits."""

    def load(files, **options):
        (limits,) = load_all(files, ["perf/test_router.py"], **options)
        return limits

    return load


@pytest.mark.parametrize("name", ["limits.toml", "perf/limits.toml", "mine.toml"])
@pytest.mark.parametrize("has_ini", [True, False])
def test_a_file_beside_the_tests_above_them_or_given_has_their_section(load, name, has_ini):
    text = "[router]\nrouted_share = 0.4\nnat_cost = 2\nspare = 1\nkernel.rtt_ceiling = 9"
    limits = load({name: text}, has_ini=has_ini)
    assert (limits.routed_share, limits["nat_cost"], limits.floor("rtt")) == (0.4, 2, 9)
    assert limits.floor("tcp") == 4  # the default


def test_a_file_beside_the_conftest_holds_wherever_the_run_starts(load, tmp_path):
    files = {"conftest.py": "", "limits.toml": "[router]\nfrom_a_fixture = 9"}
    assert load(files, has_ini=False, rootpath=tmp_path / "root/perf").from_a_fixture == 9


def test_a_given_file_beats_the_suites_which_beats_the_defaults(load):
    of_suite = "[router.kernel]\nrouted_share = 0.4\ntcp_floor = 1"
    limits = load({"limits.toml": of_suite, "mine.toml": "[router]\nrouted_share = 0.7"})
    assert (limits.routed_share, limits.floor("tcp")) == (0.7, 1)


def test_a_file_above_the_root_folder_or_beside_no_test_is_not_the_suites(load):
    elsewhere = dict.fromkeys(("../limits.toml", "config/limits.toml"), "[floors]\ntcp_floor = 1")
    assert load(elsewhere).floor("tcp") == 4


@pytest.mark.parametrize("name", ["perf/limits.toml", "mine.toml"])
def test_one_file_of_a_suite_runs_with_the_limits_of_all(load, name):
    files = {"other/test_nat.py": "", name: "[nat]\ntcp_floor = 1"}
    assert load(files).section("nat").tcp_floor == 1


def test_a_folders_limits_never_reach_a_test_outside_it(load_all):
    files = {f"{n}/limits.toml": f"[floors]\ntcp_floor = {n}" for n in (1, 2)}
    tests = ["1/test_a.py", "2/test_b.py", "perf/test_router.py", SUITE / "tests/test_ovs_chain.py"]
    assert [limits.floor("tcp") for limits in load_all(files, tests)] == [1, 2, 4, 4]


def test_a_given_file_may_add_a_key_but_not_one_like_a_key_of_the_suites(load):
    of_suite = {"limits.toml": "[router]\nhop1_cost = 1\nhop2_cost = 2"}
    limits = load(of_suite | {"mine.toml": "[router.kernel]\nhop2_cost = 3\nnat_share = 4"})
    assert (limits.hop1_cost, limits.hop2_cost, limits.nat_share) == (1, 3, 4)
    with pytest.raises(BadInput, match=r"mine\.toml: .* the nearest is router\.hop2_cost"):
        load(of_suite | {"mine.toml": "[router]\nhop2_cots = 3"})


def test_own_keys_are_unread_until_a_test_asks_for_them(load):
    text = "[floors]\nspare = 1\n[router]\ntcp_min = 9\nudp_floor = 1\nuserspace.nat_cost = 2"
    limits = load({"limits.toml": text})
    assert limits.unread() == {"floors.spare", "router.tcp_min", "router.nat_cost"}
    assert (limits.spare, limits.get("nat_cost"), limits.floor("tcp")) == (1, None, 4)
    assert limits.unread() == {"router.tcp_min"}


def test_reading_a_key_that_no_file_has_names_the_nearest(load):
    limits = load({"limits.toml": "[router]\nrouted_shar = 0.4"})
    with pytest.raises(AttributeError, match=r"no limit routed_share .* nearest is routed_shar$"):
        _ = limits.routed_share


@pytest.mark.parametrize("name", ["limits.toml", "mine.toml"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[router]\ntcp_flor = 9", r"nearest is router\.tcp_floor\. A key of your own"),
        ("[router]\nTCP_floor = 9", r"nearest is router\.tcp_floor"),
        ("[floors]\ntcp-floor = 9", r"nearest is floors\.tcp_floor"),
        ("[ovs_chain]\nanything = 9", r"unknown key ovs_chain\.anything"),
        ("[routr]\ntcp_floor = 9", r"nearest is router\.tcp_floor\. A section of your own"),
        ("[router.kernal]\ntcp_floor = 9", r"nearest is router\.kernel\.tcp_floor"),
        ("[tolerance]\nrt = 0.1", r"nearest is tolerance\.rtt$"),
        ("tcp_floor = 9", "unknown key tcp_floor"),
    ],
)
def test_a_mistyped_or_misplaced_key_is_refused(load, name, text, message):
    with pytest.raises(BadInput, match=f"{name}: .*{message}"):
        load({name: text})


def tolerance_of(limits, metric, option=None, form="quiet"):
    plan = Plan(Target("kernel"), limits, tolerance=option)
    workload = Workload(metric.name, (metric,))
    return round(1 - limit_of_change(plan, workload, metric, Load(metric.name, form)), 3)


@pytest.mark.parametrize(
    ("metric", "tolerances"),
    [
        (Metric("rtt", "µs"), [0.25, 0.25, 0.5]),
        (Metric("rtt", "µs", tolerance=0.4), [0.25, 0.25, 0.5]),
        (Metric("jitter", "µs", tolerance=0.4), [0.4, 0.4, 0.5]),
        (METRICS["tcp"], [0.05, 0.01, 0.5]),
    ],
)
def test_a_file_beats_a_declared_tolerance_and_the_option_only_widens_those(
    load, metric, tolerances
):
    limits = load({"limits.toml": "[tolerance]\nrtt = 0.25"})
    assert [tolerance_of(limits, metric, option) for option in (None, 0.01, 0.5)] == tolerances


def test_the_most_specific_key_of_a_file_decides(load):
    keys = "operation_gap = 0.1\nrestart_gap = 0.2\ntcp = 0.3\novsdb_sets_gap = 0.4"
    limits = load({"limits.toml": f"[tolerance]\n{keys}"})
    names = ("upgrade_gap", "restart_gap", "restart_cpu", "tcp")
    assert [tolerance_of(limits, KNOWN_METRICS[name]) for name in names] == [0.1, 0.2, 0.25, 0.3]
    assert tolerance_of(limits, METRICS["tcp"], form="unconstrained") == 0.15
