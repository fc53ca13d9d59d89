"""The report and the notebook summary, as HTML."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from sparkeval.report.answer import Finding
from sparkeval.report.blocks import Section
from sparkeval.report.decision import with_decision
from sparkeval.report.results import Record, RunTables, Tables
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
    return page_of(results.run, with_decision(results), [build(results) for build in SECTIONS])


def page_of(run: Record, findings: Sequence[Finding], sections: Sequence[Section]) -> str:
    """A page for this row of `runs`. A section with nothing to show is left out."""
    filled, versions = [section for section in sections if any(section.blocks)], dict(run["versions"] or {})
    return _templates.get_template("page.html").render(run=run, versions=versions, findings=findings, sections=filled)


def summary_html(tables: Tables) -> str:
    """The findings and the leaderboard, as a fragment for a notebook."""
    results = RunTables.of(tables)
    return fragment_of(with_decision(results), standings(results))


def fragment_of(findings: Sequence[Finding], leaderboard: object = None) -> str:
    return _templates.get_template("summary.html").render(findings=findings, standings=leaderboard)
