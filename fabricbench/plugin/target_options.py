"""Make one target from --kernel, --ovs, --ovn, --vpp, --cni, --tune and the policy files."""

import os
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

from fabricbench.errors import BadInput, FabricError, MissingPrerequisite
from fabricbench.host import cni
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.packages import packages_named, unpacked
from fabricbench.host.qemu import kvm_available
from fabricbench.host.vpp_installation import find_vpp
from fabricbench.model.images import Kernel
from fabricbench.model.options import Options
from fabricbench.model.policies import POLICY_KINDS
from fabricbench.model.target import CniFile, Target
from fabricbench.model.text import read_text
from fabricbench.model.workloads import Clock
from fabricbench.plugin import option_values as values
from fabricbench.plugin.policy_options import read_policy, read_tune_script
from fabricbench.plugin.port_options import read_ports
from fabricbench.plugin.revision_options import PRODUCTS, is_revision, read_source
from fabricbench.target.facts import DATAPATH_CHOICES, choose_datapath
from fabricbench.target.images.kernel import find_kernel
from fabricbench.target.images.modules import VM_MODULES

PREFIXES = ("ovs", "ovn", "vpp")
PARTS = ("kernel", *PREFIXES, "cni", "tune", *POLICY_KINDS)
"""What can be replaced in a target. Each is a field of both `Options` and `Target`."""
_CLOCKS: tuple[Clock, ...] = ("wall", "instructions")
_LONGEST_TUNE_SECONDS = 3600


def read_target(options: Options, in_guest: bool) -> Target:
    """Return the target that the options name, leaving --against aside."""
    target = _read_bare_target(options, in_guest)
    for part in (*PARTS, "vm_kernel"):
        text = getattr(options, part)
        if text is not None:
            target = with_part(options, target, part, text, f"--{part.replace('_', '-')}")
    return target


def checked_target(part: str, text: str) -> Target:
    """Return a target with that kernel or prefix, or refuse it as a later run would."""
    return with_files(Target("kernel"), part, text, part)


def with_part(options: Options, target: Target, part: str, text: str, option: str) -> Target:
    """Return the target with one part replaced, which is built first if it is a git revision.

    `option` says where the user gave it, for a refusal.
    """
    if options.plan and part in (*PRODUCTS, "vm_kernel"):
        return _with_name_only(target, part, text, option)
    commits = {product: commit for product, commit in target.commits if product != part}
    if is_revision(part, text):
        text, commits[part] = read_source(options).product_of(text, part)
        option = f"{option}: the build of {commits[part]}"
    return replace(with_files(target, part, text, option), commits=tuple(commits.items()))


def with_files(target: Target, part: str, text: str, option: str) -> Target:
    """Return the target with one part replaced by files on this machine, once they are checked."""
    if part == "tune":
        return replace(target, tune=read_tune_script(option, text))
    if part == "sysctl":
        return replace(target, sysctl=read_policy("sysctl", option, text))
    if part == "nftables":
        return replace(target, nftables=read_policy("nftables", option, text))
    if part == "iptables":
        return replace(target, iptables=read_policy("iptables", option, text))
    path = values.read_path(option, text)
    try:
        if part == "kernel":
            return replace(target, kernel=find_kernel(_kernel_name(text, path)))
        if part == "vm_kernel":
            return replace(target, vm_kernel=find_kernel(_kernel_name(text, path), VM_MODULES))
        if part == "cni":
            content = cni.read_configuration(path, partial(read_text, most_mib=1), target.cni_path)
            return replace(target, cni=CniFile(path, content))
        if part == "vpp":
            find_vpp(path.resolve())
            return replace(target, vpp=path.resolve())
        packages = packages_named(text)
        prefix = (unpacked(packages, "packages") if packages else path).resolve()
        if part == "ovn":
            find_ovn(prefix)
            return replace(target, ovn=prefix)
        _require_ovs_to_run(prefix)
        return replace(target, ovs=prefix)
    except (BadInput, MissingPrerequisite, FabricError) as error:
        raise BadInput(f"{option}: {error}") from None
    except OSError as error:
        raise BadInput(f"{option}: cannot read {error.filename}: {error.strerror}") from None


def _kernel_name(text: str, path: Path) -> str:
    """A kernel may be an installed version, so only a name in a home folder becomes a path."""
    return str(path) if text.startswith("~") else text


def _with_name_only(target: Target, part: str, text: str, option: str) -> Target:
    """Note that a program is replaced, without building or unpacking it, as --plan needs."""
    path = values.read_path(option, text)
    if part == "ovs":
        return replace(target, ovs=path)
    if part == "ovn":
        return replace(target, ovn=path)
    kernel = Kernel(image=path, modules=path, release=text)
    if part == "kernel":
        return replace(target, kernel=kernel)
    return replace(target, vm_kernel=kernel)


def _read_bare_target(options: Options, in_guest: bool) -> Target:
    """Return a target with the run's settings and the machine's own programs."""
    datapath = "auto"
    if options.datapath is not None:
        datapath = values.read_choice("--datapath", options.datapath, DATAPATH_CHOICES)
    if in_guest and datapath == "auto":
        datapath = "kernel"
    lacks_kvm = in_guest and not kvm_available()
    clock: Clock = "instructions" if lacks_kvm else "wall"
    if options.clock is not None:
        clock = values.read_choice("--clock", options.clock, _CLOCKS)
    if clock == "instructions" and not in_guest:
        raise BadInput("--clock=instructions counts in a guest: add --kernel")
    tcp_ports, udp_ports = read_ports(options)
    target = Target(
        datapath=choose_datapath(datapath),
        clock=clock,
        emulated=lacks_kvm or clock == "instructions",
        cni_path=_read_cni_path(options.cni_path),
        ports=tcp_ports,
        udp_ports=udp_ports,
    )
    if options.tune_timeout is None:
        return target
    seconds = values.read_count("--tune-timeout", options.tune_timeout, _LONGEST_TUNE_SECONDS)
    return replace(target, tune_timeout=seconds)


def _read_cni_path(text: str | None) -> tuple[Path, ...]:
    names = []
    if text is not None:
        # If no folder is named, the empty name is refused below.
        names = [name for name in text.split(os.pathsep) if name] or [""]
    folders = tuple(values.read_path("--cni-path", name) for name in names)
    for folder in folders:
        if not folder.is_dir():
            raise BadInput(f"--cni-path: there is no folder {folder}")
    cni.require_own_plugins(folders)
    return folders


def _require_ovs_to_run(prefix: Path) -> None:
    ovs = find_ovs(prefix)
    try:
        version = subprocess.run(
            [ovs.switch, "--version"],
            env=ovs.environment,
            capture_output=True,
            text=True,
            timeout=60,
        )
    except OSError as error:
        raise BadInput(f"{ovs.switch} does not run here: {error.strerror}") from None
    if version.returncode:
        raise BadInput(f"{ovs.switch} does not run here: {version.stderr.strip()[:300]}")
