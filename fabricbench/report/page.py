"""`report.html`: one file, with no script and nothing to fetch."""

import shlex
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fabricbench.model.history import History
from fabricbench.model.results import Results
from fabricbench.report import content, findings, sparklines, tables, wording

_MOST_ON_FIRST_SCREEN = 4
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

    targets, worst = content.targets(results), content.worst(results)
    keys = dict.fromkeys(key for facts in targets.values() for key in facts)
    is_fall = history and history.verdict != "pass" and results.exit_status == 0
    experiments = dict.fromkeys(ending.experiment for ending in results.tests)
    ended = {ending.test for ending in results.tests}
    unfinished = results.of_tests({each.test for each in results.soaks} - ended)
    return _TEMPLATES.get_template(template).render(
        body="body.html",
        headline=findings.headline(history) if history and is_fall else content.headline(results),
        results=results,
        command=shlex.join(results.command),
        rerun=lambda ending: shlex.join([*results.rerun, ending.test]),
        worst=worst[:_MOST_ON_FIRST_SCREEN],
        more=len(worst[_MOST_ON_FIRST_SCREEN:]),
        history=history,
        draw_flames=flame_chart.draw,
        unfinished=list(soak_chart.draw_all(unfinished)),
        experiments={name: _section(results, name) for name in experiments},
        targets=list(targets),
        environment={key: [facts.get(key, "") for facts in targets.values()] for key in keys},
    )


def _section(results: Results, experiment: str) -> dict[str, Any]:
    from fabricbench.report import charts, ranking_chart, soak_chart

    own = results.of_tests({each.test for each in results.tests if each.experiment == experiment})
    own.charts = [each for each in results.charts if each.experiment == experiment]
    return {
        "remarks": [each.text for each in results.remarks if each.experiment == experiment],
        "pictures": [k for each in (charts, soak_chart, ranking_chart) for k in each.draw_all(own)],
        "verdicts": tables.of_checks(own),
        "details": tables.of_measurements(own),
        "drawings": list(own.fabrics.values()),
        "endings": own.tests,
    }
