"""What a run's targets have, for an experiment to leave out what they lack."""

import subprocess
from functools import cache

from fabricbench.errors import MissingPrerequisite
from fabricbench.host.cni import find_plugin
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.programs import require
from fabricbench.model.plan import Plan
from fabricbench.target.transport import namespace_command


def has_ovs(plan: Plan) -> bool:
    """Say whether every target of the run has an Open vSwitch."""
    try:
        for target in plan.targets:
            find_ovs(target.ovs)
    except MissingPrerequisite:
        return False
    return True


def has_ovn(plan: Plan) -> bool:
    """Say whether every target of the run has an OVN."""
    try:
        for target in plan.targets:
            find_ovn(target.ovn)
    except MissingPrerequisite:
        return False
    return True


def has_cni_plugins(plan: Plan, *names: str) -> bool:
    """Say whether all of these CNI plugins are installed."""
    try:
        for name in names:
            find_plugin(name, plan.target.cni_path)
    except MissingPrerequisite:
        return False
    return True


def has_link_kind(plan: Plan, kind: str) -> bool:
    """Say whether the target's kernel has a kind of link, such as `ipvlan`.

    A guest is taken to have it, since it would take a boot to find out.
    """
    return bool(plan.target.kernel) or _running_kernel_has(kind)


@cache
def _running_kernel_has(kind: str) -> bool:
    """Try to add such a link in a throwaway namespace, and see whether the kernel knows it."""
    try:
        argv = [*namespace_command(), require("ip"), "link", "add", "trial", "type", kind]
    except MissingPrerequisite:
        return False
    trial = subprocess.run(argv, capture_output=True, timeout=60, env={"LC_ALL": "C"})
    return b"Unknown device type" not in trial.stderr and b"not supported" not in trial.stderr
