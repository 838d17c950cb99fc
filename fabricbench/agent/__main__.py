"""The agent's first process on a target. The channel to pytest is descriptor 0."""

import gc
import os
import pkgutil
import resource
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from fabricbench.agent import drivers, operations, probes, workloads
from fabricbench.agent.server import TargetServer

_MOST_FILES = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)
_NICENESS = -15


def _import_all_parts() -> None:
    """Import every driver, probe, operation and workload once, before any sandbox is forked."""
    for package in (drivers, probes, operations, workloads):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)


def _run_ahead_of_other_work() -> None:
    """Raise our priority, or a compiler beside the run would take whole turns from one side."""
    with suppress(OSError):  # We may lack the privilege, and in a guest there is no session.
        os.nice(_NICENESS)
        # That ranks us only within our session, which is our own. This ranks the session: sched(7).
        Path("/proc/self/autogroup").write_text(str(_NICENESS))


_import_all_parts()
# A large fabric has several descriptors for each of its namespaces.
resource.setrlimit(resource.RLIMIT_NOFILE, (_MOST_FILES, _MOST_FILES))
_run_ahead_of_other_work()
gc.freeze()  # The collector would otherwise copy every page in each sandbox.
TargetServer(Connection(os.dup(0))).serve()
