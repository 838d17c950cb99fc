"""Use this machine as a target, with no run of the suite around it."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fabricbench.environments import environment_of
from fabricbench.host.lock import machine_lock
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.registry.limits_reader import load_limits
from fabricbench.sampling.run import Run
from fabricbench.target.facts import choose_datapath


@contextmanager
def local_run() -> Iterator[Run]:
    target = Target(choose_datapath("auto"))
    plan = Plan(target, load_limits(DEFAULT_LIMITS, None, environment_of(target).regime))
    with (
        machine_lock(print),
        tempfile.TemporaryDirectory() as logs,
        closing(Run(plan, Path(logs))) as run,
    ):
        yield run
