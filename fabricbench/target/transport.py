"""Start a target's agent, on this kernel or in a guest, and hold the channel to it."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Protocol

from fabricbench.errors import NeedsRoot
from fabricbench.host.programs import killed_with_parent, require
from fabricbench.host.suite_folder import PACKAGE_PARENT

_PYTHON = ["env", f"PYTHONPATH={PACKAGE_PARENT}", sys.executable, "-P", "-m"]
AGENT = [*_PYTHON, "fabricbench.agent"]
EXISTING_NETWORKS_AGENT = [*_PYTHON, "fabricbench.agent.existing"]


class Transport(Protocol):
    """A running agent, on this kernel or in a guest, and the socket that leads to it."""

    channel: socket.socket

    def pause(self) -> None: ...
    def resume(self) -> None: ...
    def console_tail(self) -> str: ...
    def close(self) -> None: ...


def namespace_command() -> list[str]:
    """Return the command that runs a program in new namespaces. Raise if it does not work here."""
    unshare = [require("unshare"), "--pid", "--net", "--mount-proc", "--kill-child"]
    if os.geteuid():
        unshare.append("--map-root-user")
    trial = subprocess.run([*unshare, "true"], capture_output=True, text=True, timeout=60)
    if trial.returncode:
        raise NeedsRoot(
            f"namespaces cannot be made ({trial.stderr.strip()}): run it with sudo, "
            "and in a container add --privileged"
        )
    return unshare


class LocalTransport:
    """An agent that runs on this kernel, and is killed when pytest dies.

    An agent that builds fabrics is the first process of a PID namespace that holds all of its
    sandboxes, so the kernel then ends everything there.
    """

    def __init__(self, log: Path, agent: list[str]) -> None:
        self._log = log
        self.channel, agent_end = socket.socketpair()
        with agent_end, log.open("ab") as output:
            self._process = subprocess.Popen(
                killed_with_parent(*agent),
                stdin=agent_end.fileno(),
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for pytest, which then ends the agent in order.
            )

    def pause(self) -> None:
        """Do nothing, since an idle local target costs nothing."""

    def resume(self) -> None:
        """Do nothing, since a local target is never paused."""

    def console_tail(self) -> str:
        """Return the last lines of the agent's log."""
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-30:])

    def close(self) -> None:
        """Close the channel, which ends the agent, and kill the agent if it takes too long."""
        self.channel.close()
        try:
            self._process.wait(5)  # When this returns, the kernel has emptied the namespace.
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait(30)
