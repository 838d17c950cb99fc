"""`report.html`: one file, with no script and nothing to fetch."""

import shlex
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fabricbench.model.history import History
from fabricbench.model.results import Results
from fabricbench.report import (
    content,
    coverage,
    findings,
    meanings,
    overview,
    repeating,
    sides,
    sparklines,
    tables,
    wording,
)
from fabricbench.report.rows import rows_of
from fabricbench.report.summary import summarize

_TEMPLATES = Environment(
    loader=PackageLoader("fabricbench.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


_TEMPLATES.globals |= {
    "wording": wording,
    "content": content,
    "findings": findings,
    "sparklines": sparklines,
    "meanings": meanings,
    "overview": overview,
    "sides": sides,
    "shell": shlex.join,
}


def render(results: Results, history: History | None = None) -> str:
    """With the `history` that it ends, the page leads with what was found there."""
    return _render("page.html", results, history)


def render_history(history: History) -> str:
    page = _TEMPLATES.get_template("page.html")
    return page.render(body="history.html", headline=findings.headline(history), history=history)


def render_fragment(results: Results) -> str:
    """The body alone, to stand in another page."""
    return _render("body.html", results, None)


def _render(template: str, results: Results, history: History | None) -> str:
    from fabricbench.report import (  # half a second that only a finished run should pay
        flame_chart,
        soak_chart,
    )

    targets, summary = sides.targets(results), summarize(results)
    keys = dict.fromkeys(key for facts in targets.values() for key in facts)
    is_fall = history and history.verdict != "pass" and results.exit_status == 0
    experiments = dict.fromkeys(ending.experiment for ending in results.tests)
    return _TEMPLATES.get_template(template).render(
        body="body.html",
        headline=findings.headline(history) if history and is_fall else summary.verdict.headline,
        results=results,
        summary=summary,
        groups=overview.groups(rows_of(results.checks)),
        legends=content.legends(results, {each.fabric for each in results.checks}),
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
    from fabricbench.report import charts, ranking_chart

    own = results.of_tests({each.test for each in results.tests if each.experiment == experiment})
    own.charts = [each for each in results.charts if each.experiment == experiment]
    return {
        "pictures": [k for each in (charts, ranking_chart) for k in each.draw_all(own)],
        "tables": [*tables.of_checks(own), *tables.of_measurements(own)],
        "drawings": list(own.fabrics.values()),
        "endings": own.tests,
    }
