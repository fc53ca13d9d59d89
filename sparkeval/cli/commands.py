"""One function per command, which returns False if a check failed. Slow imports wait until a command needs them."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from typing import Any

import sparkeval
from sparkeval.api import lakes
from sparkeval.cli.printing import console, print_rows, print_text
from sparkeval.cli.terminal import plain, print_error
from sparkeval.errors import InputError, listed
from sparkeval.lake import Lake
from sparkeval.progress import log
from sparkeval.sources.options import ReadOptions
from sparkeval.spark.sql import is_blank, split_sql
from sparkeval.tracking import require_mlflow
lazy from sparkeval.api.demo import demo as run_demo
lazy from sparkeval.api.evaluating import evaluate_and_save
lazy from sparkeval.api.stream import demo_monitor
lazy from sparkeval.api.studies import run_studies
lazy from sparkeval.cli.fetching import print_frame
lazy from sparkeval.cli.summary import print_monitor, print_results
lazy from sparkeval.lake.catalog import require_shown

RULE_FLAGS = ("maximize", "subject_to", "cost_fp", "cost_fn", "top", "share")
EVALUATE_FLAGS = ("label", "positive", "weight", "by", "baseline", "margins", "one_vs_rest", "drop_missing")
DEPLOYMENT_FLAGS = ("models", "predicted", "group", "keep_trained")
ADD_NOTHING = ("sql", "runs", "report", "mlflow", "delete", "compact")
LISTED_COLUMNS = ["run_id", "name", "kind", "finished_at", "source", "best_model"]


def demo(args: Namespace) -> bool:
    if args.what == "monitor":
        return print_monitor(demo_monitor(_lake(args)), args.format)
    passed = print_results([run_demo(_lake(args))], args.format)
    lake = f" --lake {args.lake}" if args.lake else ""
    log.info("Next: sparkeval sql%s \"SELECT model, value FROM metrics WHERE metric = 'f1' AND split = 'test'\"", lake)
    return passed


def ingest(args: Namespace) -> None:
    done = sparkeval.ingest(args.source, args.table, _lake(args), mode=args.mode, **_read_arguments(args))
    print_rows(["column", "type"], done.columns, args.format)
    if args.format == "table":
        console().print(plain(f"\nWrote {done.rows:,} rows and {len(done.columns):,} columns to {done.path}"))


def run(args: Namespace) -> bool:
    return _finished(partial(sparkeval.run, args.config, _lake(args), run_id=args.run_id, replace=args.replace), args)


def evaluate(args: Namespace) -> bool:
    if not (args.score or args.classes or args.models or args.predicted):
        raise InputError(
            "Name the scores: --score COL, or for multiclass --class LABEL=COL for each class. "
            "Or give --predicted COL, or --model RUN."
        )
    arguments = {
        name: getattr(args, name) for name in (*EVALUATE_FLAGS, *DEPLOYMENT_FLAGS, "name", "run_id", "replace")
    }
    arguments |= _read_arguments(args)
    arguments |= {"scores": args.score, "classes": _classes(args), "fair": dict(map(_reference, args.fair))}
    arguments |= _threshold(args) | {"discover": None in args.discover or args.discover}
    arguments |= {"checks": args.check, "metrics": args.metric}
    return _finished(partial(evaluate_and_save, args.source, _lake(args), **arguments), args)


def predict(args: Namespace) -> None:
    arguments = {name: getattr(args, name) for name in ("run", "model", "into", "mode")}
    sparkeval.predict(args.source, lake=(lake := _lake(args)), **arguments, **_read_arguments(args))
    path = lake.tables.dataset_path(args.into)
    console().print(plain(f"Wrote the scored rows to {path}"), soft_wrap=True)


def monitor(args: Namespace) -> bool:
    return print_monitor(sparkeval.monitor(args.config, _lake(args), rebuild=args.rebuild), args.format)


def report(args: Namespace) -> None:
    print_text(f"{lakes.write_report(args.run, _lake(args), args.output)}\n")


def mlflow(args: Namespace) -> None:
    print_text(f"{lakes.log_to_mlflow(args.run, _lake(args))}\n")


def runs(args: Namespace) -> None:
    lake = _lake(args)
    found = lake.runs()
    if found.empty:
        log.info("The lake %s holds no runs yet. Try: sparkeval demo", lake.root)
    if args.format != "table":
        found = found.astype({"seed": "Int64", "source_version": "Int64"}).assign(tables=found["tables"].map(list))
    elif len(found):
        found = found[LISTED_COLUMNS].assign(finished_at=found["finished_at"].map("{:%Y-%m-%d %H:%M} UTC".format))
    else:
        return
    rows = found.to_numpy(object, na_value=None).tolist()  # type: ignore[arg-type]
    print_rows(list(found.columns), rows, args.format)


def sql(args: Namespace) -> None:
    lake = _lake(args)
    for statement in _statements(args.query):
        try:
            print_frame(lakes.query(statement, lake), args.format)
        except InputError as error:
            if args.query is not None or not sys.stdin.isatty():
                raise
            print_error(str(error))


def studies(args: Namespace) -> bool:
    return print_results(run_studies(args.folder, args.configs, _lake(args), args.only), args.format)


def delete(args: Namespace) -> None:
    _lake(args).delete_runs(args.runs)


def compact(args: Namespace) -> None:
    _lake(args).compact()


def register(args: Namespace) -> None:
    for name in Lake(args.lake).register(args.database):
        print_text(f"{args.database}.{name}\n")


def _lake(args: Namespace) -> Lake:
    lake = Lake(args.lake, args.database)
    if args.database and args.command in ADD_NOTHING:
        require_shown(lake)
    return lake


def _finished(work: Callable[[], sparkeval.Result], args: Namespace) -> bool:
    """Do the work and print its result. It is logged to MLflow last, so that a dead server hides nothing."""
    if args.mlflow:
        require_mlflow()
    passed = print_results([result := work()], args.format)
    if args.mlflow:
        log.info("Logged to MLflow as %s", result.log_to_mlflow())
    return passed


def _read_arguments(args: Namespace) -> dict[str, Any]:
    options = ReadOptions(**{option.name: getattr(args, f"read_{option.name}") for option in fields(ReadOptions)})
    return {"version": args.version, "timestamp": args.timestamp, "where": args.where, "options": options}


def _threshold(args: Namespace) -> dict[str, Any]:
    """The threshold and any costs. These find the threshold unless something else does, and then only price it."""
    rule, costs = {name: value for name in RULE_FLAGS if (value := getattr(args, name)) is not None}, {}
    if args.threshold or args.predicted or args.maximize:
        costs = {name: rule.pop(name) for name in ("cost_fp", "cost_fn") if name in rule}
    if rule and args.threshold:
        raise InputError("Give either --threshold or a rule that finds one, not both.")
    if not args.threshold:
        return costs | {"threshold": sparkeval.ThresholdRule(**rule) if rule else None}
    try:
        fixed = {name: float(value) for name, _, value in (text.rpartition("=") for text in args.threshold)}
    except ValueError:
        raise InputError(f"--threshold takes a number or NAME=NUMBER, not {listed(args.threshold)}.") from None
    if "" in fixed and len(fixed) > 1:
        raise InputError("Give --threshold either once for all models, or as NAME=T for each.")
    return costs | {"threshold": fixed.get("", fixed)}


def _reference(text: str) -> tuple[str, str | None]:
    """`COL=VALUE` or `COL`. An `=` that is part of a comparison, as in `age >= 60`, names no reference."""
    parts = re.fullmatch(r"([^=<>!]*[^=<>! ])=(.+)", text)
    return (parts[1], parts[2]) if parts else (text, None)


def _classes(args: Namespace) -> dict[str, str] | list[str]:
    if args.score or args.models or args.predicted:
        return list(args.classes)
    pairs = [text.rpartition("=") for text in args.classes]
    if len({label for label, sign, _ in pairs if sign}) < len(pairs):
        raise InputError("Give each class once, as --class LABEL=COL.")
    return {label: column for label, _, column in pairs}


def _statements(query: str | None) -> Iterator[str]:
    """Each statement as soon as its semicolon has been read."""
    if query is None and sys.stdin.isatty():
        log.info("End each statement with a semicolon. Ctrl-D leaves.")
    unfinished = ""
    for line in sys.stdin if query is None else [query]:
        *complete, unfinished = split_sql(unfinished + line, ";")
        yield from (statement for statement in complete if not is_blank(statement))
    if not is_blank(unfinished):
        yield unfinished
