"""Run a user's tune script in each namespace, without letting it change the machine."""

import re
from functools import partial
from pathlib import Path

from fabricbench.agent import linux
from fabricbench.agent.fabric import LiveFabric
from fabricbench.errors import FabricError
from fabricbench.topology import HOST

_PER_NAMESPACE = ("/proc/sys/net", "/sys/devices/virtual/net")
_MACHINE_WIDE = (
    # Some kernels let any namespace write these, though there is one of each on the machine.
    "/proc/sys/net/ipv4/tcp_allowed_congestion_control",
    "/proc/sys/net/netfilter/nf_conntrack_buckets",
    "/proc/sys/net/netfilter/nf_conntrack_expect_max",
    "/proc/sys/net/netfilter/nf_conntrack_max",
    "/proc/sys/net/netfilter/nf_hooks_lwtunnel",
    "/proc/sys",
    "/proc/irq",
    "/proc/bus",
    "/proc/sysrq-trigger",
    "/sys",
)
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
        is_endpoint = name in (topology.sender, topology.receiver)
        environment = {
            **fabric.environment,
            "FABRICBENCH_FABRIC": topology.name,
            "FABRICBENCH_NODE": name,
            "FABRICBENCH_ROLE": "endpoint" if is_endpoint else "switch",
            "FABRICBENCH_INTERFACE": fabric.endpoint(name).interface if is_endpoint else "",
        }
        guard = partial(_isolate, name, protect_machine=not fabric.site.kernel)
        where = f"tune script {script} in {name}"
        try:
            process = namespace.spawn([script], environment, guard)
            output = process.finish(fabric.site.tune_timeout)
        except FabricError as error:
            _refuse_machine_wide(where, str(error))
            raise FabricError(f"{where}: {error}") from None
        _refuse_machine_wide(where, output)
        if failure := _FAILED_SYSCTL.search(output):
            raise FabricError(f"{where} did not take effect: {failure[0]}")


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
        for path in _PER_NAMESPACE:
            linux.bind(path, path)
        for path in _MACHINE_WIDE:
            if Path(path).exists():
                linux.make_read_only(path)
