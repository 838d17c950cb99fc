# shellcheck shell=sh
# Play a hypervisor, with its own daemons where a distribution has them, until stdin ends.
# usage, as the first process of new namespaces: live_host.sh ovs|ovn
set -e
mount -t tmpfs run /run
mkdir /run/openvswitch /run/ovn
export OVS_LOGDIR=/run OVN_LOGDIR=/run OVN_SYSCONFDIR=/run
start() { "$@" --pidfile --detach -vconsole:off -vsyslog:off; }
vm() {
    ip link add name "$1" up type veth peer name "$1-guest"
    name=$1 number=$2
    shift 2
    ovs-vsctl add-port br-int "$name" -- set Interface "$name" ofport_request="$number" "$@"
}
ovsdb-tool create /run/conf.db
start ovsdb-server /run/conf.db --remote=punix:/run/openvswitch/db.sock
ovs-vsctl --no-wait init
start ovs-vswitchd
ovs-vsctl add-br br-int -- set Bridge br-int datapath_type=netdev fail_mode=secure

if [ "$1" = ovs ]; then
    vm tap-web 9 external_ids:password=hunter2
    ovs-vsctl set-controller br-int tcp:127.0.0.1:6633 -- set Bridge br-int other_config:disable-in-band=true \
        -- add-port br-int gnv -- set Interface gnv type=geneve ofport_request=4 \
        options:remote_ip=172.31.0.2 options:local_ip=172.31.0.1 options:key=flow options:psk=hunter2
    ovs-ofctl add-tlv-map br-int '{class=0x102,type=0x80,len=4}->tun_metadata0'
    ovs-ofctl -OOpenFlow15 add-meter br-int meter=2,pktps,band=type=drop,rate=9000000
    ovs-ofctl -OOpenFlow15 add-group br-int 'group_id=3,type=all,bucket=set_field:77->tun_id,output:4'
    ovs-ofctl -OOpenFlow15 add-flows br-int - <<END
in_port=9,ip,dl_src=02:16:3e:00:00:05,nw_src=10.20.0.5,actions=ct(table=10)
in_port=4,ip,tun_id=77,actions=ct(table=20)
priority=1,tun_metadata0=5,actions=drop
priority=1,ip,nw_proto=2,actions=drop
table=10,ct_state=+new+trk,tcp,tp_dst=443,actions=meter:2,ct(commit),group:3
table=10,ct_state=+est+trk,ip,actions=meter:2,group:3
table=20,ct_state=+est+trk,ip,actions=output:9
END
else
    for each in nb sb; do
        ovsdb-tool create /run/$each.db /usr/share/ovn/ovn-$each.ovsschema
        ovsdb-server /run/$each.db --remote=punix:/run/ovn/ovn${each}_db.sock --detach -vconsole:off -vsyslog:off
    done
    ovn-nbctl init -- set-ssl /etc/hunter2.key /etc/cert /etc/ca
    ovn-nbctl ls-add net -- set Logical_Switch net other_config:requested-tnl-key=5 \
        -- acl-add net to-lport 1001 'tcp.dst == 8080' allow-related -- acl-add net to-lport 1000 ip drop
    for n in 1 2; do
        ovn-nbctl lsp-add net vm$n -- lsp-set-addresses vm$n "02:16:3e:00:00:0$n 10.20.0.1$n" \
            -- lsp-set-options vm$n requested-tnl-key=$n requested-chassis=hv1
        vm tap$n 1$n external_ids:iface-id=vm$n
    done
    start ovn-northd
    ovn-nbctl --wait=sb sync
    ovs-vsctl set Open_vSwitch . external_ids:system-id=hv1 external_ids:ovn-encap-type=geneve \
        external_ids:ovn-encap-ip=172.31.0.1 external_ids:ovn-remote=unix:/run/ovn/ovnsb_db.sock \
        external_ids:ovn-bridge-datapath-type=netdev
    start ovn-controller
    ovn-nbctl --timeout=60 wait-until Logical_Switch_Port vm1 up=true -- wait-until Logical_Switch_Port vm2 up=true
    ovn-nbctl --wait=hv sync
fi
echo up
read -r _
