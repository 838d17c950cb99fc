"""Firewall rules: loading a topology's own, and counting what is there."""

from collections.abc import Iterator, Sequence

from pyroute2.nftables.main import NFTables

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.place import Endpoint
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.images import SCRATCH

_LOADERS = {"nft": ("nft", "-f"), "iptables": ("iptables-restore", "--noflush")}
_RULES_PER_TIMEOUT = 20_000


class FirewallDriver(Driver):
    def configure(self) -> None:
        for ruleset in self.topology.rulesets:
            namespace, source = self.fabric.namespaces[ruleset.namespace], SCRATCH / "ruleset"
            source.write_text(ruleset.text)
            program, option = _LOADERS[ruleset.language]
            namespace.spawn([require(program), option, source]).finish(self._seconds_to_load)

    def verify(self) -> None:
        if self.topology.forbids_firewall and (rules := next(self.clues(()), None)):
            raise FabricError(f"{rules}, and this fabric forbids any")

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        for name, count in _rule_counts(self.fabric).items():
            if count:
                yield f"{name} holds {count} firewall rules"

    def inventory(self, namespace: str) -> dict[str, int]:
        saver = self.fabric.namespaces[namespace].spawn([require("iptables-save")])
        return {"rules": saver.finish(self._seconds_to_load).count("\n-A ")}

    @property
    def _seconds_to_load(self) -> float:
        return self.fabric.timeout * (1 + self.topology.rule_lines / _RULES_PER_TIMEOUT)

    def settings(self) -> dict[str, str]:
        return {f"{name} firewall rules": str(n) for name, n in _rule_counts(self.fabric).items()}


def _rule_counts(fabric: LiveFabric) -> dict[str, int]:
    return {
        each.name: _nftables_rules(each) + _legacy_rules(each, fabric.timeout)
        for each in fabric.in_use
    }


def _nftables_rules(namespace: NetworkNamespace) -> int:
    with namespace.entered(), NFTables(nfgen_family=0) as tables:  # 0 is every family
        return len(tables.get_rules())


def _legacy_rules(namespace: NetworkNamespace, timeout: float) -> int:
    try:
        tables = namespace.proc_net("ip_tables_names")
    except FileNotFoundError:  # the kernel has not loaded legacy iptables
        return 0
    if not tables:
        return 0
    return namespace.spawn([require("iptables-legacy-save")]).finish(timeout).count("\n-A ")
