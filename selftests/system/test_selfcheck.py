"""`fabricbench selfcheck` measures the gate's error rates on this machine."""

import re


def test_selfcheck_detects_what_it_injects(suite):
    sizes = ("--pairs=2", "--slow-pairs=2", "--long-run=4")
    done = suite.call("selfcheck", *sizes, "--slowdown=60%", "--tolerance=30%")
    assert done.returncode == 0, done.stdout
    for line in ("false-alarm rate: 0 of 2", "detection rate: 2 of 2", "smallest tolerance: "):
        assert line in done.stdout
    assert re.search(r"median [\d.]+ s a verdict", done.stdout)
