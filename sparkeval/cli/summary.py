"""A result in the terminal: one table, then the answer in words."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from sparkeval.api.result import Result
from sparkeval.cli.printing import console, print_rows, print_table
from sparkeval.cli.terminal import errors, plain
from sparkeval.report.decision import with_decision
from sparkeval.report.results import RunTables, records
from sparkeval.report.wording import NO_VALUE, PLAIN_NUMBERS, SPLITS, figure, interval, number
from sparkeval.tables import TABLES

MOST_MODELS_SIDE_BY_SIDE = 3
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


def _print_answer(result: Result, results: RunTables, output: Console) -> None:
    output.print()
    for finding in with_decision(results):
        verdict = plain(finding.verdict, f"bold {STYLES[finding.tone]}")
        topic = finding.topic if finding.topic.endswith("?") else f"{finding.topic}:"
        output.print(Text.assemble(f"{topic} ", verdict, ". ", plain(finding.detail)))
    output.print(plain(f"\nSaved as run {result.run_id}\nReport: {result.report_path}"), soft_wrap=True)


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
