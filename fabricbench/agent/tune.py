"""Run a user's tune script in each namespace, without letting it change the machine."""

import re
import tempfile
from functools import partial
from pathlib import Path

from fabricbench.agent import shield
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.program import with_log
from fabricbench.errors import FabricError
from fabricbench.model.images import SCRATCH
from fabricbench.model.text import printable
from fabricbench.topology import HOST, Topology

# sysctl(8) exits 0 on a read-only key, and a script may go on after a failed write. Either would
# leave the fabric untuned, and the comparison a wrong green.
_REFUSAL = re.compile(
    r"^.*(?:(?:sysctl|/proc/|/sys/).*Read-only file system|permission denied on key"
    r'|sysctl: setting key "net\.core\.[rw]mem_'
    r"|/proc/sys/net/core/\w+'?: (?:No such file|Permission denied|Directory nonexistent)).*$",
    re.MULTILINE,
)
_MOST_CHARACTERS = 500
_FAILED_SYSCTL = re.compile(r"^sysctl: setting key.*", re.MULTILINE)


def tune(fabric: LiveFabric, script: Path) -> dict[str, str]:
    """Returns what it wrote to its standard error, for each namespace where it wrote any."""
    said = {name: _run_in(fabric, name, script).strip() for name in fabric.namespaces}
    return {name: text[-_MOST_CHARACTERS:] for name, text in said.items() if text}


def _run_in(fabric: LiveFabric, name: str, script: Path) -> str:
    topology = fabric.topology
    environment = {
        **fabric.environment(name),
        "FABRICBENCH_FABRIC": topology.name,
        "FABRICBENCH_NODE": name,
        "FABRICBENCH_ROLE": _role(topology, name),
        "FABRICBENCH_INTERFACE": fabric.endpoint(name).interface
        if name in topology.endpoints
        else "",
    }
    guard = partial(_isolate, fabric.namespaces[name], protect_machine=not fabric.target.kernel)
    where, errors, failure = f"tune script {script} in {name}", "", None
    with tempfile.NamedTemporaryFile(dir=SCRATCH) as stdout:
        try:
            process = fabric.namespaces[name].spawn([script], environment, guard, stdout.fileno())
            errors = process.finish(fabric.target.tune_timeout)
        except FabricError as error:
            failure = str(error)
        printed = printable(Path(stdout.name).read_text(errors="replace"))
    everything = f"{failure or errors}\n{printed}"
    _refuse_machine_wide(where, everything)
    if failure:
        also = with_log("\nIts standard output:", printed) if printed else ""
        raise FabricError(f"{where}: {failure}{also}")
    if refused := _FAILED_SYSCTL.search(everything):
        raise FabricError(f"{where} did not take effect: {refused[0]}")
    return errors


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


def _isolate(namespace: NetworkNamespace, protect_machine: bool) -> None:
    namespace.show_own_devices()
    if protect_machine:
        shield.freeze_machine_settings()
