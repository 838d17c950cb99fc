"""pytest-html's page: each test's outcome and log, under our verdicts and charts."""

import html
from pathlib import Path

import pytest
from pytest_html import plugin as pytest_html

from fabricbench.model.results import Results
from fabricbench.plugin.folder import TEST_LOG
from fabricbench.report import page


class _Additions:
    def __init__(self, results: Results) -> None:
        self._results = results

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        prefix.append(page.render_fragment(self._results))

    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        # pytest-html writes test ids as they are.
        cells[:] = [cell.replace(report.nodeid, html.escape(report.nodeid)) for cell in cells]


def attach(config: pytest.Config, folder: Path, results: Results) -> None:
    """Without --html, the page goes beside the report."""
    plugins = config.pluginmanager
    if not plugins.is_registered(pytest_html):
        return
    if not config.option.htmlpath:
        # Not at configuration: only now is it known that the run needs a folder.
        before = plugins.get_plugins()
        config.option.htmlpath, config.option.self_contained_html = str(folder / TEST_LOG), True
        pytest_html.pytest_configure(config)
        for report in plugins.get_plugins() - before:
            report.pytest_sessionstart(plugins.get_plugin("session"))
    plugins.register(_Additions(results))
