"""The limits of a user's own suite: which file is found, and which keys it may have."""

from types import SimpleNamespace

import pytest

from fabricbench.api import BadInput, Metric
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.limits_reader import load_limits
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.model.workloads import METRICS, Load
from fabricbench.plugin.suite_limits import own_suite

TEST = 'limits.routed_share, limits.floor("tcp"), limits[f"{way}_cost"], limits.get("spare")'
WITH_OWN = METRICS | {"rtt": Metric("rtt", "µs", higher_is_better=False)}


class Config:
    """As much of pytest's as is asked."""

    def __init__(self, root, args, limits):
        self.args, self.rootpath = args, root
        self.invocation_params = SimpleNamespace(dir=root)
        self.option = SimpleNamespace(limits=limits)
        self.getini = {"python_files": ["test_*.py"], "norecursedirs": [".*"]}.get


@pytest.fixture
def load(tmp_path):
    def load(files, args=(".",)):
        for name, text in {"perf/test_router.py": TEST, **files}.items():
            (tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "root" / name).write_text(text)
        overrides = tmp_path / "root/mine.toml" if "mine.toml" in files else None
        suite = own_suite(Config(tmp_path / "root", args, overrides))
        return load_limits(DEFAULT_LIMITS, overrides, "kernel", suite, WITH_OWN).section("router")

    return load


@pytest.mark.parametrize("name", ["limits.toml", "perf/limits.toml", "mine.toml"])
@pytest.mark.parametrize("args", [["."], ["perf"], ["perf/test_router.py::test_it[a/b]"]])
def test_a_file_beside_the_tests_above_them_or_given_has_their_section(load, name, args):
    text = "[router]\nrouted_share = 0.4\nnat_cost = 2\nspare = 1\nkernel.rtt_ceiling = 9"
    limits = load({name: text}, args)
    assert (limits.routed_share, limits["nat_cost"], limits.floor("rtt")) == (0.4, 2, 9)
    assert limits.floor("tcp") == 4  # the default


def test_a_given_file_beats_the_suites_which_beats_the_defaults(load):
    own = "[router.kernel]\nrouted_share = 0.4\ntcp_floor = 1"
    limits = load({"limits.toml": own, "mine.toml": "[router]\nrouted_share = 0.7"})
    assert (limits.routed_share, limits.floor("tcp")) == (0.7, 1)


def test_a_file_above_the_root_folder_or_beside_no_test_is_not_the_suites(load):
    elsewhere = dict.fromkeys(("../limits.toml", "config/limits.toml"), "[floors]\ntcp_floor = 1")
    assert load(elsewhere).floor("tcp") == 4


def test_one_file_of_a_suite_runs_with_the_limits_of_all(load):
    files = {"perf/test_nat.py": "", "perf/limits.toml": "[nat]\ntcp_floor = 1"}
    assert load(files, ["perf/test_router.py"]).section("nat").tcp_floor == 1


def test_two_suites_limits_are_never_mixed(load):
    files = {f"{each}/limits.toml": "[floors]\ntcp_floor = 1" for each in ("perf", "other")}
    with pytest.raises(BadInput, match=r"other/limits.toml and .*perf/limits.toml"):
        load(files | {"other/test_x.py": ""})


@pytest.mark.parametrize("name", ["limits.toml", "mine.toml"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[router]\ntcp_flor = 9", r"nearest is router\.tcp_floor\. A key of your own"),
        ("[router]\nfloor = 9", r"unknown key router\.floor"),
        ("[routr]\ntcp_floor = 9", r"nearest is router\.tcp_floor\. A section of your own"),
        ("[router.kernal]\ntcp_floor = 9", r"nearest is router\.kernel\.tcp_floor"),
        ("[tolerance]\nrt = 0.1", r"nearest is tolerance\.rtt$"),
        ("tcp_floor = 9", "unknown key tcp_floor"),
    ],
)
def test_a_key_that_nothing_would_read_is_refused(load, name, text, message):
    with pytest.raises(BadInput, match=f"{name}: .*{message}"):
        load({name: text})


def test_a_metric_may_have_its_own_tolerance_which_the_option_only_widens(load):
    limits = load({"limits.toml": "[tolerance]\nrtt = 0.25"})

    def allowed(metric, option):
        plan = Plan(Target("kernel"), limits, tolerance=option)
        return round(1 - plan.limit_of_change(metric, Load(metric, "quiet")), 3)

    assert [allowed("rtt", each) for each in (None, 0.01, 0.5)] == [0.25, 0.25, 0.5]
    assert [allowed("tcp", each) for each in (None, 0.01, 0.5)] == [0.05, 0.01, 0.5]
