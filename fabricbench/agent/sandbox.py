"""One fabric's sandbox: new namespaces with an agent in them.

Their first process ends with the agent. The kernel then removes everything in the sandbox.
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
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        self.unanswered: deque[int] = deque()
        own_pids = os.open("/proc/self/ns/pid", os.O_RDONLY)
        linux.unshare(linux.NEW_PID)  # takes effect for the next child
        self._pid = os.fork()
        if not self._pid:
            _live_in_sandbox(theirs)
        linux.setns(own_pids)
        os.close(own_pids)
        theirs.close()

    def kill(self) -> None:
        os.kill(self._pid, signal.SIGKILL)

    def reap(self) -> None:
        """Returns once every process of the sandbox is gone."""
        os.waitpid(self._pid, 0)
        self.connection.close()


def _live_in_sandbox(connection: Connection) -> NoReturn:
    try:
        linux.unshare(linux.NEW_NET | linux.NEW_MOUNT | linux.NEW_UTS | linux.NEW_IPC)
        linux.keep_mounts_private()
        linux.mount_new("proc", "/proc")
        linux.mount_new("sysfs", "/sys")
        linux.mount_new("tmpfs", "/run")  # also hides the sockets of the user's own daemons
        SCRATCH.mkdir()
        os.environ["TMPDIR"] = str(SCRATCH)  # the user's may be under /run, and is in no container
        reset_inherited_settings()
        if agent_pid := os.fork():
            connection.close()
            # Docker and libvirt wait for daemons that they have detached to be reaped.
            while os.wait()[0] != agent_pid:
                pass
            os._exit(1)
        agent = FabricAgent()
        while True:
            connection.send(answer(agent, connection.recv()))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)
