"""The agent's first process on a target. The channel to pytest is descriptor 0."""

import gc
import os
import pkgutil
import resource
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from fabricbench.agent import drivers, operations, probes
from fabricbench.agent.server import TargetServer

_MOST_FILES = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)
_AHEAD_OF_OTHER_WORK = -15

# Sandboxes are forked from here, so the slow imports are paid for once.
for package in (drivers, probes, operations):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
# A large fabric has several descriptors for each of its namespaces.
resource.setrlimit(resource.RLIMIT_NOFILE, (_MOST_FILES, _MOST_FILES))
# A compiler beside the run would otherwise take whole turns from one side or the other.
with suppress(OSError):  # without the privilege, or in a guest, where it has no session
    os.nice(_AHEAD_OF_OTHER_WORK)
    # That ranks us only within our session, which is our own. This ranks the session: sched(7).
    Path("/proc/self/autogroup").write_text(str(_AHEAD_OF_OTHER_WORK))
gc.freeze()  # the collector would otherwise copy every page in each sandbox
TargetServer(Connection(os.dup(0))).serve()
