"""Have sysctl(8) make the settings of a file, in the network namespace that the agent is in."""

import re
import stat
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from fabricbench.agent import shield
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.policies import PolicyFile, SysctlLine

_ROOT = Path("/proc/sys")
# Only a machine's first network namespace has these keys, on some kernels or on all.
_OF_THE_MACHINE = re.compile(
    r"(?!net/).*|net/(core/.*|nf_conntrack_max|netfilter/nf_log_all_netns|sctp/sctp_.*"
    r"|ipv[46]/(neigh/default/.*|route/.*|ip6?frag_secret_interval|icmp_msgs_.*|inet_peer_.*"
    r"|cipso_.*|calipso_.*|mld_.*|igmp_qrv|fib_sync_mem|(tcp|udp)_mem|tcp_max_orphans"
    r"|tcp_low_latency))"
)
_OF_AN_INTERFACE = re.compile(r"net/ipv[46]/(?:conf|neigh)/([^/]+)/.*")
_NEEDS_THE_MACHINE = ("not permitted", "permission denied", "read-only")
_SECONDS_FOR_SYSCTL = 60


def apply_to_guest(policy: PolicyFile) -> None:
    """Make each setting that a guest's first namespace has. The node gets its own later."""
    if any(line.key.startswith("net/bridge/") for line in policy.sysctl_lines()):
        subprocess.run([require("modprobe"), "br_netfilter"], timeout=_SECONDS_FOR_SYSCTL)
    present = []
    for line in _without_globs(policy):
        if (_ROOT / line.key).is_file():
            present.append(line)
        elif _OF_THE_MACHINE.fullmatch(line.key):
            _fail(policy, line, "the guest's kernel has no such key")
    for line, refusal in _refusals(present):
        _fail(policy, line, refusal)


def apply_defaults(policy: PolicyFile) -> None:
    """Make the settings that interfaces start with. A real node has them before its pods come."""
    defaults = [line for line in _without_globs(policy) if "/conf/default/" in line.key]
    _sysctl([line for line in defaults if _belongs_to_this_namespace(line.key)])


def apply_to_node(policy: PolicyFile) -> list[SysctlLine]:
    """Make the settings that belong to this namespace, and return the machine-wide ones."""
    own, machine_wide = [], []
    for line in _without_globs(policy):
        if _belongs_to_this_namespace(line.key):
            own.append(line)
        elif _is_machine_wide(line.key):
            machine_wide.append(line)
        else:
            _fail(policy, line, _why_missing(line.key))
    for line, refusal in _refusals(own):
        # One such key chooses a congestion control that the machine has not allowed.
        if any(words in refusal.lower() for words in _NEEDS_THE_MACHINE):
            machine_wide.append(line)
        else:
            _fail(policy, line, refusal)
    return sorted(machine_wide)


def _without_globs(policy: PolicyFile) -> Iterator[SysctlLine]:
    """Yield a line for each key that a glob matches here, unless another line names that key."""
    lines = policy.sysctl_lines()
    named = {line.key for line in lines}
    for line in lines:
        if line.value is None:
            continue
        if not re.search(r"[*?[]", line.key):
            yield line
            continue
        matched = (str(path.relative_to(_ROOT)) for path in sorted(_ROOT.glob(line.key)))
        yield from (line._replace(key=key) for key in matched if key not in named)


def _belongs_to_this_namespace(key: str) -> bool:
    path = _ROOT / key
    if not key.startswith("net/") or str(path) in shield.MACHINE_WIDE or not path.is_file():
        return False
    return bool(path.stat().st_mode & stat.S_IWUSR)


def _is_machine_wide(key: str) -> bool:
    """Tell whether a key is the machine's, or comes with a module that the machine would load."""
    folder_of_module = _ROOT.joinpath(*key.split("/")[:2])
    is_of_a_module = folder_of_module.name in ("bridge", "sctp", "netfilter", "mpls", "mptcp")
    if is_of_a_module and not folder_of_module.exists():
        return True
    return (_ROOT / key).is_file() or bool(_OF_THE_MACHINE.fullmatch(key))


def _why_missing(key: str) -> str:
    of_an_interface = _OF_AN_INTERFACE.fullmatch(key)
    if of_an_interface and not (_ROOT / key).parent.exists():
        return f"the node has no interface {of_an_interface[1]}"
    return "this kernel has no such key"


def _refusals(lines: Sequence[SysctlLine]) -> Iterator[tuple[SysctlLine, str]]:
    """Make these settings, and yield each one that was refused, with the reason."""
    if _sysctl(lines):
        for line in lines:
            if complaint := _sysctl([line]):
                yield line, complaint.removeprefix("sysctl: ")


def _sysctl(lines: Sequence[SysctlLine]) -> str:
    """Return the complaints of sysctl, whose exit status hides some of them."""
    if not lines:
        return ""
    ran = subprocess.run(
        [require("sysctl"), "--quiet", "--load=-"],
        input="".join(f"{line.key} = {line.value}\n" for line in lines),
        capture_output=True,
        encoding="utf-8",
        env={"LC_ALL": "C"},
        timeout=_SECONDS_FOR_SYSCTL,
    )
    return ran.stderr.strip() or (f"sysctl exits with {ran.returncode}" if ran.returncode else "")


def _fail(policy: PolicyFile, line: SysctlLine, fault: str) -> None:
    if not line.may_fail:
        message = policy.bad_line(line.number, fault)
        raise FabricError(f"{message}. A dash before the key lets such a line fail.")
