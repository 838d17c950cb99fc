"""Updates of the kernel's rules and sets, and namespaces that come and go."""

import shutil
from collections.abc import Iterable
from ipaddress import IPv4Address

from fabricbench.agent.operations.base import Operation
from fabricbench.agent.operations.witnesses import netlink
from fabricbench.agent.program import holds_within
from fabricbench.host.programs import SEARCH_PATH

_FIRST = IPv4Address("172.16.0.0")
_TABLE_NAME = "fabricbench_operation"
_TABLE = f"inet {_TABLE_NAME}"
_RULES_A_CHAIN, _REWRITTEN_CHAINS = 10, 2
_FIRST_PASSING_RANGE = 20_000


class _OnKernelTable(Operation):
    """A tool changes one of the kernel's own tables. No daemon takes part in that."""

    figures = ("time", "cpu", "gap")  # without a daemon, there is no memory to read
    affected_by = frozenset({"kernel", "tune"})


class _OnNftables(_OnKernelTable):
    """nft works in a table of the operation's own, which no packet goes through."""

    turns = 4

    def nft(self, *lines: str) -> None:
        """Run those commands as one transaction. Its CPU time counts only within a turn."""
        self.command("nft", "-f", self.file_of(lines), is_measured=self._is_prepared)

    def close(self) -> None:
        self.nft(f"delete table {_TABLE}")


class NftRules(_OnNftables):
    """One chain is written anew, beside many that stay, as kube-proxy does for a service."""

    description = "rewriting an nftables chain"

    def prepare(self) -> None:
        chains = self.sized(500)
        lines = [f"add table {_TABLE}"]
        for number in range(chains):
            lines += self._chain(number)
        self.nft(*lines)
        self._old_handles = netlink.nft_rules(self.fabric.host, _TABLE_NAME)
        self.expect("rules that it has prepared", len(self._old_handles), chains * _RULES_A_CHAIN)

    def run(self, turn: int) -> None:
        for number in range(_REWRITTEN_CHAINS):
            self.nft(f"flush chain {_TABLE} service{number}", *self._chain(number))

    def check(self, turn: int) -> None:
        for chain in (f"service{number}" for number in range(_REWRITTEN_CHAINS)):
            handles = netlink.nft_rules(self.fabric.host, _TABLE_NAME, chain)
            self.expect(f"old rules in {chain}", len(handles & self._old_handles), 0)
            self.expect(f"rules in {chain}", len(handles), _RULES_A_CHAIN)
            self._old_handles |= handles

    def _chain(self, number: int) -> list[str]:
        """Return the commands that add the chain of that number, and its rules."""
        chain = f"{_TABLE} service{number}"
        addresses = [_FIRST + offset for offset in range(_RULES_A_CHAIN)]
        rules = [f"add rule {chain} ip saddr {address} counter accept" for address in addresses]
        return [f"add chain {chain}", *rules]


class NftSets(_OnNftables):
    """Each turn adds a range, and removes the one that was added before it."""

    description = "changing an nftables set"

    def prepare(self) -> None:
        kind = "{ type ipv4_addr; flags interval; }"
        self._staying = _ranges(range(self.sized(5000)))
        elements = self._elements("add", [*self._staying, self._passing(0)])
        self.nft(f"add table {_TABLE}", f"add set {_TABLE} clients {kind}", elements)

    def run(self, turn: int) -> None:
        self.nft(self._elements("add", [self._passing(turn + 1)]))
        self.nft(self._elements("delete", [self._passing(turn)]))

    def check(self, turn: int) -> None:
        present = netlink.nft_ranges(self.fabric.host, _TABLE_NAME, "clients")
        wanted = {*self._staying, self._passing(turn + 1)}
        self.expect("ranges that are missing or left over", len(present ^ wanted), 0)

    def _passing(self, generation: int) -> IPv4Address:
        """Return the start of the range that one turn adds and the next removes."""
        return _ranges([_FIRST_PASSING_RANGE + generation])[0]

    def _elements(self, command: str, starts: Iterable[IPv4Address]) -> str:
        """Return the command that adds or deletes the ranges with those starts."""
        elements = ", ".join(f"{start}/31" for start in starts)
        return f"{command} element {_TABLE} clients {{ {elements} }}"


class Ipsets(_OnKernelTable):
    """A set is filled anew and swapped in, and the old one is destroyed."""

    description = "swapping an ipset"
    turns = 4

    def prepare(self) -> None:
        if not shutil.which("ipset", path=SEARCH_PATH):
            raise self.route.dead("ipset is not installed")
        self.command("ipset", "create", "clients", "hash:net")
        # Each turn's set has a size of its own, by which the check knows it.
        self._sizes = [self.sized(5000) + turn for turn in range(self.turns)]
        added = [f"add next {start}/31" for start in _ranges(range(max(self._sizes)))]
        self._updates = [
            self.file_of(
                ["create next hash:net", *added[:size], "swap next clients", "destroy next"],
                str(size),
            )
            for size in self._sizes
        ]

    def run(self, turn: int) -> None:
        self.command("ipset", "-file", self._updates[turn], "restore", is_measured=True)

    def check(self, turn: int) -> None:
        sizes = netlink.ipset_sizes(self.fabric.host)
        self.expect("entries in the set", sizes.get("clients", 0), self._sizes[turn])
        if "next" in sizes:
            raise self.not_done("the old set is still there")

    def close(self) -> None:
        self.command("ipset", "destroy", "clients")


class NamespaceChurn(Operation):
    """Each turn replaces a few namespaces with new ones. Each has a veth pair, as a pod does.

    A switch takes part, since it hears of every link that comes or goes.
    """

    description = "adding and removing namespaces"
    turns = 3

    def prepare(self) -> None:
        self._pods: list[str] = []
        self._replace_pods(self._generation(0))

    def run(self, turn: int) -> None:
        self._replace_pods(self._generation(turn + 1))

    def check(self, turn: int) -> None:
        pods = self._generation(turn + 1)
        links = set(pods).intersection(self.fabric.host.interfaces())
        self.expect("links to new namespaces", len(links), len(pods))

    def close(self) -> None:
        self.command("ip", "-batch", self.file_of(f"netns del {pod}" for pod in self._pods))

    def _generation(self, generation: int) -> list[str]:
        """Return the names of one turn's pods, which are also the names of their links."""
        return [f"pod{generation}-{number}" for number in range(self.sized(3))]

    def _replace_pods(self, new: list[str]) -> None:
        old = self._pods
        lines = []
        for number, pod in enumerate(new):
            lines += [f"netns add {pod}", f"link add {pod} type veth peer eth0 netns {pod}"]
            lines += [f"link set {pod} up"]
            if old:
                lines += [f"netns del {old[number]}"]
        self.command("ip", "-batch", self.file_of(lines), is_measured=self._is_prepared)
        self._pods = new
        self._wait_until_gone(old)

    def _wait_until_gone(self, pods: list[str]) -> None:
        """Wait for those pods' links to vanish. The kernel removes a deleted namespace later."""
        host = self.fabric.host
        if not holds_within(self.timeout, lambda: set(pods).isdisjoint(host.interfaces())):
            raise self.not_done("a deleted namespace does not go")


def _ranges(numbers: Iterable[int]) -> list[IPv4Address]:
    """Return the first address of each of those ranges. No two of them touch."""
    return [_FIRST + 4 * number for number in numbers]


WORKLOADS = [
    NftRules.declare("nft_rules", area="kernel", order=9010),
    NftSets.declare("nft_sets", area="kernel", order=9020),
    Ipsets.declare("ipsets", area="kernel", order=9030, is_optional=True),
    NamespaceChurn.declare("namespace_churn", area="kernel", order=9040),
]
