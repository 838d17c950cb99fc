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
# These lines are no errors, whatever words they hold: traces of `set -x`, warnings and log lines.
_NO_ERROR = re.compile(r"\++ |.*(\b(warning|(0|no) errors)\b|\|(INFO|WARN)\|)", re.IGNORECASE)
# These are errors even on the standard output, where `2>&1` may have sent them.
_ERROR_ON_ANY_STREAM = re.compile(
    r"sysctl: (setting key|cannot stat)|Error: |Cannot |RTNETLINK answers|.*: (command )?not found$"
)
_WRAPPERS = Path(__file__).with_name("tune_path")
"""This folder is first on a script's PATH. Its `sysctl` keeps a copy of the real one's errors."""


def tune(fabric: LiveFabric, script: Path) -> dict[str, str]:
    """Run a script in every namespace of a fabric, and raise if it fails in any.

    Return the end of its standard error, for each namespace where it wrote any.
    """
    stderr_by_namespace = {}
    for name in fabric.namespaces:
        stderr = _run_in(fabric, name, script).strip()
        if stderr:
            stderr_by_namespace[name] = stderr[-_MOST_CHARACTERS:]
    return stderr_by_namespace


def _run_in(fabric: LiveFabric, name: str, script: Path) -> str:
    """Run the script in one namespace, and return its standard error. Raise if anything failed."""
    namespace = fabric.namespaces[name]
    isolate = partial(_isolate, namespace, protect_machine=not fabric.target.kernel)
    stderr = ""
    failure = None
    with (
        tempfile.NamedTemporaryFile(dir=SCRATCH) as stdout_file,
        tempfile.NamedTemporaryFile(dir=SCRATCH) as sysctl_log,
    ):
        environment = _script_environment(fabric, name, sysctl_log.name)
        try:
            process = namespace.spawn([script], environment, isolate, stdout_file.fileno())
            stderr = redacted(process.finish(fabric.target.tune_timeout))
        except FabricError as error:
            failure = str(error)
        stdout = _read_for_showing(stdout_file.name)
        sysctl_errors = _read_for_showing(sysctl_log.name)
    where = f"tune script {script} in {name}"
    _refuse_machine_wide(where, f"{failure or stderr}\n{stdout}\n{sysctl_errors}")
    if failure:
        if stdout:
            failure += with_log("\nIts standard output:", stdout)
        raise FabricError(f"{where}: {failure}")
    complaints = failed_commands(stderr, stdout, script)
    if complaints:
        heading = f"{where} did not take effect as written:"
        raise FabricError(with_log(heading, "\n".join(complaints)))
    return stderr


def _script_environment(fabric: LiveFabric, name: str, sysctl_log: str) -> dict[str, str]:
    """Return the variables that tell a script where it runs, and lead it to the daemons there."""
    topology = fabric.topology
    environment = fabric.environment(name)
    interface = fabric.endpoint(name).interface if name in topology.endpoints else ""
    return environment | {
        "FABRICBENCH_FABRIC": topology.name,
        "FABRICBENCH_NODE": name,
        "FABRICBENCH_ROLE": _role(topology, name),
        "FABRICBENCH_INTERFACE": interface,
        "FABRICBENCH_SYSCTL_LOG": sysctl_log,
        "PATH": f"{_WRAPPERS}:{environment.get('PATH', SEARCH_PATH)}",
    }


def _read_for_showing(path: str) -> str:
    """Read a script's output, without control characters or secrets."""
    return redacted(printable(Path(path).read_text(errors="replace")))


def failed_commands(stderr: str, stdout: str, script: Path) -> list[str]:
    """Return the lines of a script's output in which a command says that it failed."""
    complaints = []
    if stderr:
        # `set -x` marks only the first line of a long argument. The rest are lines of the script.
        source = {line.strip() for line in script.read_text(errors="replace").splitlines()}
        for line in stderr.splitlines():
            if _is_complaint(line, script) and line.strip() not in source:
                complaints.append(line)
    complaints += [line for line in stdout.splitlines() if _ERROR_ON_ANY_STREAM.match(line)]
    return complaints


def _is_complaint(line: str, script: Path) -> bool:
    """Say whether a line of standard error has a word of failure, or starts with `PROGRAM: `."""
    if _NO_ERROR.match(line):
        return False
    if _ERROR.search(line):
        return True
    program, colon, message = line.partition(": ")
    if program == str(script):
        # With a line number it is the shell's complaint. Without one it is the script's own text.
        return bool(re.match(r"(line )?\d+: ", message))
    return bool(colon and shutil.which(program, path=SEARCH_PATH))


def _role(topology: Topology, namespace: str) -> str:
    """Return a namespace's FABRICBENCH_ROLE. With no switch anywhere, the host has that role."""
    switches = {node.network_namespace for node in topology.nodes if node.is_switch} or {HOST}
    if namespace in switches:
        return "switch"
    return "endpoint" if namespace in topology.endpoints else "other"


def _refuse_machine_wide(where: str, output: str) -> None:
    """Raise if a script's output shows that it tried to change a machine-wide setting."""
    if refusal := _REFUSAL.search(output):
        raise FabricError(
            f"{where} was refused a machine-wide setting, which would change the machine and both "
            f"sides at once. Such tuning belongs in a guest (--kernel).\n    {refusal[0].strip()}"
        )


def _isolate(namespace: NetworkNamespace, protect_machine: bool) -> None:
    """Set up the mounts of a script that is about to start. A guest needs no protection."""
    namespace.show_own_devices()
    if protect_machine:
        shield.freeze_machine_settings()
