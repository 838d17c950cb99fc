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
from fabricbench.host.generator import GENERATOR, find_generator
from fabricbench.host.programs import dying_with_us, output_of, require
from fabricbench.model.existing import End

_MACHINE = "fabricbench-machine"
# One command, so that the shell has read all of it before the program follows. The file has lost
# its name before its first byte comes. Running it while empty finds out a `noexec` mount.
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
_CANNOT_RUN = (126, 127)
_SECONDS_TO_LOG_IN = 15
_LONGEST_LINE = 1 << 20
_HINTS = {
    "Permission denied (": "it must let you in by key, without a password",
    "Host key verification failed": "log in once by hand, to accept its key",
}


class Login:
    """Lines to and from a program at an end."""

    def __init__(self, end: End, argv: list[str]) -> None:
        self.end = end
        self._channel, theirs = socket.socketpair()
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as we do)
        self._unread = b""
        with theirs:
            self.process = subprocess.Popen(
                dying_with_us(*argv),
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._complaints,
                env=os.environ | {"LC_ALL": "C"},
            )

    def send(self, data: bytes) -> None:
        with suppress(OSError):  # it has ended, which the next read finds
            self._channel.sendall(data)

    def line(self, deadline: float) -> str | None:
        """None once the time is up."""
        while b"\n" not in self._unread:
            self._channel.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                more = self._channel.recv(1 << 16)
            except TimeoutError:
                return None
            except OSError:
                more = b""
            if not more or len(self._unread) > _LONGEST_LINE:
                raise self.lost("closed the connection")
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace")

    def lines(self) -> Iterator[str]:
        """Those that are due at once."""
        seconds = self.end.timeout + _SECONDS_TO_LOG_IN
        deadline = time.monotonic() + seconds
        while (line := self.line(deadline)) is not None:
            yield line
        raise self.lost(f"did not answer within {seconds} s")

    def lost(self, how: str) -> FabricError:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.5)
        self.process.kill()
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").strip().splitlines()
        said = lines[-1].strip().rstrip(".")[:300] if lines else f"it {how}"
        hints = [hint for symptom, hint in _HINTS.items() if symptom in said]
        return FabricError("; ".join([f"{self.end} cannot be used: {said}", *hints]))


def log_in(end: End) -> Login:
    if end.scheme == "netns":
        if not (namespace := Path("/run/netns", end.name)).exists():
            raise FabricError(f"{end} cannot be used: `ip netns` has no such namespace")
        return _in_namespace(end, namespace)
    login = Login(end, command_at(end, ["sh"]))
    try:
        _send_generator(login)
    except FabricError:
        if end.scheme == "docker" and login.process.wait() in _CANNOT_RUN:  # an image with no shell
            return _in_namespace(end, _namespace_of_container(end))
        raise
    return login


def command_at(end: End, argv: list[str]) -> list[str]:
    """ssh hands its command to a shell."""
    return [*_ssh(end), shlex.join(argv)] if end.scheme == "ssh" else [*_docker_exec(end), *argv]


def _ssh(end: End) -> list[str]:
    settings = {
        "BatchMode": "yes",
        "ConnectTimeout": end.timeout,
        "ServerAliveInterval": 5,
        "ControlMaster": "no",  # one that the user has opened is used, and none is left
        "ClearAllForwardings": "yes",
        "RemoteCommand": "none",
    }
    given = {"-l": end.user, "-p": end.port, "-F": end.ssh_config, "-i": end.ssh_identity_file}
    options = [f"-o{name}={value}" for name, value in settings.items()]
    options += [word for flag, value in given.items() if value for word in (flag, str(value))]
    return [require("ssh"), "-T", *options, "--", end.name]


def _docker_exec(end: End) -> list[str]:
    user = [f"--user={end.user}"] if end.user else []
    return [require("docker"), "exec", "--interactive", *user, "--", end.name]


def _namespace_of_container(end: End) -> Path:
    """Its processes name it, so that another machine's engine cannot lead us into one of ours."""
    asked = ("container", "inspect", "--format={{.State.Pid}} {{.Id}}", "--", end.name)
    pid, identity = output_of("docker", *asked).decode().split()
    with suppress(OSError):
        if identity in Path(f"/proc/{pid}/mountinfo").read_text():
            return Path(f"/proc/{pid}/ns/net")
    raise FabricError(
        f"{end} cannot be used: it has no shell or no writable folder, and is not on this machine"
    )


def _in_namespace(end: End, namespace: Path) -> Login:
    return Login(end, [require("nsenter"), f"--net={namespace}", str(find_generator()), "relay"])


def _send_generator(login: Login) -> None:
    login.send(_BOOTSTRAP.encode())
    line = next(each for each in login.lines() if each.startswith(_MACHINE))  # past any greeting
    machine = line.removeprefix(_MACHINE).strip()
    carried = {
        f"Linux {each.name.partition('-')[2]}": each
        for each in GENERATOR.parent.glob("generator-*")
    }
    if machine not in carried:
        login.process.kill()
        raise FabricError(
            f"{login.end} cannot be used: it is {machine}, and the generator is built for "
            + " and ".join(sorted(carried))
        )
    program = carried[machine].read_bytes()
    login.send(b"%d\n" % len(program) + program)
