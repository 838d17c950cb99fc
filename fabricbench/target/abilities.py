"""What a run's targets have, for an experiment to leave out what they lack."""

import subprocess
from collections.abc import Callable
from functools import cache

from fabricbench.errors import MissingPrerequisite
from fabricbench.host.cni import find_plugin
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.programs import require
from fabricbench.model.plan import Plan
from fabricbench.target.transport import namespace_command


def has_ovn(plan: Plan) -> bool:
    return _succeeds(lambda: [find_ovn(each.ovn) for each in plan.targets])


def has_cni_plugins(plan: Plan, *names: str) -> bool:
    return _succeeds(lambda: [find_plugin(each, plan.target.cni_path) for each in names])


def has_link_kind(plan: Plan, kind: str) -> bool:
    """Such as `ipvlan`. A guest is taken to have it, since it would take a boot to find out."""
    return bool(plan.target.kernel) or _running_kernel_has(kind)


@cache
def _running_kernel_has(kind: str) -> bool:
    return _succeeds(lambda: _require_link_kind(kind))


def _require_link_kind(kind: str) -> None:
    argv = [*namespace_command(), require("ip"), "link", "add", "trial", "type", kind]
    tried = subprocess.run(argv, capture_output=True, timeout=60, env={"LC_ALL": "C"})
    if b"Unknown device type" in tried.stderr or b"not supported" in tried.stderr:
        raise MissingPrerequisite(kind)


def _succeeds(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except MissingPrerequisite:
        return False
    return True
