"""The new and old sides of a comparison, and how they differ."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.ovn_installation import find_ovn
from fabricbench.host.ovs_installation import find_ovs
from fabricbench.host.vpp_installation import find_vpp
from fabricbench.model.changes import ANY_CHANGE, ChangeKind
from fabricbench.model.options import Options
from fabricbench.model.policies import POLICY_KINDS
from fabricbench.model.target import Target
from fabricbench.plugin import between
from fabricbench.plugin.port_options import read_ports
from fabricbench.plugin.revision_options import PRODUCTS, is_revision, read_source
from fabricbench.plugin.same_programs import SamePrograms, have_same_programs
from fabricbench.plugin.target_options import (
    PARTS,
    PREFIXES,
    read_target,
    with_files,
    with_part,
)
from fabricbench.revisions.repository import SCHEME

_KIND_BY_FIELD: dict[str, ChangeKind] = {
    "ovs": "ovs",
    "ovn": "ovn",
    "kernel": "kernel",
    "tune": "tune",
    "vpp": "tune",
    "cni": "tune",
    "existing": "tune",
    **dict.fromkeys(POLICY_KINDS, "tune"),
}


def read_sides(options: Options) -> tuple[Target, Target | None]:
    """Return the target under test, and the old one of --against if that was given."""
    old_parts = read_against(options.against)
    if options.between is None:
        new, old = _read_built_sides(options, old_parts)
    else:
        new, old = _read_existing_sides(options, old_parts)
    if not options.against:
        return new, None
    is_against_self = any(text.strip().lower() == "self" for text in options.against)
    # --plan has built and unpacked nothing, so it has no programs to look into.
    if not (is_against_self or options.plan):
        _require_a_difference(options, new, old)
    return new, old


def read_against(texts: Sequence[str]) -> dict[str, str]:
    """Return the value of each KEY=VALUE by its key. `self` replaces nothing, so it has none."""
    old_parts: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        key = key.strip().lower()
        if key == "self" and not equals:
            continue
        if not equals or key not in (*PARTS, "between", "addresses"):
            raise BadInput(
                f"--against={text!r}: write kernel=K, ovs=PREFIX, ovn=PREFIX, vpp=PREFIX, "
                "cni=FILE, between=C,D, addresses=C,D, tune=SCRIPT, tune=none, sysctl=FILE, "
                "nftables=FILE, iptables=FILE or self"
            )
        if key in old_parts:
            raise BadInput(f"--against names {key} twice: a run has one old side")
        old_parts[key] = value.strip()
    return old_parts


def changed_programs(targets: Sequence[Target]) -> tuple[str, ...]:
    """Return the programs in which targets differ. A lone one is compared with the machine's."""
    first, *others = targets
    others = others or [Target("kernel")]
    return tuple(
        program
        for program in (*PREFIXES, "cni")
        if any(getattr(first, program) != getattr(other, program) for other in others)
    )


def kinds_of_change(targets: Sequence[Target]) -> frozenset[ChangeKind]:
    if len(targets) == 1:
        return ANY_CHANGE
    return frozenset(_KIND_BY_FIELD[part] for part in _changed_parts(targets) or ["tune"])


def changes_only_policies(targets: Sequence[Target]) -> bool:
    """Tell whether the change is to a node's policy files, and to nothing else."""
    changed = _changed_parts(targets)
    return bool(changed) and changed.issubset(POLICY_KINDS)


def _changed_parts(targets: Sequence[Target]) -> set[str]:
    """Return the parts in which the sides differ, or else those that options gave to all sides."""
    first, *others = targets
    named = {part for part in _KIND_BY_FIELD if getattr(first, part) is not None}
    differing = {
        part
        for part in _KIND_BY_FIELD
        if any(getattr(other, part) != getattr(first, part) for other in others)
    }
    return differing or named


def are_copies(first: Target, second: Target) -> bool:
    """Tell whether two targets have the same settings, and programs with the same content."""
    return _settings(first) == _settings(second) and have_same_programs(first, second)


def _read_existing_sides(options: Options, old_parts: dict[str, str]) -> tuple[Target, Target]:
    new_network, old_network = between.read_networks(options, old_parts)
    # The datapath only chooses limits here, and looking for one could load a module.
    tcp_ports, udp_ports = read_ports(options)
    new = Target("kernel", existing=new_network, ports=tcp_ports, udp_ports=udp_ports)
    return new, replace(new, existing=old_network)


def _read_built_sides(options: Options, old_parts: dict[str, str]) -> tuple[Target, Target]:
    between.refuse_without_between(options, old_parts)
    if "kernel" in old_parts and options.kernel is None:
        raise BadInput(
            "--against kernel=... needs --kernel too: a guest is only comparable with a guest. "
            "For the running kernel, write --kernel=$(uname -r)"
        )
    if "cni" in old_parts and options.cni is None:
        raise BadInput("--against cni=... compares two files: give the other as --cni=FILE")
    _require_revisions_to_exist(options, old_parts)
    new = read_target(options, in_guest=options.kernel is not None)
    old = new
    for part, text in old_parts.items():
        old = with_part(options, old, part, text, f"--against {part}")
    return new, old


def _require_revisions_to_exist(options: Options, old_parts: dict[str, str]) -> None:
    """Look up every revision first, so that a slip in the last does not wait for a build."""
    for product in PRODUCTS:
        for text in (getattr(options, product), old_parts.get(product)):
            if text and is_revision(product, text):
                read_source(options).repository.revision(text.removeprefix(SCHEME))


def _require_a_difference(options: Options, new: Target, old: Target) -> None:
    fault = f"--against {' '.join(options.against)} would compare a thing with itself"
    if _identity(new) == _identity(old):
        if new.policies != old.policies:
            raise BadInput(f"{fault}, since the sides' files differ only in comments and spacing")
        raise BadInput(
            f"{fault}: give the change as --tune, --ovs, --kernel or the like, or write "
            "--against self"
        )
    if not are_copies(new, old):
        return
    if options.skip_if_same:
        _refuse_a_build_of_other_sources(options, new)
    advice = "give the change that you mean, or write --against self"
    if new.commits:
        advice = f"see that --build builds the folder that it starts in, {advice}"
    raise SamePrograms(
        f"{fault}, since both sides hold the same programs: {advice}. If none is expected, as "
        "after a change to the docs, add --skip-if-same"
    )


def _refuse_a_build_of_other_sources(options: Options, target: Target) -> None:
    """A script that builds a fixed folder makes all revisions the same, and none may pass so."""
    for product, _ in target.commits:
        try:
            folder = read_source(options).product_of_nothing(product)
            of_empty_tree = with_files(target, product, folder, f"--{product}")
        except BadInput:  # a sound script fails on an empty tree
            continue
        if have_same_programs(target, of_empty_tree):
            raise BadInput(
                "--build makes the same programs of both sides, and even of an empty tree: it "
                "must build the folder that it starts in"
            )


def _settings(target: Target) -> list[object]:
    """Return what a comparison can change besides programs."""
    cni_text = target.cni.text if target.cni else None
    script = target.tune.resolve() if target.tune else None
    policies = [(policy.kind, policy.content) for policy in target.policies if policy.statements]
    return [target.existing, cni_text, script, policies]


def _identity(target: Target) -> list[object]:
    """Return what really runs in a target, however its paths or ends were written."""
    if target.existing:
        ends = sorted(map(str, target.existing.ends))
        return [ends, {frozenset(pair) for pair in target.existing.addresses}]
    programs = []
    with suppress(MissingPrerequisite):
        ovs = find_ovs(target.ovs)
        programs += [ovs.switch, ovs.server]
    with suppress(MissingPrerequisite):
        ovn = find_ovn(target.ovn)
        programs += [ovn.northd, ovn.controller]
    with suppress(MissingPrerequisite):
        programs.append(find_vpp(target.vpp).program)
    return [target.kernel, _settings(target), [program.resolve() for program in programs]]
