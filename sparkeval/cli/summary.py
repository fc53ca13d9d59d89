"""A result in the terminal: one table, then the answer in words."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from sparkeval.api.result import Result
from sparkeval.cli.printing import console, print_rows, print_table
from sparkeval.cli.terminal import errors, plain
from sparkeval.report.answer import Finding
from sparkeval.report.decision import with_decision
from sparkeval.report.monitoring import MonitorTables, monitor_findings
from sparkeval.report.results import RunTables, records
from sparkeval.report.wording import NO_VALUE, PLAIN_NUMBERS, SPLITS, counted, figure, interval, number
from sparkeval.tables import TABLES
lazy from sparkeval.api.monitoring import MonitorResult

MOST_MODELS_SIDE_BY_SIDE = 3
MOST_ALERTS_PRINTED = 12
HEADLINES = ("roc_auc", "roc_auc_macro", "accuracy", "precision", "recall", "f1", "f1_macro")
STYLES = {"good": "green", "caution": "yellow", "bad": "red", "plain": ""}


def print_results(runs: Iterable[Result], form: str) -> bool:
    """Print each result as it arrives, or all metrics at the end for CSV or JSON. Returns whether all checks pass."""
    rows, passed = [], True
    for result in runs:
        results = RunTables(result.small_tables())
        if form != "table":
            rows += records(results["metrics"].assign(run_id=result.run_id))
        elif results.split == "all" and len(results.models) <= MOST_MODELS_SIDE_BY_SIDE:
            _print_every_metric(results)
        else:
            _print_leaderboard(results)
        _print_answer(result, results, console() if form == "table" else errors)
        passed &= result.passed
    if form != "table":
        print_rows(TABLES["metrics"].columns, [list(row.values()) for row in rows], form)
    return passed


def print_monitor(result: MonitorResult, form: str) -> bool:
    """Print the refreshed windows' latest alerts, or all metrics for CSV or JSON. Returns whether the checks pass."""
    monitor, output = MonitorTables(result.tables), console() if form == "table" else errors
    refreshed = set(result.refreshed)
    if form != "table":
        metrics = result.to_pandas("window_metrics")
        print_rows(list(metrics.columns), [list(row.values()) for row in records(metrics)], form)
    alerts = [row for row in records(result.to_pandas("alerts")) if row["window_start"] in refreshed]
    if alerts and form == "table":
        shown = alerts[-MOST_ALERTS_PRINTED:]
        print_table(["window", "alert"], [[monitor.called(row["window_start"]), row["message"]] for row in shown])
    _print_findings(monitor_findings(monitor), output)
    windows = counted(len(monitor.starts), "window")
    done = f"Refreshed {len(refreshed):,} of {windows}, with {counted(len(alerts), 'alert')}"
    output.print(
        plain(f"\n{done}{'' if result.passed else '; a check failed'}\nReport: {result.report_path}"), soft_wrap=True
    )
    return result.passed


def _print_answer(result: Result, results: RunTables, output: Console) -> None:
    _print_findings(with_decision(results), output)
    output.print(plain(f"\nSaved as run {result.run_id}\nReport: {result.report_path}"), soft_wrap=True)


def _print_findings(findings: Iterable[Finding], output: Console) -> None:
    output.print()
    for finding in findings:
        verdict = plain(finding.verdict, f"bold {STYLES[finding.tone]}")
        topic = finding.topic if finding.topic.endswith("?") else f"{finding.topic}:"
        output.print(Text.assemble(plain(f"{topic} "), verdict, ". ", plain(finding.detail)))


def _cell(results: RunTables, metric: str, model: str, split: str | None = None, with_interval: bool = True) -> str:
    row = results.estimate(metric, model, split)
    row = row | {"value": results.shown_threshold(model, split)} if metric == "threshold" else row
    value = number(row["value"]) if metric in PLAIN_NUMBERS else figure(row["value"])
    return f"{value} ({interval(row)})" if with_interval and interval(row) else value


def _print_every_metric(results: RunTables) -> None:
    names = results["metrics"]["metric"].unique()
    rows = [[name, *(_cell(results, name, model) for model in results.models)] for name in names]
    print_table(["metric (95% interval)", *results.models], rows)
    undefined = results["metrics"][results["metrics"]["value"].isna()]
    for note in undefined["note"].dropna().unique():
        console().print(plain(f"{NO_VALUE} {note}", "dim"))


def _print_leaderboard(results: RunTables) -> None:
    others = [name for name in HEADLINES if name in results.metric_names and name != results.metric]
    cv_split = ["cv"] if results.split != "cv" and "cv" in results["metrics"]["split"].to_numpy() else []
    rows = [
        [
            model,
            *(_cell(results, results.metric, model, split, with_interval=False) for split in cv_split),
            _cell(results, results.metric, model),
            *(_cell(results, name, model, with_interval=False) for name in others),
        ]
        for model in results.models
    ]
    console().print(plain(f"On the {SPLITS[results.split]}:", "bold"))
    print_table(["model", *cv_split, f"{results.metric} (95%)", *others], rows)
