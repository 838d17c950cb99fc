"""Whether two targets would run the same programs, so that comparing them could show nothing."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.program_contents import Program, are_alike, is_compiled
from fabricbench.host.programs import SEARCH_PATH, require
from fabricbench.host.vpp_installation import find_vpp
from fabricbench.model.target import Target
from fabricbench.target.images.same_kernel import are_same_kernel

_OVS_TOOLS = ("ovs-vsctl", "ovs-ofctl", "ovs-appctl", "ovs-dpctl", "ovsdb-client")
_NEVER_RUN = (".git", "doc", "man")


class SamePrograms(BadInput):
    """The sides are different files with the same content, as after a change to the docs."""


class _Parts(NamedTuple):
    """The files of a product that a run uses, in an order that is the same on both sides."""

    programs: list[Path]
    data: list[Path]
    environment: Mapping[str, str]


def have_same_programs(ours: Target, theirs: Target) -> bool:
    """Compare their Open vSwitch, OVN, VPP and kernel."""
    for product, parts_of in _PARTS.items():
        if getattr(ours, product) != getattr(theirs, product):
            try:
                if not _are_same_product(product, parts_of, ours, theirs):
                    return False
            except (MissingPrerequisite, OSError):  # only one side has it, or can be read
                return False
    if ours.kernel and theirs.kernel:
        return are_same_kernel(ours.kernel, theirs.kernel)
    return ours.kernel == theirs.kernel


def _are_same_product(
    product: str, parts_of: Callable[[Path | None], _Parts], ours: Target, theirs: Target
) -> bool:
    our_prefix, their_prefix = getattr(ours, product), getattr(theirs, product)
    our_home, their_home = _home(ours, product), _home(theirs, product)

    def are_same(our_files: list[Path], their_files: list[Path]) -> bool:
        return len(our_files) == len(their_files) and all(
            are_alike(Program(own.read_bytes(), our_home), Program(other.read_bytes(), their_home))
            for own, other in zip(our_files, their_files, strict=True)
        )

    our_parts, their_parts = parts_of(our_prefix), parts_of(their_prefix)
    if not are_same(our_parts.programs + our_parts.data, their_parts.programs + their_parts.data):
        return False
    if not are_same(_libraries(our_parts), _libraries(their_parts)):
        return False
    is_wrapped = not all(map(is_compiled, our_parts.programs))
    if not (our_home and their_home):  # one is the machine's own, whose prefix holds everything
        return not is_wrapped
    our_names, their_names = _names_below(our_prefix), _names_below(their_prefix)
    if is_wrapped and our_names != their_names:
        return False
    # A script may start or read anything in its prefix, and a program may start or load another.
    names = [
        name
        for name in sorted(our_names & their_names)
        if is_wrapped or is_compiled(our_prefix / name)
    ]
    return are_same([our_prefix / name for name in names], [their_prefix / name for name in names])


def _home(target: Target, product: str) -> Path | None:
    """A revision's tree and prefix lie in one folder, and its programs may name either."""
    prefix: Path | None = getattr(target, product)
    if prefix and product in dict(target.commits):
        return prefix.parent
    return None if prefix in (Path("/"), Path("/usr")) else prefix


def _ovs_parts(prefix: Path | None) -> _Parts:
    ovs = find_ovs(prefix)
    path = ovs.environment.get("PATH", SEARCH_PATH)
    tools = [Path(found) for name in _OVS_TOOLS if (found := shutil.which(name, path=path))]
    return _Parts([ovs.switch, ovs.server, ovs.tool, *tools], [ovs.schema], ovs.environment)


def _ovn_parts(prefix: Path | None) -> _Parts:
    ovn = find_ovn(prefix)
    programs = [ovn.northd, ovn.controller, ovn.nbctl or Path(require("ovn-nbctl"))]
    return _Parts(programs, list(ovn.schemas.values()), ovn.environment)


def _vpp_parts(prefix: Path | None) -> _Parts:
    vpp = find_vpp(prefix)
    return _Parts([vpp.program], sorted(vpp.plugins.glob("*.so")), vpp.environment)


_PARTS = {"ovs": _ovs_parts, "ovn": _ovn_parts, "vpp": _vpp_parts}


def _libraries(parts: _Parts) -> list[Path]:
    """Return those that the loader would choose. ldd fails on a script, which has none."""
    listed = subprocess.run(
        [require("ldd"), *parts.programs],
        env=dict(parts.environment),
        capture_output=True,
        timeout=60,
        check=False,
    )
    found = re.findall(rb"=> (/.*) \(0x", listed.stdout)
    return [Path(os.fsdecode(library)) for library in dict.fromkeys(found)]


def _names_below(prefix: Path) -> set[Path]:
    names = (file.relative_to(prefix) for file in prefix.rglob("*") if file.is_file())
    return {name for name in names if set(name.parts[:-1]).isdisjoint(_NEVER_RUN)}
