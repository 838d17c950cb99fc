"""This machine as a site, with no run of the suite around it."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fabricbench.lab import Lab
from fabricbench.limits import load_limits
from fabricbench.lock import machine_lock
from fabricbench.plan import Plan
from fabricbench.site import Site
from fabricbench.site_facts import choose_datapath
from fabricbench.suite_folder import DEFAULT_LIMITS


@contextmanager
def local_lab() -> Iterator[Lab]:
    site = Site(choose_datapath("auto"))
    plan = Plan(site, load_limits(DEFAULT_LIMITS, None, site.regime))
    with (
        machine_lock(print),
        tempfile.TemporaryDirectory() as logs,
        closing(Lab(plan, Path(logs))) as lab,
    ):
        yield lab
