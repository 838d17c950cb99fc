import tomllib


def test_calibrate_writes_a_file_that_a_run_accepts_and_never_overwrites_one(suite):
    arguments = ("calibrate", "--runs=1", "--output", "mine.toml", "-k", "ovs_chain", "--bridges=1")
    assert "Wrote" in suite.call(*arguments).stdout
    (regime,) = tomllib.loads((suite.folder / "mine.toml").read_text())["ovs_chain"].values()
    ran = suite.one_bridge("--limits", "mine.toml")
    assert ran.results["checks"][0]["limit"] == regime["tcp_floor"] > 0
    assert suite.call(*arguments).returncode == 4


def test_bisect_step_speaks_gits_statuses(suite):
    def status(*more):
        quick = (
            "-k",
            "ovs_chain",
            "--bridges=1",
            "--metrics=tcp",
            "--directions=forward",
            "--ip=4",
        )
        return suite.call("bisect-step", *quick, *more).returncode

    assert status("--against=self", "--tolerance=95%") == 0
    assert status("--against=tune=none", suite.fault("flooding")) == 1
    assert status("--against=tune=none", f"--tune={suite.script('exit 1')}") == 125
    assert status("--against=self", "--ovs=/not/built") == 125
    assert status("--against=ovs=/mistyped") == 128
    assert status() == 128
