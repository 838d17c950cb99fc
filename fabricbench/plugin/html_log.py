"""pytest-html's page: each test's outcome and log, under our verdicts and charts."""

import html
import os
from collections.abc import Generator
from pathlib import Path

import pytest
from pytest_html import plugin as pytest_html
from pytest_metadata.plugin import metadata_key

from fabricbench.model.results import Results
from fabricbench.model.text import redacted
from fabricbench.plugin.folder import TEST_LOG
from fabricbench.report import page


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    """pytest-metadata copies a CI job's variables into the page, and some hold tokens."""
    metadata: dict[str, object] = config.stash.get(metadata_key, {})
    for key in metadata.keys() & os.environ.keys():
        del metadata[key]
    for key, value in metadata.items():
        metadata[key] = redacted(value) if isinstance(value, str) else value


class _Additions:
    def __init__(self, results: Results) -> None:
        self._results = results

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        prefix.append(page.render_fragment(self._results))

    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        # pytest-html writes test ids as they are.
        cells[:] = [cell.replace(report.nodeid, html.escape(report.nodeid)) for cell in cells]


class _Unannounced:
    """The run's ending names the report, and a second path would only be in the way."""

    def __init__(self, plugin: object) -> None:
        self._plugin = plugin

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        yield
        session.config.pluginmanager.unregister(self._plugin)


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
            plugins.register(_Unannounced(report))
    plugins.register(_Additions(results))
