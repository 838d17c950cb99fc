"""The pytest plugin. A suite names it in `pytest_plugins`; it has no global entry point.

PYTEST_DONT_REWRITE: a conftest.py may import this, through the API, before pytest does.
"""

pytest_plugins = [
    "fabricbench.plugin.options",
    "fabricbench.plugin.html_log",
    "fabricbench.plugin.axes",
    "fabricbench.plugin.fixtures",
    "fabricbench.plugin.fleet",
    "fabricbench.plugin.startup",
    "fabricbench.plugin.reach",
]
