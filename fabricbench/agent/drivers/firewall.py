"""Firewall rules: loading a topology's own, and reading what is there."""

from collections.abc import Iterator, Sequence

from pyroute2.nftables.main import NFTables

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers.rule_listings import parse_iptables, parse_nftables
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.place import Endpoint
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.evidence import Listing, Setting
from fabricbench.model.images import SCRATCH

_LOADERS = {
    "nft": ("nft", "-f"),
    "iptables": ("iptables-restore", "--noflush"),
    "ip6tables": ("ip6tables-restore", "--noflush"),
}
_RULES_PER_TIMEOUT = 20_000
_EVERY_FAMILY = 0


class FirewallDriver(Driver):
    """Loads each `Ruleset`, and reads the nftables and iptables rules of the namespaces in use."""

    def configure(self) -> None:
        for ruleset in self.topology.rulesets:
            namespace = self.fabric.namespaces[ruleset.namespace]
            source = SCRATCH / "ruleset"
            source.write_text(ruleset.text)
            program, option = _LOADERS[ruleset.language]
            namespace.spawn([require(program), option, source]).finish(self._seconds_to_load)

    def verify(self) -> None:
        target = self.fabric.target
        if not self.topology.forbids_firewall or target.nftables or target.iptables:
            return
        with_rules = self._namespaces_with_rules()
        if with_rules:
            raise FabricError(f"{with_rules[0]}, and this fabric forbids any")

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        yield from self._namespaces_with_rules()

    def inventory(self, namespace: str) -> dict[str, int]:
        saver = self.fabric.namespaces[namespace].spawn([require("iptables-save")])
        return {"rules": saver.finish(self._seconds_to_load).count("\n-A ")}

    def configuration(self) -> Iterator[Setting]:
        for namespace in self.fabric.namespaces_in_use:
            rules, chains = parse_nftables(self._nftables_listing(namespace))
            for family in ("ip", "ip6"):
                if _has_legacy_tables(namespace, family):
                    saver = [require(f"{family}tables-legacy-save"), "--counters"]
                    rules += parse_iptables(namespace.output_of(saver, self._seconds_to_load))
            yield Listing("rule", namespace.name, "firewall rules", rules, is_ordered=True)
            yield Listing("chain", namespace.name, "firewall chains and sets", chains)

    def list_rules(self) -> Iterator[str]:
        for namespace in self.fabric.namespaces_in_use:
            listing = self._nftables_listing(namespace, "--stateless")
            yield listing
            for family in ("ip", "ip6"):
                savers = ["legacy"] if _has_legacy_tables(namespace, family) else []
                if "xt match" in listing:  # which is all that nft can say of some of these rules
                    savers.append("nft")
                for kind in savers:
                    saver = require(f"{family}tables-{kind}-save")
                    yield namespace.output_of([saver], self._seconds_to_load)

    @property
    def _seconds_to_load(self) -> float:
        return self.fabric.timeout * (1 + self.topology.rule_lines / _RULES_PER_TIMEOUT)

    def _namespaces_with_rules(self) -> list[str]:
        """Say how many firewall rules each namespace in use holds, for those that hold any."""
        sentences = []
        for namespace in self.fabric.namespaces_in_use:
            count = _count_nftables_rules(namespace)
            count += _count_legacy_rules(namespace, self.fabric.timeout)
            if count:
                sentences.append(f"{namespace.name} holds {count} firewall rules")
        return sentences

    def _nftables_listing(self, namespace: NetworkNamespace, *options: str) -> str:
        """Return what `nft list ruleset` prints. With no tables, nft need not be installed."""
        with namespace.entered(), NFTables(nfgen_family=_EVERY_FAMILY) as tables:
            if not tables.get_tables():
                return ""
        listing = [require("nft"), *options, "list", "ruleset"]
        return namespace.output_of(listing, self._seconds_to_load)


def _count_nftables_rules(namespace: NetworkNamespace) -> int:
    with namespace.entered(), NFTables(nfgen_family=_EVERY_FAMILY) as tables:
        return len(tables.get_rules())


def _count_legacy_rules(namespace: NetworkNamespace, timeout: float) -> int:
    if not _has_legacy_tables(namespace, "ip"):
        return 0
    return namespace.spawn([require("iptables-legacy-save")]).finish(timeout).count("\n-A ")


def _has_legacy_tables(namespace: NetworkNamespace, family: str) -> bool:
    try:
        return bool(namespace.proc_net(f"{family}_tables_names"))
    except FileNotFoundError:  # The kernel has not loaded legacy iptables.
        return False
