"""The target under test and its reference, from --kernel, --ovs, --vpp, --tune and --against."""

import os
import subprocess
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

from fabricbench.errors import BadInput, FabricError, MissingPrerequisite
from fabricbench.host import cni
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.packages import packages_named, unpacked
from fabricbench.host.qemu import kvm_available
from fabricbench.host.vpp_installation import find_vpp
from fabricbench.model.changes import ANY_CHANGE, ChangeKind
from fabricbench.model.plan import Candidate
from fabricbench.model.target import CniFile, Target
from fabricbench.model.text import read_text
from fabricbench.model.workloads import Clock
from fabricbench.plugin import between
from fabricbench.plugin import option_values as values
from fabricbench.plugin.revision_options import PRODUCTS, is_revision, read_source
from fabricbench.plugin.same_programs import SamePrograms, have_same_programs
from fabricbench.revisions.repository import SCHEME
from fabricbench.target.capacity import require_room_for_guests
from fabricbench.target.facts import DATAPATH_CHOICES, choose_datapath
from fabricbench.target.images.kernel import find_kernel
from fabricbench.target.images.modules import VM_MODULES

PREFIXES = ("ovs", "ovn", "vpp")
_KEYS = ("kernel", *PREFIXES, "cni", "tune")
_KIND_BY_FIELD: dict[str, ChangeKind] = {
    "ovs": "ovs",
    "ovn": "ovn",
    "kernel": "kernel",
    "tune": "tune",
    "vpp": "tune",
    "cni": "tune",
    "existing": "tune",
}
_CLOCKS: tuple[Clock, ...] = ("wall", "instructions")
_MOST_CANDIDATES = 16
_MOST_PORTS, _LAST_PORT = 16, 65535


def read_targets(given: Namespace) -> tuple[Target, Target | None]:
    changes = _read_changes(given.against)
    if given.between is not None:
        # The datapath only chooses limits here, and looking for one could load a module.
        networks, ports = between.read_networks(given, changes), read_ports(given)
        ours, theirs = (Target("kernel", existing=k, ports=ports) for k in networks)
        return ours, _reference(given.against, ours, theirs)
    between.refuse_without_between(given, changes)
    if "kernel" in changes and given.kernel is None:
        raise BadInput(
            "--against kernel=... needs --kernel too: a guest is only comparable with a guest. "
            "For the running kernel, write --kernel=$(uname -r)"
        )
    if "cni" in changes and given.cni is None:
        raise BadInput("--against cni=... compares two files: give the other as --cni=FILE")
    for key, text in (*((k, getattr(given, k)) for k in PRODUCTS), *changes.items()):
        if is_revision(key, text):  # a slip in the last must not wait for the first's build
            read_source(given).repository.revision(text.removeprefix(SCHEME))
    reference = target = _given_target(given, in_guest=given.kernel is not None)
    for key, text in changes.items():
        reference = _with_any(given, reference, key, text, f"--against {key}")
    try:
        return target, _reference(given.against, target, reference)
    except SamePrograms:
        if given.skip_if_same:
            _refuse_a_build_of_other_sources(given, target)
        raise


def _refuse_a_build_of_other_sources(given: Namespace, target: Target) -> None:
    """A script that goes to a fixed folder makes all revisions the same, and none may pass so."""
    for product, _ in target.commits:
        try:
            folder = read_source(given).product_of_nothing(product)
            of_nothing = _with(target, product, folder, f"--{product}")
        except BadInput:  # as it should be
            continue
        if have_same_programs(target, of_nothing):
            raise BadInput(
                "--build makes the same programs of both sides, and even of an empty tree: it "
                "must build the folder that it starts in"
            )


def read_ports(given: Namespace) -> tuple[int, ...]:
    ports = [] if given.dport is None else values.read_counts("--dport", given.dport, _LAST_PORT)
    if len(ports) > _MOST_PORTS:
        raise BadInput(f"--dport takes up to {_MOST_PORTS} ports, and not {len(ports):,}")
    return tuple(ports)


def changed_programs(targets: Sequence[Target]) -> tuple[str, ...]:
    """Those in which the targets differ. Of one target, those that an option has replaced."""
    first, *others = [*targets, Target("kernel")] if len(targets) == 1 else targets
    keys = (*PREFIXES, "cni")
    return tuple(k for k in keys if any(getattr(first, k) != getattr(each, k) for each in others))


def kinds_of_change(targets: Sequence[Target]) -> frozenset[ChangeKind]:
    """Return the kinds in which the sides differ, or else those that options gave to all sides."""
    first, *others = targets
    if not others:
        return ANY_CHANGE
    differing: set[ChangeKind] = set()
    named: set[ChangeKind] = set()
    for field, kind in _KIND_BY_FIELD.items():
        value = getattr(first, field)
        if any(getattr(other, field) != value for other in others):
            differing.add(kind)
        if value is not None:
            named.add(kind)
    return frozenset(differing or named or {"tune"})


def _reference(against: list[str], ours: Target, theirs: Target) -> Target | None:
    is_meant = any(each.strip().lower() == "self" for each in against)
    if not against:
        return None
    if is_meant:
        return theirs
    if _identity(ours) == _identity(theirs):
        raise BadInput(
            f"--against {' '.join(against)} would compare a thing with itself: give the change "
            "as --tune, --ovs, --kernel or the like, or write --against self"
        )
    if _settings(ours) == _settings(theirs) and have_same_programs(ours, theirs):
        advice = "see that --build builds the folder that it starts in, " if ours.commits else ""
        raise SamePrograms(
            f"--against {' '.join(against)} would compare a thing with itself, since both sides "
            f"hold the same programs: {advice}give the change that you mean, or write --against "
            "self. If none is expected, as after a change to the docs, add --skip-if-same"
        )
    return theirs


def _settings(target: Target) -> list[object]:
    """Return what a comparison can change besides programs."""
    return [target.existing, target.cni and target.cni.text, target.tune and target.tune.resolve()]


def _identity(target: Target) -> list[object]:
    """What really runs, however its path is written."""
    if network := target.existing:
        return [sorted(map(str, network.ends)), {frozenset(each) for each in network.addresses}]
    files = [target.tune]
    with suppress(MissingPrerequisite):
        files += [(ovs := find_ovs(target.ovs)).switch, ovs.server]
    with suppress(MissingPrerequisite):
        files += [(ovn := find_ovn(target.ovn)).northd, ovn.controller]
    with suppress(MissingPrerequisite):
        files.append(find_vpp(target.vpp).program)
    return [target.kernel, target.cni and target.cni.text, *(k and k.resolve() for k in files)]


def read_candidates(given: Namespace) -> tuple[Candidate, ...]:
    """Each is the target that the other options give, with one thing replaced."""
    asked = [
        next(iter(_read_changes([each]).items()), ("tune", "none")) for each in given.candidate
    ]
    keys = {key for key, _ in asked}
    if not 2 <= len(asked) <= _MOST_CANDIDATES:
        raise BadInput(f"compare takes 2 to {_MOST_CANDIDATES} candidates, and not {len(asked)}")
    if len(keys) > 1:
        raise BadInput("compare takes one kind of candidate: tune scripts, kernels or OVS prefixes")
    for option in (*keys, "between", "against", "baseline", "soak"):
        if getattr(given, option):
            raise BadInput(f"compare ranks its candidates against the first: leave out --{option}")
    if given.profile.strip().lower() == "smoke":
        raise BadInput("compare measures, and --profile=smoke does not: leave it out")
    common = _given_target(given, in_guest="kernel" in keys or given.kernel is not None)
    candidates, seen = [], Counter[str]()
    for key, text in asked:
        seen[text] += 1
        name = text if seen[text] == 1 else f"{text} ({seen[text]})"
        candidates.append(Candidate(name, _with_any(given, common, key, text, "compare")))
    if keys != {"tune"}:
        _refuse_equal_candidates(candidates)
    if candidates[0].target.kernel:
        require_room_for_guests(len(candidates))
    return tuple(candidates)


def _refuse_equal_candidates(candidates: Sequence[Candidate]) -> None:
    for first, second in combinations(candidates, 2):
        is_set_alike = _settings(first.target) == _settings(second.target)
        if is_set_alike and have_same_programs(first.target, second.target):
            raise BadInput(
                f"compare: {first.name} and {second.name} hold the same programs: leave one out"
            )


def read_candidate(key: str, text: str) -> Target:
    """Return a target with that kernel or prefix, or refuse it as a later run would."""
    return _with(Target("kernel"), key, text, key)


def _given_target(given: Namespace, in_guest: bool) -> Target:
    target = _empty_target(given, in_guest)
    for key in _KEYS:
        if (text := getattr(given, key)) is not None:
            target = _with_any(given, target, key, text, f"--{key}")
    if given.vm_kernel is None:
        return target
    return _with(target, "vm_kernel", given.vm_kernel, "--vm-kernel")


def _empty_target(given: Namespace, in_guest: bool) -> Target:
    datapath = values.read_choice("--datapath", given.datapath, DATAPATH_CHOICES)
    emulated = in_guest and not kvm_available()
    clock: Clock = "instructions" if emulated else "wall"
    if given.clock is not None:
        clock = values.read_choice("--clock", given.clock, _CLOCKS)
    if clock == "instructions" and not in_guest:
        raise BadInput("--clock=instructions counts in a guest: add --kernel")
    return Target(
        datapath=choose_datapath("kernel" if in_guest and datapath == "auto" else datapath),
        tune_timeout=values.read_count("--tune-timeout", given.tune_timeout, 3600),
        clock=clock,
        emulated=emulated or clock == "instructions",
        cni_path=_cni_path(given.cni_path),
        ports=read_ports(given),
    )


def _cni_path(text: str | None) -> tuple[Path, ...]:
    named = [] if text is None else list(filter(None, text.split(os.pathsep))) or [""]
    folders = tuple(values.read_path("--cni-path", each) for each in named)
    for folder in folders:
        if not folder.is_dir():
            raise BadInput(f"--cni-path: there is no folder {folder}")
    cni.require_own_plugins(folders)
    return folders


def _read_changes(against: list[str]) -> dict[str, str]:
    changes: dict[str, str] = {}
    for change in against:
        key, equals, text = change.partition("=")
        key = key.strip().lower()
        if key == "self" and not equals:
            continue
        if not equals or key not in (*_KEYS, "between", "addresses"):
            raise BadInput(
                f"--against={change!r}: write kernel=K, ovs=PREFIX, ovn=PREFIX, vpp=PREFIX, "
                "cni=FILE, between=C,D, addresses=C,D, tune=SCRIPT, tune=none or self"
            )
        if key in changes:
            raise BadInput(f"--against names {key} twice: a run has one old side")
        changes[key] = text.strip()
    return changes


def _with_any(given: Namespace, target: Target, key: str, text: str, option: str) -> Target:
    """`text` may be a revision too."""
    commits = {product: each for product, each in target.commits if product != key}
    if is_revision(key, text):
        text, commits[key] = read_source(given).product_of(text, key)
        option = f"{option}: the build of {commits[key]}"
    return replace(_with(target, key, text, option), commits=tuple(commits.items()))


def _with(target: Target, key: str, text: str, option: str) -> Target:
    if key == "tune":
        return replace(target, tune=None if text == "none" else values.read_script(option, text))
    path = values.read_path(option, text)
    try:
        if key in ("kernel", "vm_kernel"):
            spec = str(path) if text.startswith("~") else text
            if key == "vm_kernel":
                return replace(target, vm_kernel=find_kernel(spec, VM_MODULES))
            return replace(target, kernel=find_kernel(spec))
        if key == "cni":
            text = cni.checked(path, partial(read_text, most_mib=1), target.cni_path)
            return replace(target, cni=CniFile(path, text))
        if key != "vpp" and (packages := packages_named(text)):
            path = unpacked(packages, "packages")
        if key == "ovn":
            find_ovn(path.resolve())
            return replace(target, ovn=path.resolve())
        if key == "vpp":
            find_vpp(path.resolve())
            return replace(target, vpp=path.resolve())
        _require_it_runs(path.resolve())
        return replace(target, ovs=path.resolve())
    except (BadInput, MissingPrerequisite, FabricError) as error:
        raise BadInput(f"{option}: {error}") from None
    except OSError as error:
        raise BadInput(f"{option}: cannot read {error.filename}: {error.strerror}") from None


def _require_it_runs(prefix: Path) -> None:
    ovs = find_ovs(prefix)
    try:
        tried = subprocess.run(
            [ovs.switch, "--version"],
            env=ovs.environment,
            capture_output=True,
            text=True,
            timeout=60,
        )
    except OSError as error:
        raise BadInput(f"{ovs.switch} does not run here: {error.strerror}") from None
    if tried.returncode:
        raise BadInput(f"{ovs.switch} does not run here: {tried.stderr.strip()[:300]}")
