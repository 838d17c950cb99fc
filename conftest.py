pytest_plugins = [
    "fabricbench.plugin",
    "fixtures.ovs_chain",
    "fixtures.namespace_link",
    "fixtures.docker_network",
    "fixtures.vm_wiring",
    "fixtures.udp_sweep",
    "fixtures.density",
    "fixtures.ovn_network",
    "fixtures.cni_network",
    "fixtures.overlay_tunnel",
    "fixtures.loaded_switch",
    "fixtures.existing_network",
]
