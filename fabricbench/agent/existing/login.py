"""Reach an end, and start the generator's relay there, leaving no file."""

import os
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fabricbench.errors import FabricError
from fabricbench.host.compiled import GENERATOR, find_generator
from fabricbench.host.programs import killed_with_parent, output_of, require
from fabricbench.model.existing import End

_MACHINE = "fabricbench-machine"
# This script prints the end's architecture after that marker, then reads the generator's size and
# its bytes, and runs it. It is one command, so that the shell has read all of it before the
# generator follows. The file loses its name before its first byte comes. Running it while it is
# still empty finds out a `noexec` mount.
_BOOTSTRAP = f"""{{
for folder in /tmp /dev/shm /var/tmp "$HOME" /dev; do
    file=$folder/.fabricbench-$$
    (umask 077 && set -C && : >"$file") 2>/dev/null || continue
    chmod 700 "$file" && "$file" 2>/dev/null && exec 3>"$file" 4<"$file" && is_open=1
    rm -f "$file"
    [ "$is_open" ] && break
done
[ "$is_open" ] || {{ echo "no folder is both writable and executable" >&2; exit 126; }}
echo; echo {_MACHINE} "$(uname -sm)"
read -r size && head -c "$size" >&3 && exec 3>&- && exec /proc/self/fd/4 relay
exit 1
}}
"""
_CANNOT_RUN = (126, 127)  # A shell exits with these if a program is not executable or not found.
_SECONDS_TO_LOG_IN = 15
_LONGEST_LINE = 1 << 20
_HINTS = {
    "Permission denied (": "it must let you in by key, without a password",
    "Host key verification failed": "log in once by hand, to accept its key",
}


class Login:
    """A command such as `ssh` that leads to an end, and the lines that are exchanged with it."""

    def __init__(self, end: End, argv: list[str]) -> None:
        self.end = end
        self._channel, child_end = socket.socketpair()
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as we do)
        self._unread = b""
        with child_end:
            self.process = subprocess.Popen(
                killed_with_parent(*argv),
                stdin=child_end.fileno(),
                stdout=child_end.fileno(),
                stderr=self._stderr,
                env=os.environ | {"LC_ALL": "C"},
            )

    def send(self, data: bytes) -> None:
        with suppress(OSError):  # The command has ended. The next read will find that.
            self._channel.sendall(data)

    def line(self, deadline: float) -> str | None:
        """Return the next line, or None at the deadline. Raise if the connection is lost."""
        while b"\n" not in self._unread:
            self._channel.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                received = self._channel.recv(1 << 16)
            except TimeoutError:
                return None
            except OSError:
                received = b""
            if not received or len(self._unread) > _LONGEST_LINE:
                raise self._give_up("closed the connection")
            self._unread += received
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace")

    def lines(self) -> Iterator[str]:
        """Yield the lines of an answer that is due now, and raise once a login's time is up."""
        seconds = self.end.timeout + _SECONDS_TO_LOG_IN
        deadline = time.monotonic() + seconds
        while (line := self.line(deadline)) is not None:
            yield line
        raise self._give_up(f"did not answer within {seconds} s")

    def _give_up(self, symptom: str) -> FabricError:
        """Kill the command, and return an error with its last complaint, or else the symptom."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.5)
        self.process.kill()
        self._stderr.seek(0)
        complaints = self._stderr.read().decode(errors="replace").strip().splitlines()
        reason = complaints[-1].strip().rstrip(".")[:300] if complaints else f"it {symptom}"
        hints = [hint for words, hint in _HINTS.items() if words in reason]
        return FabricError("; ".join([f"{self.end} cannot be used: {reason}", *hints]))


def log_in(end: End) -> Login:
    """Start the generator's relay at an end, and return the login that leads to it."""
    if end.scheme == "netns":
        namespace = Path("/run/netns", end.name)
        if not namespace.exists():
            raise FabricError(f"{end} cannot be used: `ip netns` has no such namespace")
        return _in_namespace(end, namespace)
    login = Login(end, command_at(end, ["sh"]))
    try:
        _send_generator(login)
    except FabricError:
        if end.scheme == "docker" and login.process.wait() in _CANNOT_RUN:
            # The image has no shell or no writable folder, so join only its network.
            return _in_namespace(end, _namespace_of_container(end))
        raise
    return login


def command_at(end: End, argv: list[str]) -> list[str]:
    """Return the command that runs `argv` at an end, through ssh or `docker exec`."""
    if end.scheme == "ssh":
        return [*_ssh(end), shlex.join(argv)]  # ssh hands its command to a shell.
    return [*_docker_exec(end), *argv]


def _ssh(end: End) -> list[str]:
    """Return an ssh command, up to its host, that never prompts and leaves nothing open."""
    settings = {
        "BatchMode": "yes",
        "ConnectTimeout": end.timeout,
        "ServerAliveInterval": 5,
        "ControlMaster": "no",  # Use a master that the user has opened, but start none.
        "ClearAllForwardings": "yes",
        "RemoteCommand": "none",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    flags = {"-l": end.user, "-p": end.port, "-F": end.ssh_config, "-i": end.ssh_identity_file}
    for flag, value in flags.items():
        if value:
            options += [flag, str(value)]
    return [require("ssh"), "-T", *options, "--", end.name]


def _docker_exec(end: End) -> list[str]:
    user = [f"--user={end.user}"] if end.user else []
    return [require("docker"), "exec", "--interactive", *user, "--", end.name]


def _namespace_of_container(end: End) -> Path:
    """Return the network namespace of a container that runs on this machine.

    The process must have the container's id among its mounts. An engine on another machine would
    give a process id that leads to some unrelated process here.
    """
    inspect = ("container", "inspect", "--format={{.State.Pid}} {{.Id}}", "--", end.name)
    pid, container_id = output_of("docker", *inspect).decode().split()
    with suppress(OSError):
        if container_id in Path(f"/proc/{pid}/mountinfo").read_text():
            return Path(f"/proc/{pid}/ns/net")
    raise FabricError(
        f"{end} cannot be used: it has no shell or no writable folder, and is not on this machine"
    )


def _in_namespace(end: End, namespace: Path) -> Login:
    """Run this machine's own generator as the relay, in a network namespace."""
    return Login(end, [require("nsenter"), f"--net={namespace}", str(find_generator()), "relay"])


def _send_generator(login: Login) -> None:
    """Send the shell at an end the generator for its architecture, which then runs as the relay."""
    login.send(_BOOTSTRAP.encode())
    # A login may print a greeting first.
    marked_line = next(line for line in login.lines() if line.startswith(_MACHINE))
    machine = marked_line.removeprefix(_MACHINE).strip()
    generators = {}
    for file in GENERATOR.parent.glob("generator-*"):
        architecture = file.name.removeprefix("generator-")
        generators[f"Linux {architecture}"] = file
    if machine not in generators:
        login.process.kill()
        raise FabricError(
            f"{login.end} cannot be used: it is {machine}, and the generator is built for "
            + " and ".join(sorted(generators))
        )
    program = generators[machine].read_bytes()
    login.send(f"{len(program)}\n".encode() + program)
