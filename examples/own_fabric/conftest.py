pytest_plugins = ["fabricbench.plugin"]
