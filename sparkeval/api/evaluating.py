"""Evaluate scores that already exist."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sparkeval.api.judging import judged
from sparkeval.api.result import Result
from sparkeval.evaluation.arguments import Arguments, model_names, parse_arguments
from sparkeval.evaluation.request import Request
from sparkeval.evaluation.thresholds import ThresholdRule
from sparkeval.lake import catalog, finished
from sparkeval.lake.lake import Lake
from sparkeval.lake.names import new_run_id
from sparkeval.metrics import Metric
from sparkeval.metrics.best import models_by_merit
from sparkeval.metrics.names import lookup
from sparkeval.sources.options import ReadOptions
from sparkeval.sources.reading import Data, read_source
lazy from sparkeval.experiment.deployed import explanations, options_for, saved_models, with_their_settings


def evaluate(
    df: Data,
    label: str | None = None,
    scores: str | Sequence[str] = (),
    *,
    models: str | Sequence[str] = (),
    predicted: str | Sequence[str] = (),
    positive: object = None,
    classes: Mapping[Any, str] | Sequence[object] = (),
    weight: str | None = None,
    group: str | None = None,
    by: str | Sequence[str | Sequence[str]] | None = None,
    fair: str | Sequence[str] | Mapping[str, object] = (),
    discover: bool | str | Sequence[str] = False,
    threshold: float | Mapping[str, float] | ThresholdRule | None = None,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    baseline: str | None = None,
    checks: str | Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    margins: bool = False,
    one_vs_rest: bool = False,
    drop_missing: bool = False,
    keep_trained: bool = False,
    lake: str | Path | Lake | None = None,
    database: str | None = None,
    version: int | None = None,
    timestamp: str | datetime | None = None,
    where: str | None = None,
    options: ReadOptions | None = None,
) -> Result:
    """Compute exact metrics, curves and tests for the score columns of a Spark frame, a pandas frame or a source.

    A score is a number or a vector, and higher means more likely `positive`. For multiclass, `classes` maps each
    label to its score column, or lists the labels in a vector's order. `by` holds the columns or SQL expressions to
    slice by; a tuple of them is crossed. `threshold` is a score, one for each model, or a rule that finds one.
    `baseline` is the model that the others are tested against. `metrics` adds names or formulas to the default metrics.
    `margins` says that the scores are log-odds, or logits if there is one for each class.

    In place of scores, `predicted` names columns of labels, and `models` names saved models as `RUN` or `RUN:MODEL`.
    Those bring their label and threshold, and the rows that they were trained on are left out unless `keep_trained`.
    `cost_fp` and `cost_fn` price the mistakes. `group` names the column whose equal values mark dependent rows. `fair`
    names the columns whose groups are compared, and `discover` those to search for weak spots.

    A source is named as on the command line, and `version`, `timestamp`, `where` and `options` say how to read it.
    `lake` is where datasets are looked up, and where the result is saved unless `save` names another lake. Once
    saved, it also shows in the catalog's `database`.

    Returns a `Result` that is already computed. Raises InputError for anything wrong with the arguments or the rows.
    """
    settings = {name: value for name, value in locals().items() if name not in ("df", "lake", "database")}
    lake = Lake(lake, database) if database else lake
    started_at, names = datetime.now(UTC), model_names(settings)["models"]
    saved = saved_models(Lake(lake), names) if names else {}
    settings = with_their_settings(settings, saved) if saved else settings
    arguments = parse_arguments(settings)
    reading = {name: settings[name] for name in ("version", "timestamp", "where", "options")}
    reading |= {"options": options_for(saved, options)} if saved and isinstance(df, str | Path) else {}
    source = read_source(df, lake, **reading, needed=arguments.mentions)
    if isinstance(lake, Lake):
        catalog.claim(lake)
    request, (tables, _, read_by) = judged(source, arguments, saved)
    metric = _ranking_metric(request, arguments)
    settings["classes"] = {str(key): name for key, name in arguments.class_columns.items()} or arguments.class_order
    settings |= {"options": options and asdict(options), "metrics": arguments.formulas}
    models = [scorer.name for scorer in request.scorers]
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
    return Result(source.frame.sparkSession, about, {**tables, **(explanations(saved) if saved else {})}, lake=lake)


def _ranking_metric(request: Request, arguments: Arguments) -> Metric:
    """The cost if there are costs, and else the task's usual metric, unless that needs scores which are lacking."""
    if arguments.has_costs and (cost := lookup("cost", arguments.metrics)).direction:
        return cost
    return lookup("balanced_accuracy" if arguments.predicted else request.task.usual_metric)


def evaluate_and_save(
    source: str, lake: Lake, *, name: str | None, run_id: str | None, replace: bool, **arguments: Any
) -> Result:
    """`evaluate`, then `save`. A run id that cannot be used is refused before the work is done."""
    finished.check_run_id(lake, run_id or new_run_id(""), replace)
    result = evaluate(source, lake=lake, **arguments)
    result.about["name"] = name or result.about["name"]
    result.save(run_id=run_id, replace=replace)
    return result
