"""From scored rows to every result table of one split."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import wraps

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from sparkeval.errors import InputError, unknown
from sparkeval.evaluation.checks import outcomes, require_scopes
from sparkeval.evaluation.curves import overall_tables
from sparkeval.evaluation.estimates import metric_rows, with_spread
from sparkeval.evaluation.request import Assessment, Request
from sparkeval.evaluation.row_by_row import row_by_row
from sparkeval.evaluation.scan import ALL_ROWS, FOLDS, Summaries, assessors, scanned
from sparkeval.evaluation.slice_tables import curved_classes, slice_summaries, slice_tables
from sparkeval.evaluation.summaries import Summariser
from sparkeval.evaluation.tasks.base import Assessor
from sparkeval.spark.plans import NeedsSpark

TableParts = Iterator[tuple[str, pd.DataFrame]]


def _or_through_spark[Found](
    work: Callable[[DataFrame, Request, str | None], Found],
) -> Callable[[DataFrame, Request], Found]:
    """Start again with Spark's own scan if a worker meets something in a file that it cannot be sure of."""

    @wraps(work)
    def either_way(frame: DataFrame, request: Request) -> Found:
        try:
            return work(frame, request, None)
        except NeedsSpark as why:
            reason = str(why)
        return work(frame, request, reason)

    return either_way


@_or_through_spark
def assess(frame: DataFrame, request: Request, needs_spark: str | None) -> Assessment:
    """Compute every table that the request asks for, with one scan of the frame and one to sample it.

    Raises InputError for a missing value, an unexpected label, too many slices or a check that cannot apply.
    """
    models, names = assessors(request, frame.schema), [scorer.name for scorer in request.scorers]
    if request.baseline is not None and request.baseline not in names:
        raise unknown("model to be the baseline", request.baseline, names)
    require_scopes(
        request.checks, sliced=bool(request.slices.slicings), paired=request.paired, fair=bool(request.slices.fair)
    )
    with scanned(frame, request, needs_spark, models) as scan:
        if (search := request.search) and set(names) - set(request.thresholds):
            models = scan.with_thresholds(models, search)
        wanted = {ALL_ROWS: [_with_curves(model, request) for model in models]}
        found = scan.summaries(models, wanted | ({FOLDS: [m.summarisers() for m in models]} if request.fold else {}))
        if not found.of[names[0], ALL_ROWS][0].totals(None).counts.total.any():
            raise InputError(f"Every weight in {request.shown_as.get(str(request.weight))!r} is 0. Check the column.")
        models = [model.with_observed(found.of[model.name, ALL_ROWS], request) for model in models]
        sliced = slice_summaries(scan, models, found) if scan.slicings else found
        summaries, parts = row_by_row(scan, models, found, sliced)
        found = found._replace(of=summaries)
        for model in models:
            own = dict(_model_tables(model, found, request))
            every = [*own.items(), *slice_tables(scan, model, found, own["metrics"])]
            parts += [(name, rows.assign(model=model.name)) for name, rows in every]
    tables, gated = stacked(parts), [name for name in names if name != request.baseline or request.gates_baseline]
    tables |= stacked(("checks", outcomes(check, tables, request.baseline, gated or names)) for check in request.checks)
    for rows in tables.values():
        rows["split"] = request.split
    filled = {name: rows for name, rows in tables.items() if len(rows)}
    return Assessment(filled, {model.name: model.threshold for model in models}, scan.counted.read_by)


@_or_through_spark
def measure(frame: DataFrame, request: Request, needs_spark: str | None) -> dict[str, list[float | None]]:
    """Compute only the request's `metric` for each model: one value per non-empty fold, or one if there are no folds.

    A value is None where the metric is undefined.
    """
    models, grouping = assessors(request, frame.schema, usual=False), FOLDS if request.fold else ALL_ROWS
    values = {}
    with scanned(frame, request, needs_spark, models) as scan:
        found = scan.summaries(models, {grouping: [model.summarisers() for model in models]})
        for model in models:
            summaries = found.of[model.name, grouping]
            order = np.argsort([int(key[0] or 0) if key else 0 for key in summaries[0].keys])
            (measured,) = model.with_observed(summaries, request).measurements(summaries)
            values[model.name] = [float(v) if np.isfinite(v) else None for v in measured.estimate.value[order]]
    return values


@_or_through_spark
def metrics_by_slice(frame: DataFrame, request: Request, needs_spark: str | None) -> list[pd.DataFrame]:
    """For each slicing, the one model's metrics and nothing else. A slice is named by its `key`, a tuple of texts."""
    (model,) = models = assessors(request, frame.schema)
    with scanned(frame, request, needs_spark, models) as scan:
        found = scan.summaries(models, {grouping: [model.summarisers()] for grouping in scan.slicings})
        by_slicing = (found.of[model.name, grouping] for grouping in scan.slicings)
        return [metric_rows(model.measurements(each), pd.DataFrame({"key": each[0].keys}), None) for each in by_slicing]


def stacked(parts: Iterable[tuple[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Concatenate the frames that have the same table name."""
    by_table = defaultdict(list)
    for name, rows in parts:
        by_table[name].append(rows)
    return {
        name: frames[0]
        if len(frames) == 1
        else pd.concat([rows for rows in frames if len(rows)] or frames, ignore_index=True)
        for name, frames in by_table.items()
    }


def _with_curves(model: Assessor, request: Request) -> list[Summariser]:
    curves = len(curved_classes(model, request))
    return [
        replace(summariser, curve=offset < curves) for offset, summariser in enumerate(model.summarisers(whole=True))
    ]


def _model_tables(model: Assessor, found: Summaries, request: Request) -> TableParts:
    overall = found.of[model.name, ALL_ROWS]
    metrics = metric_rows(model.measurements(overall), pd.DataFrame(index=[0]), request.why_no_interval)
    if request.fold:
        by_fold = found.of[model.name, FOLDS]
        folds = pd.DataFrame({"fold": [int(str(fold)) for (fold,) in by_fold[0].keys]})
        fold_metrics = metric_rows(model.measurements(by_fold), folds, request.dependent)
        yield "fold_metrics", fold_metrics
        metrics = with_spread(metrics, fold_metrics)
    if request.drop_missing:
        dropped = pd.DataFrame({"metric": ["dropped_rows"], "value": float(found.tally.dropped)})
        metrics = pd.concat([metrics, dropped], ignore_index=True)
    yield "metrics", metrics
    yield from stacked(
        (table, rows.assign(**{"class": found.class_names[index]}))
        for index, summary in zip(curved_classes(model, request), overall, strict=False)
        for table, rows in overall_tables(summary, model).items()
    ).items()
    yield from model.tables(overall, found.class_names, request).items()
