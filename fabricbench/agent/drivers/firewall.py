"""Firewall rules: loading a topology's own, and reading what is there."""

from collections.abc import Iterator, Sequence

from pyroute2.nftables.main import NFTables

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers.rule_listings import parse_iptables, parse_nftables
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.place import Endpoint
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.evidence import Listing, Setting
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

    def configuration(self) -> Iterator[Setting]:
        for namespace in self.fabric.in_use:
            rules, chains = parse_nftables(self._nftables(namespace))
            for family in ("ip", "ip6"):
                if _has_legacy_tables(namespace, family):
                    saver = [require(f"{family}tables-legacy-save"), "--counters"]
                    rules += parse_iptables(namespace.output_of(saver, self._seconds_to_load))
            yield Listing("rule", namespace.name, "firewall rules", rules, is_ordered=True)
            yield Listing("chain", namespace.name, "firewall chains and sets", chains)

    def _nftables(self, namespace: NetworkNamespace) -> str:
        with namespace.entered(), NFTables(nfgen_family=0) as tables:
            if not tables.get_tables():
                return ""  # and nft need not be installed
        return namespace.output_of([require("nft"), "list", "ruleset"], self._seconds_to_load)


def _rule_counts(fabric: LiveFabric) -> dict[str, int]:
    return {
        each.name: _nftables_rules(each) + _legacy_rules(each, fabric.timeout)
        for each in fabric.in_use
    }


def _nftables_rules(namespace: NetworkNamespace) -> int:
    with namespace.entered(), NFTables(nfgen_family=0) as tables:  # 0 is every family
        return len(tables.get_rules())


def _legacy_rules(namespace: NetworkNamespace, timeout: float) -> int:
    if not _has_legacy_tables(namespace, "ip"):
        return 0
    return namespace.spawn([require("iptables-legacy-save")]).finish(timeout).count("\n-A ")


def _has_legacy_tables(namespace: NetworkNamespace, family: str) -> bool:
    try:
        return bool(namespace.proc_net(f"{family}_tables_names"))
    except FileNotFoundError:  # the kernel has not loaded legacy iptables
        return False
