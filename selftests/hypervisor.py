"""These are the dumps of a small hypervisor with a security group, as its tools print them."""

SHOW = """\
0b8d3c1e-5a44-4d0e-9d55-0123456789ab
    Manager "ptcp:6640:127.0.0.1"
    Bridge br-int
        Controller "tcp:127.0.0.1:6633"
            is_connected: true
        fail_mode: secure
        Port br-int
            Interface br-int
                type: internal
        Port tap-web
            tag: 7
            Interface tap-web
        Port int-br-ex
            Interface int-br-ex
                type: patch
                options: {peer=phy-br-ex}
    Bridge br-ex
        fail_mode: secure
        Port phy-br-ex
            Interface phy-br-ex
                type: patch
                options: {peer=int-br-ex}
        Port eth1
            Interface eth1
    ovs_version: "3.1.0"
"""
NUMBERS = {"br-int": {"tap-web": 9, "int-br-ex": 4}, "br-ex": {"phy-br-ex": 6, "eth1": 3}}
VM = "dl_src=02:16:3e:00:00:05,nw_src=10.20.0.5"
RULES = {
    "br-int": [
        (0, "priority=9,in_port={int-br-ex},dl_vlan=300 actions=mod_vlan_vid:7,resubmit(,20)"),
        (0, f"priority=9,ip,in_port={{tap-web}},{VM} actions=ct(table=10,zone=7)"),
        (0, "priority=0 actions=NORMAL"),
        (10, "priority=5,ct_state=+new+trk,ip actions=ct(commit,zone=7),NORMAL"),
        (10, "priority=5,ct_state=+est+trk,ip actions=NORMAL"),
        (
            20,
            "priority=5,ip,dl_vlan=7,dl_dst=02:16:3e:00:00:05 "
            "actions=strip_vlan,ct(table=21,zone=7)",
        ),
        (20, "priority=0 actions=NORMAL"),
        (21, "priority=5,ct_state=+est+trk,ip actions=output:{tap-web}"),
        (
            21,
            "priority=5,ct_state=+new+trk,tcp,tp_dst=22 actions=ct(commit,zone=7),output:{tap-web}",
        ),
        (21, "priority=0 actions=drop"),
    ],
    "br-ex": [
        (0, "priority=4,in_port={phy-br-ex},dl_vlan=7 actions=mod_vlan_vid:300,NORMAL"),
        (0, "priority=0 actions=NORMAL"),
    ],
}


def flows(bridge, names=True, more=()):
    """Return what `ovs-ofctl dump-flows` prints. `more` has further pairs of a table and a rule."""
    written = {port: f'"{port}"' if names else number for port, number in NUMBERS[bridge].items()}
    lines = ["NXST_FLOW reply (xid=0x4):\n"]
    for table, rule in (*RULES[bridge], *more):
        state = f"cookie=0x5a, duration=81.2s, table={table}, n_packets=4, n_bytes=280, idle_age=3,"
        lines.append(f" {state} {rule.format_map(written)}\n")
    return "".join(lines)


def ports(bridge):
    """Return what `ovs-ofctl show` prints."""
    rows = (
        f" {number}({port}): addr:02:00:00:00:00:0{number}\n"
        for port, number in NUMBERS[bridge].items()
    )
    return "OFPT_FEATURES_REPLY (xid=0x2): dpid:0000020000000001\n" + "".join(rows)


def files(names=True, has_numbers=True):
    """Return all dumps by file name, as if each command had been saved to its own file."""
    dumps = {"show.txt": SHOW} | {f"{bridge}.flows": flows(bridge, names) for bridge in RULES}
    if has_numbers:
        dumps |= {f"{bridge}.ports": ports(bridge) for bridge in RULES}
    return dumps


def transcript(prompt="root@hv1:~# "):
    """Return all dumps as one terminal's log."""
    outputs = {"ovs-vsctl show": SHOW} | {
        f"ovs-ofctl show {bridge}": ports(bridge) for bridge in RULES
    }
    outputs |= {
        f"sudo ovs-ofctl -O OpenFlow13 dump-flows {bridge}": flows(bridge) for bridge in RULES
    }
    return "".join(f"{prompt}{command}\n{text}" for command, text in outputs.items()) + prompt


def other_tenants(count):
    """Yield so many rules for br-int that match none of our traffic."""
    for n in range(count):
        source = f"172.{16 + (n >> 16)}.{n >> 8 & 255}.{n & 255}"
        match = f"ct_state=+new+trk,tcp,nw_src={source},tp_dst={1000 + n % 500}"
        yield 21, f"priority=6,{match} actions=ct(commit,zone=7),output:{{tap-web}}"


def save(folder, contents):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder
