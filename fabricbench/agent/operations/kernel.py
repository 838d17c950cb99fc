"""Updates of the kernel's rules and sets, and namespaces that come and go."""

import shutil
from ipaddress import IPv4Address

from fabricbench.agent.operations.base import Operation
from fabricbench.agent.program import holds_within
from fabricbench.host.programs import SEARCH_PATH

_FIRST = IPv4Address("172.16.0.0")
_TABLE = "inet fabricbench_operation"


class _OnNftables(Operation):
    turns = 4

    def nft(self, *lines: str) -> None:
        self.command("nft", "-f", self.file_of(lines), is_measured=self._is_prepared)

    def undo(self) -> None:
        self.nft(f"delete table {_TABLE}")


class NftRules(_OnNftables):
    """One chain is written anew, beside many that stay, as kube-proxy does for a service."""

    def prepare(self) -> None:
        chains = (line for n in range(self.sized(500)) for line in self._chain(n))
        self.nft(f"add table {_TABLE}", *chains)

    def run(self, turn: int) -> None:
        for number in range(2):
            self.nft(f"flush chain {_TABLE} service{number}", *self._chain(number))

    def _chain(self, number: int) -> list[str]:
        chain = f"{_TABLE} service{number}"
        rules = (f"add rule {chain} ip saddr {_FIRST + n} counter accept" for n in range(10))
        return [f"add chain {chain}", *rules]


class NftSets(_OnNftables):
    def prepare(self) -> None:
        kind = "{ type ipv4_addr; flags interval; }"
        staying = self._elements("add", range(self.sized(5000)))
        self.nft(f"add table {_TABLE}", f"add set {_TABLE} clients {kind}", staying)

    def run(self, turn: int) -> None:
        for command in ("add", "delete"):
            self.nft(self._elements(command, range(20_000, 20_001)))

    def _elements(self, command: str, numbers: range) -> str:
        elements = ", ".join(f"{_FIRST + 4 * n}/31" for n in numbers)
        return f"{command} element {_TABLE} clients {{ {elements} }}"


class Ipsets(Operation):
    """A set is filled anew and swapped in, and the old one is destroyed."""

    turns = 4

    def prepare(self) -> None:
        if not shutil.which("ipset", path=SEARCH_PATH):
            raise self.route.dead("ipset is not installed")
        self.command("ipset", "create", "clients", "hash:net")
        added = (f"add next {_FIRST + 4 * n}/31" for n in range(self.sized(5000)))
        self._update = self.file_of(
            ["create next hash:net", *added, "swap next clients", "destroy next"]
        )

    def run(self, turn: int) -> None:
        self.command("ipset", "-file", self._update, "restore", is_measured=True)

    def undo(self) -> None:
        self.command("ipset", "destroy", "clients")


class NamespaceChurn(Operation):
    """Each has a veth pair, as a pod does."""

    turns = 3

    def run(self, turn: int) -> None:
        lines = []
        for pod in (f"pod{turn}-{n}" for n in range(self.sized(3))):
            lines += [f"netns add {pod}", f"link add {pod} type veth peer eth0 netns {pod}"]
            lines += [f"link set {pod} up", f"netns del {pod}"]
        before = self.fabric.host.interfaces()
        self.command("ip", "-batch", self.file_of(lines), is_measured=True)
        # The kernel removes a namespace later, and its veth pair with it.
        if not holds_within(self.timeout, lambda: self.fabric.host.interfaces() == before):
            raise self.route.dead("a deleted namespace does not go")
