"""Run a user's tune script in each namespace, without letting it change the machine."""

import re
from functools import partial
from pathlib import Path

from fabricbench.agent import shield
from fabricbench.agent.fabric import LiveFabric
from fabricbench.errors import FabricError
from fabricbench.host import linux
from fabricbench.topology import HOST, Topology

# sysctl(8) exits 0 on a read-only key, and a script may go on after a failed write. Either would
# leave the fabric untuned, and the comparison a wrong green.
_REFUSAL = re.compile(
    r"^.*(?:(?:sysctl|/proc/|/sys/).*Read-only file system|permission denied on key"
    r'|sysctl: setting key "net\.core\.[rw]mem_'
    r"|/proc/sys/net/core/\w+'?: (?:No such file|Permission denied|Directory nonexistent)).*$",
    re.MULTILINE,
)
_FAILED_SYSCTL = re.compile(r"^sysctl: setting key.*", re.MULTILINE)


def tune(fabric: LiveFabric, script: Path) -> None:
    topology = fabric.topology
    for name, namespace in fabric.namespaces.items():
        is_endpoint = name in topology.endpoints
        environment = {
            **fabric.environment(name),
            "FABRICBENCH_FABRIC": topology.name,
            "FABRICBENCH_NODE": name,
            "FABRICBENCH_ROLE": _role(topology, name),
            "FABRICBENCH_INTERFACE": fabric.endpoint(name).interface if is_endpoint else "",
        }
        guard = partial(_isolate, name, protect_machine=not fabric.target.kernel)
        where = f"tune script {script} in {name}"
        try:
            process = namespace.spawn([script], environment, guard)
            output = process.finish(fabric.target.tune_timeout)
        except FabricError as error:
            _refuse_machine_wide(where, str(error))
            raise FabricError(f"{where}: {error}") from None
        _refuse_machine_wide(where, output)
        if failure := _FAILED_SYSCTL.search(output):
            raise FabricError(f"{where} did not take effect: {failure[0]}")


def _role(topology: Topology, namespace: str) -> str:
    switches = {node.network_namespace for node in topology.nodes if node.is_switch} or {HOST}
    if namespace in switches:
        return "switch"
    return "endpoint" if namespace in topology.endpoints else "other"


def _refuse_machine_wide(where: str, output: str) -> None:
    if refusal := _REFUSAL.search(output):
        raise FabricError(
            f"{where} was refused a machine-wide setting, which would change the machine and both "
            f"sides at once. Such tuning belongs in a guest (--kernel).\n    {refusal[0].strip()}"
        )


def _isolate(namespace: str, protect_machine: bool) -> None:
    linux.unshare(linux.NEW_MOUNT)
    if namespace != HOST:
        linux.mount_new("sysfs", "/sys")  # a sysfs shows the devices of whoever mounted it
    if protect_machine:
        shield.freeze_machine_settings()
