"""Tunnels of every kind, over an underlay that sends each packet straight back."""

from fabricbench.model.scripts import Step
from fabricbench.walks.bridges import bridge
from fabricbench.walks.steps import appctl, rule, vsctl

_UNDERLAY_MAC, _PEER_MAC = "02:00:00:00:01:01", "02:00:00:00:01:02"


def _reflecting(protocol: str, source: str, destination: str) -> Step:
    swap = f"push:{source},push:{destination},pop:{source},pop:{destination}"
    actions = f"{swap},set_field:{_UNDERLAY_MAC}->eth_dst,in_port"
    return rule(f"in_port=LOCAL,{protocol},actions={actions}", "underlay")


UNDERLAY: tuple[Step, ...] = (
    bridge("underlay", "fail_mode=secure", f"other_config:hwaddr={_UNDERLAY_MAC}"),
    appctl("netdev-dummy/ip4addr underlay 172.16.0.1/16"),
    appctl("netdev-dummy/ip6addr underlay 2001:db8:f::1/64"),
    appctl("ovs/route/add 172.16.0.0/16 underlay"),
    appctl("ovs/route/add 2001:db8:f::/64 underlay"),
    _reflecting("ip", "ip_src", "ip_dst"),
    _reflecting("ipv6", "ipv6_src", "ipv6_dst"),
)

KINDS = (
    ("vxlan", 4, "key=5"),
    ("vxlan", 6, "key=flow csum=true tos=inherit"),
    ("vxlan", 4, "exts=gbp dst_port=4790 key=flow ttl=inherit"),
    ("vxlan", 4, "exts=gpe dst_port=4791 packet_type=ptap"),
    ("geneve", 4, "key=flow csum=true df_default=false"),
    ("geneve", 6, "key=5 egress_pkt_mark=5"),
    ("gre", 4, "key=5 csum=true seq=true"),
    ("gre", 4, "packet_type=legacy_l3"),
    ("ip6gre", 6, "key=5 packet_type=legacy_l2"),
    ("erspan", 4, "key=5 erspan_ver=1 erspan_idx=5"),
    ("erspan", 4, "key=5 erspan_ver=2 erspan_dir=flow erspan_hwid=flow"),
    ("ip6erspan", 6, "key=5 erspan_ver=2 erspan_dir=1 erspan_hwid=5"),
    ("gtpu", 4, "key=5 packet_type=legacy_l3"),
    ("srv6", 6, "srv6_flowlabel=compute"),
    ("vxlan", 4, "in_key=6 out_key=6 local_ip=172.16.0.1 tos=0x20 ttl=9 csum=false"),
    ("geneve", 6, "in_key=flow out_key=6 local_ip=2001:db8:f::1 dst_port=6082"),
    ("erspan", 4, "key=6 erspan_ver=flow erspan_idx=flow"),
)
"""Each kind's type, the IP version of its underlay, and its options."""


def tunnel(number: int, kind: tuple[str, int, str]) -> tuple[Step, Step]:
    """Return the steps that add the tunnel of that port number, and that make its peer known."""
    interface_type, family, options = kind
    host = number % 250 + 2
    peer = f"172.16.0.{host}" if family == 4 else f"2001:db8:f::{host}"
    settings = " ".join(f"options:{option}" for option in (f"remote_ip={peer}", *options.split()))
    adding = vsctl(
        # No packet goes from one protected port to another, so none circles through the underlay.
        # The tag keeps floods out, whose order among the tunnels would be by chance.
        f"--may-exist add-port br0 t{number} protected=true tag=4000",
        f"set Interface t{number} type={interface_type} ofport_request={number} {settings}",
    )
    return adding, knowing(peer)


def knowing(peer: str) -> Step:
    """Tell the switch the MAC of a tunnel's peer, which would not answer if it were asked."""
    return appctl(f"tnl/neigh/set underlay {peer} {_PEER_MAC}")
