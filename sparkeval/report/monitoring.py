"""A monitor's page: how its latest window stands, its alerts, its trends and its drift."""

import json
from collections.abc import Callable
from functools import cached_property
from zoneinfo import ZoneInfo

import pandas as pd

from sparkeval.metrics.drift import LEAST_LABELLED
from sparkeval.report.answer import Finding
from sparkeval.report.results import Record, Tables, first, records
from sparkeval.report.wording import counted, figure, interval, joined, metric_name, number, percent
from sparkeval.tables import MONITOR_TABLES, TABLES
lazy from sparkeval.report.blocks import THIRD, Cell, Columns, Section, chart, estimate_cell, height_for, table, words
lazy from sparkeval.report.page import fragment_of, page_of
lazy from sparkeval.report.plots import trends

TRENDS = ("roc_auc", "roc_auc_macro", "accuracy", "precision", "recall", "f1_macro", "prevalence")
MOST_WINDOWS_LISTED = 30


class MonitorTables:
    """A monitor's tables, each with all of its columns. `starts` has its windows, the latest first."""

    def __init__(self, tables: Tables) -> None:
        self.run = first(tables["runs"].reindex(columns=TABLES["runs"].columns))
        self.config = json.loads(self.run["config"])
        self.tables = {
            name: tables.get(name, pd.DataFrame(columns=each.columns)) for name, each in MONITOR_TABLES.items()
        }
        self.starts = sorted(set(self.tables["window_metrics"]["window_start"]), reverse=True)

    def called(self, start: pd.Timestamp) -> str:
        """A window's name, in the monitor's time zone."""
        local, every = start.astimezone(ZoneInfo(self.config["data"]["timezone"])), self.config["data"]["every"]
        forms = {"hour": "%Y-%m-%d %H:%M", "day": "%Y-%m-%d", "week": "the week of %Y-%m-%d", "month": "%B %Y"}
        return local.strftime(forms[every])

    def figures(self, table: str, metric: str) -> dict[pd.Timestamp, Record]:
        """A metric's rows by window, where it has a value."""
        rows = self.tables[table]
        return {row["window_start"]: row for row in records(rows[(rows["metric"] == metric) & rows["value"].notna()])}

    def usual(self, metric: str) -> float | None:
        return dict(self.run["reference_metrics"] or {}).get(metric)

    @cached_property
    def latest_labelled(self) -> pd.Timestamp | None:
        """The latest window that has most of its labels."""
        shares = self.figures("window_metrics", "labelled_share")
        return max((start for start, row in shares.items() if row["value"] >= LEAST_LABELLED), default=None)

    @cached_property
    def headline(self) -> str:
        return "roc_auc" if (self.tables["window_metrics"]["metric"] == "roc_auc").any() else "accuracy"


def monitor_findings(monitor: MonitorTables) -> list[Finding]:
    return list(filter(None, [_latest(monitor), _measured(monitor), _estimated(monitor), _labels(monitor)]))


def render_monitor(tables: Tables) -> str:
    """The page. `tables` has the monitor's rows of its own tables and of `runs`."""
    monitor = MonitorTables(tables)
    sections = [_alerts(monitor), _trends(monitor), _drift(monitor), _windows(monitor)]
    return page_of(monitor.run, monitor_findings(monitor), sections)


def monitor_summary_html(tables: Tables) -> str:
    """The findings, as a fragment for a notebook."""
    return fragment_of(monitor_findings(MonitorTables(tables)))


def _latest(monitor: MonitorTables) -> Finding:
    alerts, latest = monitor.tables["alerts"], monitor.starts[0]
    own, topic = alerts[alerts["window_start"] == latest], f"Latest window, {monitor.called(latest)}"
    if own.empty and (judged := monitor.latest_labelled) is not None and judged in set(alerts["window_start"]):
        # Labels come late, so an alert on a metric is seldom in the latest window.
        latest, topic = judged, f"Latest window with labels, {monitor.called(judged)}"
        own = alerts[alerts["window_start"] == latest]
    if own.empty:
        earlier = alerts["window_start"].nunique()
        detail = "No window differs from the reference by enough to matter."
        if monitor.usual(monitor.headline) is None:
            detail += " The reference has no labels yet, so no metric was compared with it."
        if earlier:
            last = monitor.called(alerts["window_start"].max())
            detail = f"Alerts were raised in {counted(earlier, 'earlier window')}, of which the last was {last}."
        return Finding(topic, "No alerts", detail, "caution" if earlier else "good")
    with_alerts, since = set(alerts["window_start"]), latest
    for start in monitor.starts[monitor.starts.index(latest) :]:
        if start not in with_alerts:
            break
        since = start
    detail = " ".join(own["message"].head(3)) + f" Every window since {monitor.called(since)} has alerts." * (
        since != latest
    )
    return Finding(topic, f"Alerts on {joined(list(own['subject'].unique()))}", detail, "bad")


def _measured(monitor: MonitorTables) -> Finding | None:
    """The latest window that has most of its labels, or else any."""
    found, shares = (
        monitor.figures("window_metrics", monitor.headline),
        monitor.figures("window_metrics", "labelled_share"),
    )
    if not found:
        return None
    start = max(found, key=lambda start: (start == monitor.latest_labelled, start))
    return _figure(
        "Measured", monitor, found[start], f"where {percent(shares[start]['value'])} of the rows have a label"
    )


def _estimated(monitor: MonitorTables) -> Finding | None:
    found = monitor.figures("window_estimates", monitor.headline)
    assumption = "if a score still means what it did in the reference"
    return _figure("Estimated without labels", monitor, found[max(found)], assumption) if found else None


def _figure(topic: str, monitor: MonitorTables, row: Record, how: str) -> Finding:
    detail = f"For {monitor.called(row['window_start'])}, {how}."
    detail += f" Its 95% interval is {interval(row)}." if interval(row) else ""
    detail += f" The reference has {figure(usual)}." if (usual := monitor.usual(row["metric"])) is not None else ""
    return Finding(topic, f"{metric_name(row['metric'])} {figure(row['value'])}", detail)


def _labels(monitor: MonitorTables) -> Finding:
    rows, shares = (monitor.figures("window_metrics", name) for name in ("scored_rows", "labelled_share"))
    scored = sum(row["value"] for row in rows.values())
    labelled = sum(row["value"] * shares[start]["value"] for start, row in rows.items())
    detail = f"Of {counted(scored, 'row')} in {counted(len(rows), 'window')}."
    detail += f" The latest window has {percent(shares[monitor.starts[0]]['value'])} of its labels."
    return Finding("Labels", f"{percent(labelled / scored)} have come", detail)


def _alerts(monitor: MonitorTables) -> Section:
    """One row for each subject, with its latest alert."""
    alerts = monitor.tables["alerts"].sort_values("window_start", kind="stable")
    by_subject = alerts.groupby("subject")["window_start"]
    rows = alerts.assign(
        since=by_subject.transform("min"), last=by_subject.transform("max"), windows=by_subject.transform("nunique")
    )
    rows = rows[rows["window_start"] == rows["last"]].sort_values("last", ascending=False, kind="stable")
    columns: Columns = {
        "Subject": lambda row: words(row["subject"]),
        "What happened most recently": lambda row: words(
            row["message"], monitor.called(row["last"]).removeprefix("the ")
        ),
        "First raised": lambda row: Cell(monitor.called(row["since"]).removeprefix("the ")),
        "Windows": lambda row: Cell(number(row["windows"])),
    }
    intro = "An alert is a failed check, or a change that is both more than chance and large enough to matter."
    return Section("Alerts", intro, [table("", rows, columns, source="alerts")])


def _trends(monitor: MonitorTables) -> Section:
    size, tables = THIRD | {"height": 2.7}, monitor.tables
    charts = [chart("Rows", "", trends.volume, tables, **size)]
    for name in ("flagged_share", *TRENDS):
        charts.append(
            chart(metric_name(name), "", trends.trend, tables, metric=name, reference=monitor.usual(name), **size)
        )
    intro = (
        "Bands are 95% intervals, and times are in UTC. An estimate needs no labels, but assumes that a score still "
        "means what it did in the reference. Where it parts from the measured line, that is no longer so."
    )
    return Section("Trends", intro, charts)


def _drift(monitor: MonitorTables) -> Section:
    rows = monitor.tables["drift"]
    latest = rows[rows["window_start"] == monitor.starts[0]].pivot_table("value", "column", "measure", dropna=False)

    def measure(name: str, shown: Callable[[float | None], str]) -> Callable[[Record], Cell]:
        return lambda row: Cell(shown(row.get(name)))

    columns: Columns = {"Column": lambda row: words(row["column"]), "PSI": measure("psi", figure)}
    columns |= {"Jensen-Shannon": measure("jensen_shannon", figure), "KS": measure("ks", figure)}
    columns |= {"Missing": measure("missing_share", percent), "Unseen": measure("unseen_share", percent)}
    height = height_for(min(len(latest), trends.MOST_COLUMNS_SHOWN) + 1)
    note = "The population stability index. In a small window it is high by chance, which alerts allow for."
    blocks = [
        chart("Drift over time", note, trends.drift_over_time, monitor.tables, width=9, height=height),
        table("The latest window", latest.sort_values("psi", ascending=False).reset_index(), columns, source="drift"),
    ]
    return Section("Drift", "How far the score and each feature are from the reference.", blocks)


def _windows(monitor: MonitorTables) -> Section:
    def column(table: str, metric: str, cell: Callable[[Record], Cell]) -> Callable[[Record], Cell]:
        found = monitor.figures(table, metric)
        return lambda row: cell(found[row["start"]]) if row["start"] in found else Cell(figure(None))

    columns: Columns = {
        "Window": lambda row: words(monitor.called(row["start"]).removeprefix("the ")),
        "Rows": column("window_metrics", "scored_rows", lambda row: Cell(number(row["value"]))),
        "Labelled": column("window_metrics", "labelled_share", lambda row: Cell(percent(row["value"]))),
        "Flagged": column("window_metrics", "flagged_share", lambda row: Cell(percent(row["value"]))),
    }
    columns |= {metric_name(name): column("window_metrics", name, estimate_cell) for name in TRENDS[:-1]}
    columns[f"{metric_name(monitor.headline)}, estimated"] = column("window_estimates", monitor.headline, estimate_cell)
    rows = pd.DataFrame({"start": monitor.starts})
    return Section("Windows", "", [table("", rows, columns, source="window_metrics", most=MOST_WINDOWS_LISTED)])
