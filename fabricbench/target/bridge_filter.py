"""Keep br_netfilter from being loaded where it could cut off the user's own bridges."""

from pathlib import Path

from pyroute2 import IPRoute

from fabricbench.errors import MissingPrerequisite
from fabricbench.model.recipe import Preparer
from fabricbench.topology import Topology

_BR_NETFILTER_SETTINGS = Path("/proc/sys/net/bridge")  # This exists once the module is loaded.


class BridgeFilterGuard(Preparer):
    """Skips a fabric that would load br_netfilter on a machine that has bridges of its own."""

    def prepare(self, topology: Topology) -> None:
        uses_iptables = any(ruleset.needs_br_netfilter for ruleset in topology.rulesets)
        if not uses_iptables or self.target.kernel or _BR_NETFILTER_SETTINGS.exists():
            return
        bridges = _users_bridges()
        if bridges:
            raise MissingPrerequisite(
                "iptables needs br_netfilter to filter a bridge, and loading that would send the "
                f"traffic of your {', '.join(bridges[:5])} through your FORWARD chain: if that is "
                "safe, run `modprobe br_netfilter`; or use --kernel"
            )


def _users_bridges() -> list[str]:
    """Return the names of the Linux bridges in the machine's own network namespace."""
    with IPRoute() as netlink:
        links = netlink.get_links()
        return [link.get("ifname") for link in links if link.get(("linkinfo", "kind")) == "bridge"]
