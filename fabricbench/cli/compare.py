"""Rank tune scripts, policy files, kernels or Open vSwitch versions, in the same rounds."""

from dataclasses import replace

from fabricbench.cli.arguments import RunParser
from fabricbench.cli.run import start
from fabricbench.errors import BadInput
from fabricbench.model.policies import POLICY_KINDS

_LISTS = {
    "tune": ("--tunes", "SCRIPT", "tune scripts, or none"),
    "kernel": ("--kernels", "KERNEL", "each as for --kernel"),
    "ovs": ("--ovs-prefixes", "PREFIX", "each as for --ovs"),
    "sysctl": ("--sysctl", "FILE", "files of settings, or none; a single one is for all"),
    "nftables": ("--nftables", "FILE", "files for nft -f, or none; a single one is for all"),
    "iptables": ("--iptables", "FILE", "files of iptables-save, or none; a single one is for all"),
}
"""Each part of a target that candidates can differ in has its flag, its metavar and its help."""


def main(arguments: list[str]) -> int:
    parser = RunParser(
        "compare",
        __doc__,
        "There are 2 to 16 candidates, each shown beside the first. Other arguments are "
        "pytest's, such as -k namespace_link, or your suite's path before the candidates. With no "
        "selection, the fabric is one OVS bridge, or a Linux node for policy files. The exit "
        "status is 1 if a candidate broke, or the order is left open.",
    )
    for part, (flag, metavar, about) in _LISTS.items():
        parser.add_argument(
            flag, dest=part, nargs="+", action="extend", metavar=metavar, help=about
        )
    parsed, run = parser.parse_run(arguments)
    lists = {part: values for part, values in vars(parsed).items() if values}
    for kind in POLICY_KINDS:  # Beside another list, one file is for all of the candidates.
        if len(lists) > 1 and len(lists.get(kind, ())) == 1:
            run = run.with_options(**{kind: lists.pop(kind)[0]})
    if len(lists) != 1:
        flags = ", ".join(flag for flag, _, _ in _LISTS.values())
        raise BadInput(f"{parser.prog}: give the candidates after just one of {flags}")
    ((part, values),) = lists.items()
    run = run.with_options(candidate=tuple(f"{part}={value}" for value in values))

    # Every fabric of the suite would take hours.
    if part in POLICY_KINDS:
        keyword = "linux_node"
    else:
        keyword = "ovs_chain" if run.has_suite_option("--bridges") else "ovs_chain and one_bridge"
    return start(replace(run, default_keyword=keyword))
