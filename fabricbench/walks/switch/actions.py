"""Every OpenFlow action and kind of group, from ovs-actions(7). The switch lists only a few.

In a template, {next} is the following table, {out} a port that leads out, and {id} a number that
is the pipeline's own. An action that names {next} takes the packet there itself.
"""

from typing import NamedTuple

from fabricbench.walks.steps import ofctl, vsctl
from fabricbench.walks.switch.packets import PACKETS

PREREQUISITES = (
    vsctl(
        "--id=@bridge get Bridge br0",
        "--id=@collector create IPFIX targets='\"127.0.0.1:4739\"'",
        "create Flow_Sample_Collector_Set id=1 bridge=@bridge ipfix=@collector",
    ),
    ofctl("add-tlv-map br0 {class=0xffff,type=0,len=4}->tun_metadata0"),
    ofctl("add-meter br0 meter=1,pktps,burst,stats,band=type=drop,rate=100000,burst_size=100000"),
    ofctl("add-meter br0 meter=2,kbps,band=type=drop,rate=1000000"),
)
"""These steps make the collector, the field and the meters that some actions name."""


class Action(NamedTuple):
    template: str
    packets: tuple[str, ...] = tuple(PACKETS)
    """The packets whose protocol allows it."""
    group: str = ""
    """The group {id}, if the action needs one."""

    @property
    def suits_any_packet(self) -> bool:
        return len(self.packets) == len(PACKETS)

    def text(self, next_table: int, out: int, own_number: int) -> str:
        return self.template.format(next=next_table, out=out, id=own_number)

    def and_onward(self, next_table: int, out: int, own_number: int) -> str:
        """Return the action, followed by what it takes to reach the next table."""
        text = self.text(next_table, out, own_number)
        return text if "{next}" in self.template else f"{text},resubmit(,{next_table})"


_IPV4 = ("tcp", "udp", "sctp", "icmp", "igmp", "first_fragment", "later_fragment")
_IPV6 = ("tcp6", "udp6", "sctp6", "icmp6", "solicitation", "advertisement")
_IP = (*_IPV4, *_IPV6)
_WITH_PORTS = ("tcp", "udp", "sctp", "tcp6", "udp6", "sctp6")

_HASHED_FIELDS = (
    "eth_src",
    "symmetric_l4",
    "symmetric_l3l4",
    "symmetric_l3l4+udp",
    "nw_src",
    "nw_dst",
    "symmetric_l3",
)
_LEARNED = "table=250,priority=1,hard_timeout=60,cookie={id},in_port,eth_dst=eth_src"
_SAMPLE = "sample(probability=65535,collector_set_id=1,obs_domain_id=1,obs_point_id={id}"

_OF_ANY_PACKET = (
    "output:{out}",
    "output(port={out},max_len=60)",
    "in_port",
    "local",
    "normal",
    "load:{out}->reg1[0..15],output:reg1[0..15]",
    "controller",
    "controller(reason=no_match,id=5,userdata=01.02,max_len=64)",
    "controller(meter_id=1)",
    "clone(controller(pause))",
    "set_queue:1",
    "set_queue:1,output:{out},pop_queue",
    "set_tunnel:5",
    "set_tunnel64:5",
    "push_vlan:0x8100,set_field:0x1009->vlan_vid",
    "push_vlan:0x88a8",
    "mod_vlan_pcp:5",
    "mod_vlan_vid:9",
    "push_vlan:0x8100,output:{out},pop_vlan",
    "push_mpls:0x8847",
    "push_mpls:0x8848,set_field:9->mpls_label,push_mpls:0x8848",
    "encap(nsh(md_type=1)),encap(ethernet)",
    "encap(nsh(md_type=2,tlv(0x1000,10,0x12345678))),encap(ethernet),decap(),decap()",
    "move:eth_src->eth_dst",
    "move:eth_dst[0..7]->reg2[0..7]",
    "push:eth_src,pop:eth_dst",
    "load:1->eth_src[40]",
    "delete_field:tun_metadata0",
    "note:01.02",
    "ct_clear",
    "clone(mod_dl_src:02:00:00:00:00:09,output:{out})",
    "clone(push_vlan:0x8100,output(port={out},max_len=60))",
    "check_pkt_larger(70)->reg3[0],resubmit(,{next})",
    "resubmit(9999,{next})",
    "write_actions(output:{out}),goto_table:{next}",
    "clear_actions,goto_table:{next}",
    "write_actions(push_vlan:0x8100,set_queue:2,output:{out}),goto_table:{next}",
    "write_metadata:5/0xff,goto_table:{next}",
    "meter:1",
    "meter:2,output:{out}",
    "output:{out},exit",
    f"{_SAMPLE})",
    f"{_SAMPLE},sampling_port={{out}},egress)",
    f"learn({_LEARNED},output:in_port)",
    f"learn({_LEARNED},limit=100,result_dst=reg4[0],delete_learned,load:eth_src[0..7]->reg5[0..7])",
    *(f"multipath({fields},50,hrw,4,0,reg6[0..3])" for fields in _HASHED_FIELDS),
    *(f"multipath(eth_src,50,{way},4,2,reg6[0..3])" for way in ("modulo_n", "hash_threshold")),
    "multipath(symmetric_l4,50,iter_hash,4,2,reg6[0..3])",
    *(f"bundle({fields},0,hrw,ofport,members:{{out}})" for fields in _HASHED_FIELDS),
    "bundle_load(eth_src,0,active_backup,ofport,reg7[0..15],members:{out},9999)",
)
_OF_IP = (
    "dec_ttl",
    "dec_ttl(5,6)",
    "mod_nw_ttl:1,dec_ttl",
    "mod_nw_tos:64",
    "mod_nw_ecn:2",
    "ct(zone={id},table={next})",
    "ct(commit,zone={id})",
    "ct(commit,force,zone={id})",
    "ct(commit,zone={id},table={next},exec(set_field:5->ct_mark,set_field:5->ct_label))",
    "load:{id}->reg8[0..15],ct(zone=reg8[0..15],nat,table={next})",
    "clone(ct(zone={id},table={next}))",
    "ct(zone={id},table=249)",  # the untracked packet goes on
)
_OF_IPV4 = (
    "mod_nw_src:10.9.0.1",
    "mod_nw_dst:10.9.0.2",
    "move:ip_src->ip_dst",
    "push_mpls:0x8847,output:{out},pop_mpls:0x0800",
    "ct(commit,zone={id},nat(src=10.9.0.1-10.9.0.9:1000-2000,hash),table={next})",
    "ct(commit,zone={id},nat(dst=10.9.0.2,persistent),table={next})",
    "decap(),encap(ethernet)",
)
_OF_IPV6 = (
    "ct(commit,zone={id},nat(src=[2001:db8:9::1]-[2001:db8:9::9]:1000-2000),table={next})",
    "ct(commit,zone={id},nat(dst=2001:db8:9::2),table={next})",
)
_OF_MPLS = (
    "pop_mpls:0x0800",
    "pop_mpls:0x8847",
    "dec_mpls_ttl",
    "set_mpls_ttl:9",
    "set_mpls_tc:1",
    "set_mpls_label:9",
    "decap(),decap(packet_type(ns=0,type=0))",
)

# Builds hash differently, so all buckets of a group do the same.
_BUCKET = "bucket=actions=output:{out}"
_GROUPS = (
    f"type=all,{_BUCKET},bucket=actions=mod_dl_dst:02:00:00:00:00:09,output:{{out}}",
    f"type=indirect,{_BUCKET}",
    "type=ff,bucket=watch_port:9999,actions=drop,bucket=watch_port:{out},actions=output:{out}",
    f"type=select,{_BUCKET},{_BUCKET}",
    f"type=select,selection_method=dp_hash,{_BUCKET},bucket=weight:3,actions=output:{{out}}",
    f"type=select,selection_method=hash,{_BUCKET},{_BUCKET}",
    f"type=select,selection_method=hash,fields(eth_src,ip_dst=255.0.0.0),{_BUCKET},{_BUCKET}",
)

ACTIONS = (
    *(Action(template) for template in _OF_ANY_PACKET),
    *(Action(template, _IP) for template in _OF_IP),
    *(Action(template, _IPV4) for template in _OF_IPV4),
    *(Action(template, _IPV6) for template in _OF_IPV6),
    *(Action(template, ("mpls",)) for template in _OF_MPLS),
    *(Action(template, _WITH_PORTS) for template in ("mod_tp_src:9", "mod_tp_dst:9")),
    Action("fin_timeout(idle_timeout=5,hard_timeout=9)", ("tcp", "tcp6")),
    Action("ct(commit,zone={id},alg=ftp,table={next})", ("tcp", "tcp6")),
    Action("ct(commit,zone={id},alg=tftp)", ("udp", "udp6")),
    # OVS 3.7 aborts if the packet has a label already.
    Action("encap(mpls),encap(ethernet)", (*_IP, "arp", "vlan", "nsh", "unknown")),
    Action("pop_vlan", ("vlan",)),
    Action("dec_nsh_ttl", ("nsh",)),
    Action("decap(),decap()", ("nsh",)),
    *(Action("group:{id}", group=group) for group in _GROUPS),
    Action("write_actions(group:{id}),goto_table:{next}", group=_GROUPS[0]),
)
