"""`report.html`: one file, with no script and nothing to fetch."""

import shlex
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fabricbench.model.results import Results
from fabricbench.report import content, tables, wording

_MOST_ON_FIRST_SCREEN = 4
_TEMPLATES = Environment(
    loader=PackageLoader("fabricbench.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(results: Results, earlier: Sequence[Results] = ()) -> str:
    """With `earlier` runs, oldest first, it also shows each metric's trend."""
    return _render("page.html", results, earlier)


def render_fragment(results: Results) -> str:
    """The body alone, to stand in another page."""
    return _render("body.html", results, ())


def _render(template: str, results: Results, earlier: Sequence[Results]) -> str:
    from fabricbench.report import (  # half a second that only a finished run should pay
        flame_chart,
        soak_chart,
        trend,
    )

    targets, worst = content.targets(results), content.worst(results)
    keys = dict.fromkeys(key for facts in targets.values() for key in facts)
    runs = [*earlier, results] if earlier else []
    experiments = dict.fromkeys(ending.experiment for ending in results.tests)
    ended = {ending.test for ending in results.tests}
    unfinished = results.of_tests({each.test for each in results.soaks} - ended)
    return _TEMPLATES.get_template(template).render(
        wording=wording,
        content=content,
        results=results,
        command=shlex.join(results.command),
        rerun=lambda ending: shlex.join([*results.rerun, ending.test]),
        worst=worst[:_MOST_ON_FIRST_SCREEN],
        more=len(worst[_MOST_ON_FIRST_SCREEN:]),
        runs=runs,
        draw_flames=flame_chart.draw,
        unfinished=list(soak_chart.draw_all(unfinished)),
        trends=list(trend.draw_all(runs)),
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
