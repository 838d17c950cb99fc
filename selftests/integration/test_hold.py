"""--hold keeps a failed test's fabric up, for the user to look into."""

import re
import shlex
import subprocess
from itertools import takewhile

import pytest


@pytest.mark.apart
def test_a_failed_fabric_is_held_with_a_shell_for_each_node(suite, monkeypatch):
    monkeypatch.setenv("SHELL", "sh")
    impossible = suite.file("[ovs_chain]\ntcp_floor = 100000")
    command = suite.command("run", "-k", "ovs_chain", "--bridges=1", f"--limits={impossible}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--hold"], cwd=suite.folder, **pipes) as run:
        printed = "".join(takewhile(lambda line: "It is held" not in line, run.stdout))
        assert re.search(r"tcp is [\d.]+ Gbit/s \(.*\); it must be at least 100000 Gbit/s", printed)
        shells = dict(re.findall(r"^  (\w+): (nsenter .*)$", printed, re.MULTILINE))
        assert shells.keys() == {"host", "left", "right"}

        def in_shell_of(node, script):
            argv = shlex.split(shells[node])
            return subprocess.run(argv, input=script, text=True, capture_output=True, timeout=60)

        assert in_shell_of("host", "ovs-appctl ofproto/list").stdout == "br1\n"
        assert in_shell_of("left", "ping -c1 -w5 10.77.0.2").returncode == 0
        run.communicate("\n", timeout=120)
    assert run.returncode == 1
    assert in_shell_of("left", "true").returncode != 0
