"""Evaluate scores that already exist."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sparkeval.api.result import Result
from sparkeval.evaluation.arguments import parse_arguments
from sparkeval.evaluation.assessment import assess
from sparkeval.evaluation.resolving import resolve
from sparkeval.evaluation.thresholds import ThresholdRule
from sparkeval.lake import finished
from sparkeval.lake.lake import Lake
from sparkeval.lake.names import new_run_id
from sparkeval.metrics.best import models_by_merit
from sparkeval.metrics.names import lookup
from sparkeval.progress import step
from sparkeval.sources.options import ReadOptions
from sparkeval.sources.reading import Data, read_source
from sparkeval.spark.errors import as_input_error


def evaluate(
    df: Data,
    label: str,
    scores: str | Sequence[str] = (),
    *,
    positive: object = None,
    classes: Mapping[Any, str] | Sequence[object] = (),
    weight: str | None = None,
    by: str | Sequence[str | Sequence[str]] | None = None,
    threshold: float | ThresholdRule | None = None,
    baseline: str | None = None,
    checks: str | Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    margins: bool = False,
    one_vs_rest: bool = False,
    drop_missing: bool = False,
    lake: str | Path | Lake | None = None,
    version: int | None = None,
    timestamp: str | datetime | None = None,
    where: str | None = None,
    options: ReadOptions | None = None,
) -> Result:
    """Compute exact metrics, curves and tests for the score columns of a Spark frame, a pandas frame or a source.

    A score is a number or a vector, and higher means more likely `positive`. For multiclass, `classes` maps each
    label to its score column, or lists the labels in a vector's order. `by` holds the columns or SQL expressions to
    slice by; a tuple of them is crossed. `threshold` is a score, or a rule that finds one. `baseline` is the score that
    the others are tested against. `metrics` adds names or formulas to the default metrics. `margins` says that the
    scores are log-odds, or logits if there is one for each class.

    A source is named as on the command line, and `version`, `timestamp`, `where` and `options` say how to read it.
    `lake` is where datasets are looked up, and where the result is saved unless `save` names another lake.

    Returns a `Result` that is already computed. Raises InputError for anything wrong with the arguments or the rows.
    """
    settings = {name: value for name, value in locals().items() if name not in ("df", "lake")}
    started_at, arguments = datetime.now(UTC), parse_arguments(settings)
    reading = {name: settings[name] for name in ("version", "timestamp", "where", "options")}
    source = read_source(df, lake, **reading, needed=arguments.mentions)
    frame, request = resolve(source.frame, arguments)
    with step("Evaluating"), as_input_error("Cannot evaluate these rows"):
        tables, _, read_by = assess(frame, request)
    metric, models = lookup(request.task.usual_metric), [scorer.name for scorer in request.scorers]
    settings["classes"] = {str(key): name for key, name in arguments.class_columns.items()} or arguments.class_order
    settings["options"] = options and asdict(options)
    about = {
        "name": Path(df).stem if isinstance(df, str | Path) else "evaluation",
        "kind": "evaluate",
        "started_at": started_at,
        "source": source.name,
        "source_version": source.version,
        "read_by": read_by,
        "label": arguments.label,
        "positive": request.task.positive(request.labels.names),
        "best_model": models_by_merit(tables["metrics"], models, metric.name, metric.direction)[0],
        "best_metric": metric.name,
        "config": json.dumps(settings, default=str, ensure_ascii=False),
    }
    return Result(frame.sparkSession, about, tables, lake=lake)


def evaluate_and_save(
    source: str, lake: str | None, *, name: str | None, run_id: str | None, replace: bool, **arguments: Any
) -> Result:
    """`evaluate`, then `save`. A run id that cannot be used is refused before the work is done."""
    finished.check_run_id(Lake(lake), run_id or new_run_id(""), replace)
    result = evaluate(source, lake=lake, **arguments)
    result.about["name"] = name or result.about["name"]
    result.save(run_id=run_id, replace=replace)
    return result
