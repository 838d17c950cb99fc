"""One fabric's sandbox: new namespaces with an agent in them.

The first process of the PID namespace ends when the agent does. The kernel then removes
everything in the sandbox.
"""

import os
import signal
import traceback
from collections import deque
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NoReturn

from fabricbench.agent.answering import answer
from fabricbench.agent.inheritance import reset_inherited_settings
from fabricbench.agent.service import FabricAgent
from fabricbench.host import linux
from fabricbench.model.images import SCRATCH


class Sandbox:
    """The server's handle on one sandbox. Making one forks the sandbox's first process."""

    def __init__(self) -> None:
        self.connection, agent_end = Pipe()
        self.unanswered: deque[int] = deque()
        """The serial numbers of the requests that wait for a reply, oldest first."""
        server_pid_namespace = os.open("/proc/self/ns/pid", os.O_RDONLY)
        linux.unshare(linux.NEW_PID)  # This takes effect for the next child.
        self._pid = os.fork()
        if self._pid == 0:
            _live_in_sandbox(agent_end)
        linux.setns(server_pid_namespace)
        os.close(server_pid_namespace)
        agent_end.close()

    def kill(self) -> None:
        os.kill(self._pid, signal.SIGKILL)

    def reap(self) -> None:
        """Wait until every process of the sandbox is gone."""
        os.waitpid(self._pid, 0)
        self.connection.close()


def _live_in_sandbox(connection: Connection) -> NoReturn:
    """Be the sandbox's first process: isolate it, fork the agent, and end when the agent does."""
    try:
        _isolate()
        agent_pid = os.fork()
        if agent_pid == 0:
            _answer_requests(connection)
        connection.close()
        # Reap orphans meanwhile: Docker and libvirt wait for that after they detach a daemon.
        while os.wait()[0] != agent_pid:
            pass
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def _isolate() -> None:
    """Enter the other new namespaces, and mount a private /proc, /sys and /run."""
    linux.unshare(linux.NEW_NET | linux.NEW_MOUNT | linux.NEW_UTS | linux.NEW_IPC)
    linux.keep_mounts_private()
    linux.mount_new("proc", "/proc")
    linux.mount_new("sysfs", "/sys")
    linux.mount_new("tmpfs", "/run")  # This also hides the sockets of the user's own daemons.
    SCRATCH.mkdir()
    # The user's TMPDIR may be under /run, and no container has it.
    os.environ["TMPDIR"] = str(SCRATCH)
    reset_inherited_settings()


def _answer_requests(connection: Connection) -> NoReturn:
    agent = FabricAgent()
    while True:
        connection.send(answer(agent, connection.recv()))
