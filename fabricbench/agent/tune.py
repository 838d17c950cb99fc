"""Run a user's tune script in each namespace, without letting it change the machine."""

import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

from fabricbench.agent import shield
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.program import with_log
from fabricbench.errors import FabricError
from fabricbench.host.programs import SEARCH_PATH
from fabricbench.model.images import SCRATCH
from fabricbench.model.text import printable, redacted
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
# A script without `set -e` goes on after an error, and exits 0. Programs run in the C locale.
_ERROR = re.compile(
    r"\b(errors?|fatal|fail(s|ed|ure)|cannot|can't|could not|couldn't|unable|invalid|illegal|bad"
    r"|unknown|unrecognized|no such|not (found|permitted|supported)|does not exist|denied|missing"
    r"|not complete|usage|RTNETLINK answers|Traceback)\b",
    re.IGNORECASE,
)
_NO_ERROR = re.compile(
    r"\++ |.*(\b(warning|(0|no) errors)\b|\|(INFO|WARN)\|)", re.IGNORECASE
)  # or `set -x`
_ERROR_ON_ANY_STREAM = re.compile(
    r"sysctl: (setting key|cannot stat)|Error: |Cannot |RTNETLINK answers|.*: (command )?not found$"
)
_OWN_PROGRAMS = Path(__file__).with_name("tune_path")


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
    with (
        tempfile.NamedTemporaryFile(dir=SCRATCH) as stdout,
        tempfile.NamedTemporaryFile(dir=SCRATCH) as of_sysctl,
    ):
        environment["FABRICBENCH_SYSCTL_LOG"] = of_sysctl.name
        environment["PATH"] = f"{_OWN_PROGRAMS}:{environment.get('PATH', SEARCH_PATH)}"
        try:
            process = fabric.namespaces[name].spawn([script], environment, guard, stdout.fileno())
            errors = redacted(process.finish(fabric.target.tune_timeout))
        except FabricError as error:
            failure = str(error)
        printed, discarded = (
            redacted(printable(Path(each.name).read_text(errors="replace")))
            for each in (stdout, of_sysctl)
        )
    _refuse_machine_wide(where, f"{failure or errors}\n{printed}\n{discarded}")
    if failure:
        also = with_log("\nIts standard output:", printed) if printed else ""
        raise FabricError(f"{where}: {failure}{also}")
    if found := failed_commands(errors, printed, script):
        raise FabricError(with_log(f"{where} did not take effect as written:", "\n".join(found)))
    return errors


def failed_commands(errors: str, printed: str, script: Path) -> list[str]:
    """The lines of a script's standard error and output in which a command says that it failed."""

    def is_complaint(line: str) -> bool:
        program, colon, rest = line.partition(": ")
        is_signed = colon and shutil.which(program, path=SEARCH_PATH)
        if program == str(script):  # its own message, unless the shell's with a line number
            is_signed = rest if re.match(r"(line )?\d+: ", rest) else ""
        return bool(is_signed or _ERROR.search(line)) and not _NO_ERROR.match(line)

    # `set -x` marks only the first line of a long argument.
    own = (
        {line.strip() for line in script.read_text(errors="replace").splitlines()}
        if errors
        else {""}
    )
    found = [k for k in errors.splitlines() if is_complaint(k) and k.strip() not in own]
    return found + list(filter(_ERROR_ON_ANY_STREAM.match, printed.splitlines()))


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
