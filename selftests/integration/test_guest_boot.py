"""Real boots of the kernel that FABRICBENCH_TEST_KERNEL names."""

import os
import select
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from fabricbench.target.guest.machine import Guest
from fabricbench.target.images.kernel import find_kernel

KERNEL = os.environ.get("FABRICBENCH_TEST_KERNEL")
DEADLINE = 240
END_OF_ANSWER = b"\x04"

pytestmark = [
    pytest.mark.apart,
    pytest.mark.skipif(not KERNEL, reason="set FABRICBENCH_TEST_KERNEL to a kernel .deb"),
]

# This script runs each line from the channel, and answers with its output.
SHELL = r"""while read -r line; do (eval "$line") >&0 2>&0; printf '\004' >&0; done"""

OWNER_OF_A_PAUSED_GUEST = """
import sys
from pathlib import Path
from fabricbench.target.images.kernel import find_kernel
from fabricbench.target.guest.machine import Guest
guest = Guest(find_kernel(sys.argv[1]), ["cat"], instructions=True, console_log=Path(sys.argv[2]))
guest.pause()
print("paused", flush=True)
sys.stdin.read()
"""


def boot_shell(folder, *, instructions):
    """Boot a guest that runs each line that `ask` sends it."""
    guest = Guest(
        find_kernel(KERNEL),
        ["sh", "-c", SHELL],
        instructions=instructions,
        console_log=folder / "console, é.log",
    )
    guest.channel.settimeout(DEADLINE)
    return guest


def ask(guest, line):
    """Run a line of shell in the guest, and return its output."""
    guest.channel.sendall(f"{line}\n".encode())
    answer = b""
    while not answer.endswith(END_OF_ANSWER):
        received = guest.channel.recv(65536)
        assert received, guest.console_tail()
        answer += received
    return answer.removesuffix(END_OF_ANSWER).decode().strip()


class TestRunningGuest:
    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("guest")
        (folder / "from the machine").write_text("hello")
        return folder

    @pytest.fixture(scope="class")
    @classmethod
    def guest(cls, folder):
        with closing(boot_shell(folder, instructions=True)) as guest:
            yield guest

    def test_runs_the_given_kernel_as_root(self, guest):
        assert ask(guest, "uname -r; id -u").split() == [find_kernel(KERNEL).release, "0"]

    def test_the_channel_carries_more_than_its_buffers_hold(self, guest):
        assert ask(guest, "seq 200000").split() == [str(n) for n in range(1, 200001)]

    def test_the_root_is_read_only(self, guest):
        assert "Read-only file system" in ask(guest, "touch /etc/from-the-guest")

    def test_tmp_shows_the_machines_files_and_keeps_writes_to_itself(self, guest, folder):
        assert ask(guest, f"cat '{folder}/from the machine'") == "hello"
        written = Path(f"/tmp/from-guest-{os.getpid()}")
        assert ask(guest, f"echo kept | tee /run/kept >{written}; cat {written}") == "kept"
        assert not written.exists()

    def test_has_no_network_card(self, guest):
        assert ask(guest, "ls /sys/class/net") == "lo"

    def test_has_cgroup_v2(self, guest):
        assert ask(guest, "stat -f -c %T /sys/fs/cgroup") == "cgroup2fs"

    def test_the_kernel_loads_modules_on_demand(self, guest):
        assert ask(guest, "unshare --net ip link add br0 type bridge") == ""
        assert {"openvswitch", "veth", "bridge"} <= set(ask(guest, "ls /sys/module").split())

    def test_the_clock_starts_late_enough_for_ovs_to_count_cpus(self, guest):
        offsets = ask(guest, "cat /proc/self/timens_offsets").split()
        assert int(offsets[offsets.index("monotonic") + 1]) >= 10

    def test_a_paused_guest_answers_once_resumed(self, guest):
        ask(guest, "true")
        guest.pause()
        guest.channel.sendall(b"true\n")
        answered_while_paused, _, _ = select.select([guest.channel], [], [], 1)
        guest.resume()
        assert not answered_while_paused
        assert guest.channel.recv(1) == END_OF_ANSWER


def test_a_panic_ends_the_channel_and_shows_on_the_console(tmp_path):
    with closing(boot_shell(tmp_path, instructions=False)) as guest:
        guest.channel.sendall(b"echo c >/proc/sysrq-trigger\n")
        assert guest.channel.recv(1) == b""
        assert "Kernel panic" in guest.console_tail()
        guest.pause()


def test_nothing_outlives_a_killed_owner(tmp_path):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", OWNER_OF_A_PAUSED_GUEST, KERNEL, tmp_path / "console.log"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(temporary)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as owner:
        assert select.select([owner.stdout], [], [], DEADLINE)[0]
        assert owner.stdout.readline() == b"paused\n"
        qemu_pid = int(Path(f"/proc/{owner.pid}/task/{owner.pid}/children").read_text())
        qemu = os.pidfd_open(qemu_pid)
        owner.kill()
    ended, _, _ = select.select([qemu], [], [], DEADLINE)
    os.close(qemu)
    assert ended
    assert not list(temporary.iterdir())
