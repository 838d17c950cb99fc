"""Two hosts with an sshd each, in namespaces that stand in for the machine."""

import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

# Beside the links that ssh uses, two paths join the hosts.
WIRING = """
for n in 1 2; do
    ip -n lab1 link add "data$n" type veth peer name "data$n" netns lab2
    for host in 1 2; do
        ip -n "lab$host" link set lo up
        ip -n "lab$host" address add "10.98.$n.$host/24" dev "data$n"
        ip -n "lab$host" address add "fd00:$n::$host/64" dev "data$n" nodad
        ip -n "lab$host" link set "data$n" up
    done
done
for host in lab1 lab2; do
    while ip -n $host address | grep -q -e tentative -e NO-CARRIER; do sleep 0.1; done
done
echo up
read -r _
"""
NAMESPACES = "--between=netns://lab1,netns://lab2"
FIRST_PATH = "10.98.1.1,10.98.1.2"
SECOND_PATH = "10.98.2.1,10.98.2.2"


class Lab:
    """A stand-in machine that holds the two hosts, as the namespaces lab1 and lab2."""

    def __init__(self, folder, unshare):
        self.folder = folder
        init_pid = Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children").read_text().strip()
        self.enter = ["nsenter", f"--target={init_pid}", "--net", "--mount", "--pid", "--wd"]
        """These words go before a command, so that it runs on the lab's machine."""
        config = f"?ssh_config={folder}/ssh_config"
        self.over_ssh = f"--between=ssh://root@lab-a{config},ssh://lab-b{config}"

    def sh(self, script):
        """Run a script on the lab's machine, and return its output."""
        return subprocess.check_output([*self.enter, "sh", "-ec", script], text=True)

    def cap(self, path, mbit):
        """Cap the rate of path 1 or 2, in both directions."""
        for host in ("lab1", "lab2"):
            self.sh(
                f"tc -n {host} qdisc replace dev data{path} root "
                f"tbf rate {mbit}mbit burst {mbit // 4}k latency 10ms"
            )

    @contextmanager
    def firewall(self, host, rule):
        """Apply one nftables rule to a host's incoming traffic during the block."""
        chain = "chain in { type filter hook input priority 0; " + rule + "; }"
        self.sh(f"ip netns exec {host} nft 'table inet lab {{ {chain}; }}'")
        try:
            yield
        finally:
            self.sh(f"ip netns exec {host} nft delete table inet lab")

    def kill_a_run(self, suite, before_the_kill=":"):
        """Start a run over ssh, and kill it once its generators run, from files with no name.

        `before_the_kill` is a script that runs on the lab's machine just before that.
        """
        command = suite.command("run", self.over_ssh, f"--addresses={FIRST_PATH}")
        noting_pid = ["sh", "-c", f'echo $$ >{suite.folder}/pid; exec "$@"', "-"]
        argv = [*self.enter, *noting_pid, *command, f"--results={suite.folder}/killed"]
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL):
            assert comes_true(lambda: len(self.generators()) > 2)  # Two are only the relays.
            assert all(program.endswith("(deleted)") for program in self.generators())
            self.sh(f"{before_the_kill}; kill -9 $(cat {suite.folder}/pid)")

    def generators(self):
        """Return the program file of each generator or relay that runs in the lab."""
        programs = self.sh("readlink /proc/[0-9]*/exe || :").splitlines()
        return [path for path in programs if "fabricbench-" in path or "/generator-" in path]


@contextmanager
def standing_lab(folder):
    """Give a Lab whose hosts and links are up. All of it vanishes after the block."""
    machine = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-e"]
    argv = [*machine, Path(__file__).with_name("two_machines.sh"), "sh", "-ec", WIRING]
    with subprocess.Popen(
        argv, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as unshare:
        assert unshare.stdout.readline() == "up\n"
        yield Lab(folder, unshare)


def comes_true(condition, seconds=60):
    """Poll a condition, and say whether it held in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True
