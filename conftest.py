pytest_plugins = ["fabricbench.plugin", "fixtures.ovs_chain", "fixtures.namespace_link"]
