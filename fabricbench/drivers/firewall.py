"""Firewall rules: loading a topology's own, and counting what is there."""

from pyroute2.nftables.main import NFTables

from fabricbench.agent.fabric import Driver, LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.process import SCRATCH
from fabricbench.errors import FabricError
from fabricbench.programs import require


class FirewallDriver(Driver):
    def configure(self) -> None:
        for ruleset in self.topology.rulesets:
            source = SCRATCH / "ruleset.nft"
            source.write_text(ruleset.text)
            loader = self.fabric.namespaces[ruleset.namespace].spawn([require("nft"), "-f", source])
            loader.finish(self.fabric.site.patience)

    def settings(self) -> dict[str, str]:
        return {f"{name} firewall rules": str(n) for name, n in rule_counts(self.fabric).items()}


def rule_counts(fabric: LiveFabric) -> dict[str, int]:
    return {
        name: _nftables_rules(namespace) + _legacy_rules(namespace, fabric.site.patience)
        for name, namespace in fabric.namespaces.items()
    }


def require_none(fabric: LiveFabric) -> None:
    for name, count in rule_counts(fabric).items():
        if count:
            raise FabricError(f"{name} holds {count} firewall rules, and this fabric forbids any")


def _nftables_rules(namespace: NetworkNamespace) -> int:
    with namespace.entered(), NFTables(nfgen_family=0) as tables:  # 0 is every family
        return len(tables.get_rules())


def _legacy_rules(namespace: NetworkNamespace, patience: float) -> int:
    try:
        tables = namespace.proc_net("ip_tables_names")
    except FileNotFoundError:  # the kernel has not loaded legacy iptables
        return 0
    if not tables:
        return 0
    return namespace.spawn([require("iptables-legacy-save")]).finish(patience).count("\n-A ")
