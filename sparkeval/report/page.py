"""The report and the notebook summary, as HTML."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from sparkeval.report.decision import with_decision
from sparkeval.report.results import RunTables, Tables
from sparkeval.report.sections import SECTIONS
from sparkeval.report.sections.ranking import standings

_templates = Environment(
    loader=PackageLoader("sparkeval.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(tables: Tables) -> str:
    """One run's report: a page that needs no other file. `tables` maps the names in `NEEDED` to the run's rows."""
    results = RunTables.of(tables)
    sections = [section for section in (build(results) for build in SECTIONS) if any(section.blocks)]
    versions = dict(results.run["versions"] or {})
    page = _templates.get_template("page.html")
    return page.render(run=results.run, versions=versions, findings=with_decision(results), sections=sections)


def summary_html(tables: Tables) -> str:
    """The findings and the leaderboard, as a fragment for a notebook."""
    results = RunTables.of(tables)
    return _templates.get_template("summary.html").render(findings=with_decision(results), standings=standings(results))
