"""`report.html`: one file, with no script and nothing to fetch."""

import shlex
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fabricbench import formatting
from fabricbench.model.history import History
from fabricbench.model.results import Results
from fabricbench.report import (
    content,
    coverage,
    histories,
    meanings,
    overview,
    repeating,
    sides,
    sparklines,
    tables,
    walks,
    wording,
)
from fabricbench.report.rows import rows_of
from fabricbench.report.summary import changes, summarize

_TEMPLATES = Environment(
    loader=PackageLoader("fabricbench.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


_TEMPLATES.globals |= {
    "formatting": formatting,
    "wording": wording,
    "content": content,
    "histories": histories,
    "sparklines": sparklines,
    "meanings": meanings,
    "overview": overview,
    "sides": sides,
    "shell": shlex.join,
}


def render(results: Results, history: History | None = None) -> str:
    """Return a run's page. With a `history` that it ends, the page leads with its findings."""
    return _render("page.html", results, history)


def render_history(history: History) -> str:
    """Return the page of a history alone."""
    page = _TEMPLATES.get_template("page.html")
    return page.render(body="history.html", headline=histories.headline(history), history=history)


def render_fragment(results: Results) -> str:
    """Return the body of a run's page, to stand in another page."""
    return _render("body.html", results, None)


def _render(template: str, results: Results, history: History | None) -> str:
    # matplotlib takes half a second to import, which only a finished run should pay.
    from fabricbench.report import flame_chart, soak_chart

    summary = summarize(results)
    word, headline = summary.verdict.word, summary.verdict.headline
    if history and history.verdict != "pass" and results.exit_status == 0:
        word, headline = histories.word(history), histories.headline(history)
    rows = rows_of(results.checks)
    disagreements = changes([row for row in rows if row.worst.is_exact and row.stands_out])
    targets = sides.targets(results)
    keys = dict.fromkeys(key for facts in targets.values() for key in facts)
    experiments = dict.fromkeys(ending.experiment for ending in results.tests)
    return _TEMPLATES.get_template(template).render(
        body="body.html",
        word=word,
        headline=headline,
        results=results,
        summary=summary,
        groups=overview.groups(rows, results),
        disagreements=disagreements,
        findings=walks.findings_of(results),
        legends=content.legends(results, {check.fabric for check in results.checks}),
        timelines=overview.timelines(results),
        covered=coverage.statements(results),
        rerun=lambda ending: repeating.for_test(results, ending.test),
        history=history,
        draw_flames=flame_chart.draw,
        soaks=list(soak_chart.draw_all(results)),
        experiments={name: _section(results, name) for name in experiments},
        targets=list(targets),
        environment={key: [facts.get(key, "") for facts in targets.values()] for key in keys},
    )


def _section(results: Results, experiment: str) -> dict[str, Any]:
    """Return what the page shows under the heading of one experiment."""
    from fabricbench.report import charts, ranking_chart

    tests = {ending.test for ending in results.tests if ending.experiment == experiment}
    part = results.of_tests(tests)
    part.charts = [chart for chart in results.charts if chart.experiment == experiment]
    return {
        "pictures": [*charts.draw_all(part), *ranking_chart.draw_all(part)],
        "tables": [*tables.of_checks(part), *tables.of_measurements(part)],
        "drawings": list(part.fabrics.values()),
        "endings": part.tests,
    }
