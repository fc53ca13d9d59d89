"""From scored rows to every result table of one split."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import wraps

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from sparkeval.errors import InputError, unknown
from sparkeval.evaluation.checks import outcomes, require_scopes
from sparkeval.evaluation.comparisons import comparison_rows
from sparkeval.evaluation.curves import overall_tables, slice_curve_rows, slice_grid
from sparkeval.evaluation.estimates import metric_rows, with_spread
from sparkeval.evaluation.request import Assessment, Request
from sparkeval.evaluation.scan import ALL_ROWS, FOLDS, Scan, Summaries, assessors, scanned
from sparkeval.evaluation.slices import slice_names
from sparkeval.evaluation.summaries import Summariser
from sparkeval.evaluation.tasks.base import Assessor
from sparkeval.metrics.weak_slices import worst_slices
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
    paired, sliced = request.baseline is not None and len(models) > 1, bool(request.slices.slicings)
    require_scopes(request.checks, sliced=sliced, paired=paired)
    search = request.search if set(names) - set(request.thresholds) else None
    kept = [model.deciding_column for model in models] if paired else []
    with scanned(frame, request, needs_spark, models, reused=bool(search or sliced), kept=kept) as scan:
        if search:
            models = scan.with_thresholds(models, search)
        wanted = {ALL_ROWS: [_with_curves(model, request) for model in models]}
        wanted |= {FOLDS: [model.summarisers() for model in models]} if request.fold else {}
        found = scan.summaries(models, wanted, request.task.paired_effects if paired else None)
        totals = found.of[names[0], ALL_ROWS][0].totals(None)
        if not totals.counts.total.any():
            raise InputError(f"Every weight in {request.shown_as.get(str(request.weight))!r} is 0. Check the column.")
        models = [model.with_observed(found.of[model.name, ALL_ROWS], request) for model in models]
        parts = [(name, rows.assign(model=m.name)) for m in models for name, rows in _model_tables(m, found, request)]
        if sliced:
            parts += _slice_tables(scan, models, found, [rows for name, rows in parts if name == "metrics"])
        if paired:
            compared = _baseline_first(models, request)
            parts.append(("comparisons", comparison_rows(request, compared, scan.counted, found.returned, totals)))
    tables = stacked(parts)
    tables |= stacked(("checks", outcomes(check, tables, request.baseline)) for check in request.checks)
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


def _baseline_first(models: Sequence[Assessor], request: Request) -> list[Assessor]:
    return sorted(models, key=lambda model: model.name != request.baseline)


def _with_curves(model: Assessor, request: Request) -> list[Summariser]:
    curves = len(request.task.scored_classes)
    return [replace(summariser, curve=offset < curves) for offset, summariser in enumerate(model.summarisers())]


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
        dropped = pd.DataFrame({"metric": ["dropped_rows"], "value": float(found.dropped_rows)})
        metrics = pd.concat([metrics, dropped], ignore_index=True)
    yield "metrics", metrics
    yield from model.tables(overall, found.class_names, request).items()
    for index, summary in zip(request.task.scored_classes, overall, strict=False):
        for table, rows in overall_tables(summary, model.units, model.threshold).items():
            yield table, rows.assign(**{"class": found.class_names[index]})


def _slice_tables(scan: Scan, models: Sequence[Assessor], pooled: Summaries, overall: list[pd.DataFrame]) -> TableParts:
    """This needs a second job on the cached pieces, because slices' curves use thresholds from the overall curve."""
    request, classes = scan.request, scan.request.task.scored_classes
    summarisers, grids = [model.summarisers() for model in models], {}
    for model, of_model in zip(models, summarisers, strict=True):
        for offset, summary in enumerate(pooled.of[model.name, ALL_ROWS][: len(classes)]):
            grids[model.name, offset] = slice_grid(summary, pooled.slices * len(classes), model.threshold)
            of_model[offset] = replace(of_model[offset], grid=grids[model.name, offset])
    found = scan.summaries(models, dict.fromkeys(scan.slicings, summarisers))
    for model, metrics in zip(models, overall, strict=True):
        by_slicing = []
        for grouping, slicing in scan.slicings.items():
            summaries = found.of[model.name, grouping]
            names = slice_names(slicing, summaries[0].keys).assign(model=model.name)
            by_slicing.append(("slice_metrics", metric_rows(model.measurements(summaries), names, request.dependent)))
            for offset, index in enumerate(classes):
                rows = slice_curve_rows(summaries[offset], names, grids[model.name, offset], model.units)
                yield "slice_curves", rows.assign(**{"model": model.name, "class": found.class_names[index]})
        slice_metrics = stacked(by_slicing)["slice_metrics"]
        yield "slice_metrics", slice_metrics
        yield "worst_slices", worst_slices(slice_metrics, metrics, request.task.slice_metrics, request.metric)
