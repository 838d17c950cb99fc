"""Whether two targets would run the same programs, so that comparing them could show nothing."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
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
_FOLDERS_NEVER_RUN = (".git", "doc", "man")


class SamePrograms(BadInput):
    """The sides are different files with the same content, as after a change to the docs."""


class _Parts(NamedTuple):
    """The files of a product that a run uses, in an order that is the same on both sides."""

    programs: list[Path]
    data: list[Path]
    environment: Mapping[str, str]


class _Installation(NamedTuple):
    """One product, such as Open vSwitch, on one side."""

    prefix: Path | None
    """None stands for the machine's own."""
    home: Path | None
    """The folder whose path the programs may hold, and which is no difference between sides."""
    parts: _Parts


def have_same_programs(first: Target, second: Target) -> bool:
    """Tell whether two targets have the same Open vSwitch, OVN, VPP and kernel, by content."""
    for product in _PARTS_BY_PRODUCT:
        if getattr(first, product) == getattr(second, product):
            continue
        try:
            if not _are_same(_installation(first, product), _installation(second, product)):
                return False
        except (MissingPrerequisite, OSError):  # only one side has it, or can be read
            return False
    if first.kernel and second.kernel:
        return are_same_kernel(first.kernel, second.kernel)
    return first.kernel == second.kernel


def _installation(target: Target, product: str) -> _Installation:
    prefix: Path | None = getattr(target, product)
    home = prefix
    if prefix and product in dict(target.commits):
        # A revision's tree and prefix lie in one folder, and its programs may name either.
        home = prefix.parent
    elif prefix in (Path("/"), Path("/usr")):
        home = None
    return _Installation(prefix, home, _PARTS_BY_PRODUCT[product](prefix))


def _are_same(first: _Installation, second: _Installation) -> bool:
    def have_same_content(first_files: list[Path], second_files: list[Path]) -> bool:
        return len(first_files) == len(second_files) and all(
            are_alike(Program(one.read_bytes(), first.home), Program(two.read_bytes(), second.home))
            for one, two in zip(first_files, second_files, strict=True)
        )

    if not have_same_content(
        first.parts.programs + first.parts.data, second.parts.programs + second.parts.data
    ):
        return False
    if not have_same_content(_libraries(first.parts), _libraries(second.parts)):
        return False

    has_wrapper_script = not all(map(is_compiled, first.parts.programs))
    if not (first.home and second.home):
        # One is the machine's own, whose prefix holds everything, so a script cannot be followed.
        return not has_wrapper_script
    assert first.prefix and second.prefix
    first_names, second_names = _names_below(first.prefix), _names_below(second.prefix)
    names = sorted(first_names & second_names)
    if has_wrapper_script:  # a script may start or read anything in its prefix
        if first_names != second_names:
            return False
    else:  # a program may start or load another
        names = [name for name in names if is_compiled(first.prefix / name)]
    return have_same_content(
        [first.prefix / name for name in names], [second.prefix / name for name in names]
    )


def _ovs_parts(prefix: Path | None) -> _Parts:
    ovs = find_ovs(prefix)
    search_path = ovs.environment.get("PATH", SEARCH_PATH)
    tool_paths = [shutil.which(name, path=search_path) for name in _OVS_TOOLS]
    tools = [Path(path) for path in tool_paths if path]
    return _Parts([ovs.switch, ovs.server, ovs.tool, *tools], [ovs.schema], ovs.environment)


def _ovn_parts(prefix: Path | None) -> _Parts:
    ovn = find_ovn(prefix)
    programs = [ovn.northd, ovn.controller, ovn.nbctl or Path(require("ovn-nbctl"))]
    return _Parts(programs, list(ovn.schemas.values()), ovn.environment)


def _vpp_parts(prefix: Path | None) -> _Parts:
    vpp = find_vpp(prefix)
    return _Parts([vpp.program], sorted(vpp.plugins.glob("*.so")), vpp.environment)


_PARTS_BY_PRODUCT = {"ovs": _ovs_parts, "ovn": _ovn_parts, "vpp": _vpp_parts}


def _libraries(parts: _Parts) -> list[Path]:
    """Return the libraries that the loader would choose. ldd fails on a script, which has none."""
    listed = subprocess.run(
        [require("ldd"), *parts.programs],
        env=dict(parts.environment),
        capture_output=True,
        timeout=60,
        check=False,
    )
    libraries = re.findall(rb"=> (/.*) \(0x", listed.stdout)
    return [Path(os.fsdecode(library)) for library in dict.fromkeys(libraries)]


def _names_below(prefix: Path) -> set[Path]:
    """Return the relative name of each file in a prefix that a run could use."""
    names = (file.relative_to(prefix) for file in prefix.rglob("*") if file.is_file())
    return {name for name in names if set(name.parts[:-1]).isdisjoint(_FOLDERS_NEVER_RUN)}
