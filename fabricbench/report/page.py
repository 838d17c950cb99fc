"""`report.html`: one file, with no script and nothing to fetch."""

import shlex

from jinja2 import Environment, PackageLoader, StrictUndefined

from fabricbench.report import content
from fabricbench.results import Results

_TEMPLATES = Environment(
    loader=PackageLoader("fabricbench.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(results: Results) -> str:
    return _render("page.html", results)


def render_fragment(results: Results) -> str:
    """The body alone, to stand in another page."""
    return _render("body.html", results)


def _render(template: str, results: Results) -> str:
    from fabricbench.report import charts  # half a second that only a finished run should pay

    sites = results.environment
    keys = dict.fromkeys(key for facts in sites.values() for key in facts)
    return _TEMPLATES.get_template(template).render(
        headline=content.headline(results),
        facts=[*content.site_lines(results), *content.notes(results)],
        command=shlex.join(["pytest", *results.command]),
        started=results.started,
        troubles=content.troubles(results),
        charts=list(charts.draw_all(results)),
        tables=content.tables(results),
        sites=list(sites),
        environment={key: [facts.get(key, "") for facts in sites.values()] for key in keys},
    )
