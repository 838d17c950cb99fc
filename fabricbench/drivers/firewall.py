"""Firewall rules: loading a topology's own, and counting what is there."""

from pyroute2.nftables.main import NFTables

from fabricbench.agent.fabric import Driver, LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.process import SCRATCH
from fabricbench.errors import FabricError, NeedsRoot
from fabricbench.programs import require
from fabricbench.topology import LinuxBridge

_LOADERS = {"nft": ("nft", "-f"), "iptables": ("iptables-restore", "--noflush")}
_RULES_PER_PATIENCE = 20_000
_BRIDGE_CALLS_IPTABLES = "bridge/bridge-nf-call-iptables"


class FirewallDriver(Driver):
    def configure(self) -> None:
        for ruleset in self.topology.rulesets:
            namespace, source = self.fabric.namespaces[ruleset.namespace], SCRATCH / "ruleset"
            source.write_text(ruleset.text)
            program, option = _LOADERS[ruleset.language]
            namespace.spawn([require(program), option, source]).finish(self._seconds_to_load)
            if ruleset.language == "iptables" and self.topology.every(LinuxBridge):
                _filter_bridged_traffic(namespace, self.fabric.patience)

    def inventory(self, namespace: str) -> dict[str, int]:
        saver = self.fabric.namespaces[namespace].spawn([require("iptables-save")])
        return {"rules": saver.finish(self._seconds_to_load).count("\n-A ")}

    @property
    def _seconds_to_load(self) -> float:
        return self.fabric.patience * (1 + self.topology.rule_lines / _RULES_PER_PATIENCE)

    def settings(self) -> dict[str, str]:
        return {f"{name} firewall rules": str(n) for name, n in rule_counts(self.fabric).items()}


def _filter_bridged_traffic(namespace: NetworkNamespace, patience: float) -> None:
    if namespace.sysctl(_BRIDGE_CALLS_IPTABLES) is None:
        namespace.spawn([require("modprobe"), "br_netfilter"]).ended_within(patience)
    if namespace.sysctl(_BRIDGE_CALLS_IPTABLES) is None:
        raise NeedsRoot(
            "iptables cannot filter a bridge without br_netfilter: run it with sudo, on a kernel "
            "that has that module"
        )
    namespace.set_sysctl(_BRIDGE_CALLS_IPTABLES, "1")


def rule_counts(fabric: LiveFabric) -> dict[str, int]:
    return {
        each.name: _nftables_rules(each) + _legacy_rules(each, fabric.patience)
        for each in fabric.in_use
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
