"""Rank tune scripts, kernels or Open vSwitch versions, all measured in the same rounds."""

from dataclasses import replace
from functools import partial

from fabricbench.cli.arguments import RunParser
from fabricbench.cli.run import start


def main(arguments: list[str]) -> int:
    parser = RunParser(
        "compare",
        __doc__,
        "There are 2 to 16 candidates, each shown beside the first. Other arguments are "
        "pytest's, such as -k namespace_link, or your suite's path before the candidates. With no "
        "selection, the fabric is one OVS bridge. The exit status is 1 if a candidate broke, or "
        "the order is left open.",
    )
    lists = parser.add_mutually_exclusive_group(required=True)
    add_list = partial(lists.add_argument, nargs="+", action="extend", default=[])
    add_list("--tunes", metavar="SCRIPT", help="tune scripts, or none")
    add_list("--kernels", metavar="KERNEL", help="each as for --kernel")
    add_list("--ovs-prefixes", metavar="PREFIX", help="each as for --ovs")
    parsed, run = parser.parse_run(arguments)
    candidates = (
        *(f"tune={script}" for script in parsed.tunes),
        *(f"kernel={kernel}" for kernel in parsed.kernels),
        *(f"ovs={prefix}" for prefix in parsed.ovs_prefixes),
    )
    # Every fabric of the suite would take hours.
    keyword = "ovs_chain" if run.has_suite_option("--bridges") else "ovs_chain and one_bridge"
    return start(replace(run.with_options(candidate=candidates), default_keyword=keyword))
