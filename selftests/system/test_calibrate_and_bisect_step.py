"""`calibrate` and `bisect-step`, each of which takes several real runs."""

import tomllib

from selftests.common_options import ONE_WAY


def test_calibrate_writes_a_file_that_a_run_accepts_and_never_overwrites_one(suite):
    arguments = ("calibrate", "--runs=1", "--output", "mine.toml", "-k", "ovs_chain", "--bridges=1")
    assert "Wrote" in suite.call(*arguments).stdout
    (of_this_datapath,) = tomllib.loads((suite.folder / "mine.toml").read_text())[
        "ovs_chain"
    ].values()
    ran = suite.one_bridge("--limits", "mine.toml")
    assert ran.results["checks"][0]["limit"] == of_this_datapath["tcp_floor"] > 0
    assert suite.call(*arguments).returncode == 4


def test_bisect_step_exits_with_the_statuses_that_git_bisect_expects(suite):
    good, bad, skip, abort = 0, 1, 125, 128

    def status(*options):
        selection = ("-k", "ovs_chain", "--bridges=1", "--metrics=tcp", *ONE_WAY)
        return suite.call("bisect-step", *selection, *options).returncode

    assert status("--against=self", "--tolerance=95%") == good
    assert status("--against=tune=none", suite.fault("flooding")) == bad
    assert status("--against=tune=none", f"--tune={suite.script('exit 1')}") == skip
    assert status("--against=self", "--ovs=/not/built") == skip
    assert status("--against=ovs=/mistyped") == abort
    assert status() == abort
