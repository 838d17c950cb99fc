"""Each action and field in the notations that the pipelines do not use.

The switch itself reads them as text in a trace, and as a datapath's flows. OpenFlow 1.0 and 1.1
have matches of a fixed form.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, rule, tool
from fabricbench.walks.switch.actions import ACTIONS, PREREQUISITES
from fabricbench.walks.switch.packets import FIELDS_OF_EVERY_PACKET, PACKETS

_OUT = 2
_TUNNEL = "tun_id=0x5,src=172.16.0.2,dst=172.16.0.1,tos=4,ttl=9,tp_src=9,tp_dst=4789"
_METADATA = (
    "skb_priority(0x1/0xf),skb_mark(0x5/0xff),dp_hash(0x1/0x3)",
    "ct_state(+trk-new),ct_zone(0x5),ct_mark(0x5/0xf),ct_label(0x5/0xff)",
    "ct_state(0x21),ct_tuple4(src=10.1.0.1,dst=10.2.0.2/255.0.0.0,proto=17,tp_src=9,tp_dst=9/0xf)",
    f"tunnel({_TUNNEL},vxlan(gbp(id=5/0xf,flags=0x8/0xf)),flags(+df-csum+key))",
    f"tunnel({_TUNNEL},geneve({{class=0xffff,type=0,len=4,0x5/0xff}}),flags(key))",
    f"tunnel({_TUNNEL},erspan(ver=1,idx=0x5),flags(key))",
    f"tunnel({_TUNNEL},erspan(ver=2,dir=1,hwid=0x5),flags(key))",
    "tunnel(ipv6_src=2001:db8:f::2,ipv6_dst=2001:db8:f::1/ffff::,ttl=9,gtpu(flags=0x30,msgtype=255))",
)
_DATAPATH_ACTIONS = (
    "drop",
    "trunc(60),2",
    "meter(0),2",
    "push_vlan(tpid=0x88a8,vid=9,pcp=1,cfi=1),2,pop_vlan,2",
    "set(skb_priority(0x1)),set(skb_mark(0x5/0xf)),2",
    "set(eth(src=02:00:00:00:00:09/ff:00:00:00:00:ff)),2",
    "set(ipv4(src=10.9.0.1,dst=10.9.0.2,proto=17,tos=4,ttl=9,frag=no)),set(udp(src=9,dst=9)),2",
    f"set(tunnel({_TUNNEL},flags(df|key))),2",
    "push_nsh(flags=0,ttl=63,mdtype=1,np=3,spi=0x5,si=255,c1=0x1,c2=0x2,c3=0x3,c4=0x4),pop_nsh(),2",
    "push_nsh(flags=0,ttl=63,mdtype=2,np=3,spi=0x5,si=255,md2=0x10000a0412345678),pop_nsh(),2",
    "add_mpls(label=9,tc=1,ttl=9,bos=1,eth_type=0x8847),2",
    "ct(force_commit,zone=5,mark=0x5/0xff,label=0x5/0xff),2",
    "ct(commit,nat(dst=10.9.0.1-10.9.0.9:9-99,hash,persistent)),ct_clear,2",
    "ct(commit,nat(src=[2001:db8:9::1]-[2001:db8:9::9]:9-99,random)),2",
    "check_pkt_len(size=99,gt(drop),le(clone(2)))",
    "userspace(pid=0,slow_path(cfm|bfd))",
    "userspace(pid=0,userdata(0102030405060708),actions,tunnel_out_port=2)",
    "userspace(pid=0,ipfix(output_port=2))",
    "userspace(pid=0,flow_sample(probability=9,collector_set_id=1,obs_domain_id=1,obs_point_id=1,"
    "output_port=2,egress))",
    "userspace(pid=0,controller(reason=1,dont_send=1,continuation=0,recirc_id=1,rule_cookie=0x5,"
    "controller_id=0,max_len=64))",
)
_MACS = "dst=02:00:00:00:00:02,src=02:00:00:00:00:01"
_IPV4 = f"eth({_MACS},dl_type=0x0800),ipv4(src=10.9.0.1,dst=10.9.0.2,proto=17,tos=0,ttl=9,frag=0x0)"
_IPV6 = f"eth({_MACS},dl_type=0x86dd),ipv6(src=::1,dst=::2,label=0,proto=43,tclass=0x0,hlimit=9)"
_UDP = "udp(src=0,dst=9,csum=0xffff)"
_OPTION = "{class=0xffff,type=0x80,len=4,0xa}"
_TUNNEL_HEADERS = (
    f"size=50,type=4,{_IPV4},{_UDP},vxlan(flags=0x8000000,vni=0x5)",
    f"size=58,type=5,{_IPV4},{_UDP},geneve(oam,crit,vni=0x5,options({_OPTION}))",
    f"size=50,type=3,{_IPV4},gre((flags=0xb000,proto=0x6558),csum=0x0,key=0x5,seq=0x1)",
    f"size=94,type=112,{_IPV6},srv6(segments_left=1,segs(fd09::3,fd09::4))",
)
_ONLY_READ = (
    *(f"tnl_push(tnl_port(2),header({header}),out_port(2))" for header in _TUNNEL_HEADERS),
    "tnl_pop(2)",
    "lb_output(1)",
    "pop_eth",
    "psample(group=5,cookie=0x0102)",
    "dec_ttl(le_1(drop))",
    "ct(commit,zone=5,helper=ftp,timeout=a)",
)
"""No packet is sent through these actions, since what they name does not exist."""

OPENING = (
    *bridges.EMPTY_SWITCH,
    bridges.port(1),
    bridges.port(_OUT),
    *PREREQUISITES,
    rule("table=7,actions=normal"),
)


def scripts(declared: Declared) -> Iterator[Script]:
    steps = (
        *in_part("actions", traced_actions(("1", "LOCAL", "CONTROLLER", "ANY"))),
        *in_part("fields", _traced_fields(declared)),
        *in_part("early OpenFlow", _early_rules()),
    )
    yield Script("actions and fields as text", OPENING, steps)
    yield Script("a datapath's flows", OPENING, tuple(_datapath_flows()))


def traced_actions(ports: Sequence[str]) -> Iterator[Command]:
    """Trace each action, for a packet from each of these ports."""
    for action, port in product(ACTIONS, ports):
        if not action.group:
            protocol = PACKETS[action.packets[0]].protocol.replace("+trk+", "trk|")
            packet = f"{protocol},in_port={port}"
            actions = action.text(next_table=7, out=_OUT, own_number=5)
            yield Command(("ovs-appctl", "ofproto/trace-packet-out", "br0", packet, actions))


def _traced_fields(declared: Declared) -> Iterator[Step]:
    """Trace a packet for each field, with a rule's action that sets the field if it can be set."""
    traced = set()
    for packet in PACKETS.values():
        protocol = packet.protocol.replace("+trk+", "trk|")
        for name, value in (FIELDS_OF_EVERY_PACKET | packet.fields).items():
            if name in declared.fields and name not in traced:
                traced.add(name)
                actions = f"set_field:{value}->{name}," * (name in declared.settable_fields)
                words = (f"{protocol},in_port=1,{name}={value}", f"{actions}output:{_OUT}")
                yield Command(("ovs-appctl", "ofproto/trace-packet-out", "br0", *words))


def _early_rules() -> Iterator[Step]:
    """Add rules in the standard matches of OpenFlow 1.0 and 1.1, and have the switch log them."""
    matches = (
        "in_port=1,dl_src=02:00:00:00:00:01,dl_dst=02:00:00:00:00:02,dl_vlan=7,dl_vlan_pcp=3",
        "tcp,nw_src=10.1.0.0/16,nw_dst=10.2.0.2,nw_tos=32,tp_src=9,tp_dst=80,dl_vlan=0xffff",
        "icmp,icmp_type=8,icmp_code=0",
        "arp,arp_op=1,arp_spa=10.1.0.1",
    )
    actions = "mod_vlan_vid:9,mod_dl_src:02:00:00:00:00:09,output:2"
    yield appctl("vlog/set vconn:console:dbg")
    yield appctl("vlog/disable-rate-limit vconn")
    for flow_format in ("-OOpenFlow10 -FOpenFlow10", "-OOpenFlow11"):
        ofctl_of_format = f"ovs-ofctl --no-names {flow_format}"
        for match in matches:
            yield tool(f"{ofctl_of_format} mod-flows br0 {match},actions=drop")
            yield tool(f"{ofctl_of_format} add-flow br0 {match},actions={actions}")
        yield tool(f"{ofctl_of_format} dump-flows br0")
        yield tool(f"{ofctl_of_format} del-flows br0")


def _datapath_flows() -> Iterator[Step]:
    """Put flows straight into the datapath, and send a packet through each list of actions."""
    packet = PACKETS["udp"].text
    for actions in _DATAPATH_ACTIONS:
        steps = [*_adding(packet, actions), bridges.receive(1, packet), _DELETING]
        yield from in_part(actions, steps)
    yield Command(("echo", f"in_port(1),{packet} 2"), output_file="flows", part="a file")
    loading = [appctl("dpctl/add-flows flows"), appctl("dpctl/mod-flows flows"), _DELETING]
    yield from in_part("a file", loading)
    for actions in _ONLY_READ:
        yield from in_part(actions, [*_adding(packet, actions), _DELETING])
    for metadata in _METADATA:
        yield from in_part(metadata, [*_adding(f"{metadata},{packet}", "2"), _DELETING])
    for each in PACKETS.values():
        if not each.headers.isalnum():
            yield from in_part(each.text, [*_adding(each.text, "2"), _DELETING])


_DELETING = appctl("dpctl/del-flows")


def _adding(match: str, actions: str) -> Iterator[Step]:
    yield appctl(f"dpctl/add-flow in_port(1),{match} {actions}")
    yield appctl("dpctl/dump-flows -m")
