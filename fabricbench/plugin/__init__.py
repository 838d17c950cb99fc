"""The pytest plugin. A suite names it in `pytest_plugins`; it has no global entry point."""

pytest_plugins = [
    "fabricbench.plugin.options",
    "fabricbench.plugin.axes",
    "fabricbench.plugin.fixtures",
    "fabricbench.plugin.fleet",
    "fabricbench.plugin.startup",
]
