"""Rank tune scripts, kernels or Open vSwitch versions, all measured in the same rounds."""

from functools import partial

from fabricbench.cli import run
from fabricbench.cli.arguments import Parser, has_selection

_CANDIDATES = {"tune": "tunes", "kernel": "kernels", "ovs": "ovs_prefixes"}


def main(arguments: list[str]) -> int:
    parser = Parser(
        "compare",
        __doc__,
        "There are 2 to 16 candidates, each shown beside the first. Other arguments are "
        "pytest's, such as -k namespace_link, or your suite's path before the candidates. With no "
        "selection, the fabric is one OVS bridge. The exit status is 1 if a candidate broke, or "
        "the order is left open.",
    )
    lists = parser.add_mutually_exclusive_group(required=True)
    add = partial(lists.add_argument, nargs="+", action="extend")
    add("--tunes", metavar="SCRIPT", help="tune scripts, or none")
    add("--kernels", metavar="KERNEL", help="each as for --kernel")
    add("--ovs-prefixes", metavar="PREFIX", help="each as for --ovs")
    given, others = parser.parse_known_args(arguments)
    candidates = [
        f"--candidate={key}={each}"
        for key, option in _CANDIDATES.items()
        for each in getattr(given, option) or ()
    ]
    return run.main([*others, *_usual_selection(others), *candidates])


def _usual_selection(arguments: list[str]) -> list[str]:
    """Every fabric of the suite would take hours."""
    if has_selection(arguments):
        return []
    has_length = any(each.startswith("--bridges") for each in arguments)
    return ["-k", "ovs_chain", *([] if has_length else ["--bridges=1"])]
