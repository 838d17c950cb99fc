"""A small git repository whose build wraps the installed Open vSwitch."""

import subprocess

from fabricbench.host.ovs_installation import find_ovs

BUILD = """#!/bin/sh
set -e
echo "$(id -un) $(cat version)" >>"{log}"
[ ! -e broken ] || {{ echo "main.c:7: error: expected a miracle"; exit 2; }}
[ ! -e hangs ] || {{ sleep 600 & echo $! >"{log}.pid"; wait; }}
mkdir -p "$PREFIX/bin" "$PREFIX/libexec" "$PREFIX/share/openvswitch"
cp "{ovs.tool}" "{ovs.server}" "$PREFIX/bin"
cp "{ovs.switch}" "$PREFIX/libexec"
cp "{ovs.schema}" "$PREFIX/share/openvswitch"
cp wrapper "$PREFIX/bin/ovs-vswitchd"
"""
WRAPPER = '#!/bin/sh\n{}\nexec "${{0%/*}}/../libexec/ovs-vswitchd" "$@"\n'
# This tries until the sender's link is there, since the links are made while the switch starts.
SLOWDOWN = """until [ "$1" = --version ] ||
    tc -n left qdisc add dev eth0 root tbf rate 20mbit burst 8k latency 20ms
do sleep 0.01; done"""
PROJECT_WITH_PASSWORDS = """
ovs = "git:HEAD"
build = "./build.sh --password hunter2a"
label = { DB_PASS = "hunter2b and hunter2c", lab = "ssh://u:hunter2e@h" }
k = "ovs_chain"
bridges = 1
metrics = "tcp"
directions = "forward"
ip = 4
explain = "never"
tolerance = "80%"
"""


class Repo:
    """A repository of one commit, with a build script that logs who built which version."""

    def __init__(self, folder):
        self.path = folder / "my ovs é"
        self.log = folder / "builds.log"
        self.script = folder / "my build.sh"
        self.script.write_text(BUILD.format(log=self.log, ovs=find_ovs(None)))
        self.script.chmod(0o755)
        self.path.mkdir()
        self.git("init", "--initial-branch=main")
        self.write("wrapper", WRAPPER.format(""))
        self.commit("Start")
        self.options = f"--repo={self.path}", f"--build={self.script}"

    def git(self, *arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
        return subprocess.check_output(command, cwd=self.path, text=True).strip()

    def write(self, name, text=""):
        """Write an executable file into the working tree."""
        (self.path / name).write_text(text)
        (self.path / name).chmod(0o755)

    def slow_down(self):
        """Make the working tree's switch cap the sender at 20 Mbit/s."""
        self.write("wrapper", WRAPPER.format(SLOWDOWN))

    def commit(self, subject):
        """Commit the whole working tree, and return the commit's hash."""
        self.write("version", subject)
        self.git("add", "--all")
        self.git("commit", "--quiet", "-m", subject)
        return self.git("rev-parse", "HEAD")

    @property
    def builds(self):
        """The user and the version of each build so far, such as `root Start`."""
        return self.log.read_text().splitlines() if self.log.exists() else []

    def slow_down_with_passwords(self):
        """Commit a slow switch, with a password wherever a project can hold one."""
        self.write("fabricbench.toml", PROJECT_WITH_PASSWORDS)
        self.write("build.sh", self.script.read_text())
        self.slow_down()
        self.commit("Set the lab's password to hunter2d")

    def state(self):
        """Return the content and modification time of every file, git's own included."""
        files = [path for path in self.path.rglob("*") if path.is_file()]
        return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}
