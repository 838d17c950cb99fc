"""pytest-html's page: each test's outcome and log, under our verdicts and charts."""

import html
import os
from collections.abc import Generator
from pathlib import Path

import pytest
from pytest_html import plugin as pytest_html
from pytest_metadata.plugin import metadata_key

from fabricbench.model.record import RunRecord
from fabricbench.model.text import redacted
from fabricbench.plugin.folder import TEST_LOG
from fabricbench.report import page
from fabricbench.report.stored_text import worded


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    """Keep a CI job's variables out of the page: pytest-metadata copies them, tokens and all."""
    metadata: dict[str, object] = config.stash.get(metadata_key, {})
    for key in metadata.keys() & os.environ.keys():
        del metadata[key]
    for key, value in metadata.items():
        metadata[key] = redacted(value) if isinstance(value, str) else value


class _Additions:
    """The pytest plugin that puts our report at the top of pytest-html's page."""

    def __init__(self, results: RunRecord) -> None:
        self._results = results

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        prefix.append(page.render_fragment(worded(self._results)))

    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        # pytest-html writes test ids as they are.
        cells[:] = [cell.replace(report.nodeid, html.escape(report.nodeid)) for cell in cells]


class _Unannounced:
    """The pytest plugin that keeps pytest-html from printing its page's path beside ours."""

    def __init__(self, plugin: object) -> None:
        self._plugin = plugin

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        yield
        session.config.pluginmanager.unregister(self._plugin)


def attach(config: pytest.Config, folder: Path, results: RunRecord) -> None:
    """Add our report to pytest-html's page. Without --html, that page goes into `folder`."""
    plugins = config.pluginmanager
    if not plugins.is_registered(pytest_html):
        return
    if not config.option.htmlpath:
        # pytest-html is started late, since only now is it known that the run needs a folder.
        before = plugins.get_plugins()
        config.option.htmlpath, config.option.self_contained_html = str(folder / TEST_LOG), True
        pytest_html.pytest_configure(config)
        for report in plugins.get_plugins() - before:
            report.pytest_sessionstart(plugins.get_plugin("session"))
            plugins.register(_Unannounced(report))
    plugins.register(_Additions(results))
