"""Keep br_netfilter from being loaded where it could cut off the user's own bridges."""

from pathlib import Path

from pyroute2 import IPRoute

from fabricbench.errors import MissingPrerequisite
from fabricbench.model.recipe import Preparer
from fabricbench.topology import Topology

LOADED = Path("/proc/sys/net/bridge")


class BridgeFilterGuard(Preparer):
    def prepare(self, topology: Topology) -> None:
        is_needed = any(each.language == "iptables" for each in topology.rulesets)
        if is_needed and not (self.target.kernel or LOADED.exists()) and (own := _bridges()):
            raise MissingPrerequisite(
                "iptables needs br_netfilter to filter a bridge, and loading that would send the "
                f"traffic of your {', '.join(own[:5])} through your FORWARD chain: if that is "
                "safe, run `modprobe br_netfilter`; or use --kernel"
            )


def _bridges() -> list[str]:
    with IPRoute() as netlink:
        links = netlink.get_links()
        return [k.get("ifname") for k in links if k.get(("linkinfo", "kind")) == "bridge"]
