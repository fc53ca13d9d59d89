"""The tables that are by slice: metrics, curves, the worst slices and fairness."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from sparkeval.evaluation.curves import slice_curve_rows, slice_grid
from sparkeval.evaluation.estimates import metric_rows
from sparkeval.evaluation.fairness import fairness_rows
from sparkeval.evaluation.request import Request
from sparkeval.evaluation.scan import ALL_ROWS, Scan, Summaries
from sparkeval.evaluation.slices import slice_names
from sparkeval.evaluation.tasks.base import Assessor
from sparkeval.metrics.counts import Floats
from sparkeval.metrics.weak_slices import worst_slices


def curved_classes(model: Assessor, request: Request) -> Sequence[int]:
    """The classes for which a model has curves."""
    return () if model.units == "label" else request.task.scored_classes


def slice_summaries(scan: Scan, models: Sequence[Assessor], pooled: Summaries) -> Summaries:
    """This is a second job on the cached pieces, because slices' curves use thresholds from the overall curve."""
    summarisers = [model.summarisers() for model in models]
    for model, of_model in zip(models, summarisers, strict=True):
        for offset, grid in enumerate(_grids(model, pooled, scan.request)):
            of_model[offset] = replace(of_model[offset], grid=grid)
    return scan.summaries(models, dict.fromkeys(scan.slicings, summarisers))


def slice_tables(
    scan: Scan, model: Assessor, found: Summaries, overall: pd.DataFrame
) -> Iterator[tuple[str, pd.DataFrame]]:
    """One model's rows, by table. `overall` has its rows of `metrics`."""
    request, by_slicing = scan.request, []
    for grouping, slicing in scan.slicings.items():
        summaries = found.of[model.name, grouping]
        names = slice_names(slicing, summaries[0].keys)
        if len(slicing) == 1 and slicing[0] in request.slices.fair:
            by_class = {found.class_names[index]: each for index, each in model.class_totals(summaries).items()}
            for rows in fairness_rows(names, request.slices.fair[slicing[0]], by_class, model.decides):
                yield "fairness", rows
        if slicing in request.slices.slicings:
            by_slicing.append(metric_rows(model.measurements(summaries), names, request.dependent))
            grids = _grids(model, found, request)
            for index, summary, grid in zip(request.task.scored_classes, summaries, grids, strict=False):
                rows = slice_curve_rows(summary, names, grid, model)
                yield "slice_curves", rows.assign(**{"class": found.class_names[index]})
    if by_slicing:
        slice_metrics = pd.concat(by_slicing, ignore_index=True)
        yield "slice_metrics", slice_metrics
        yield "worst_slices", worst_slices(slice_metrics, overall, request.task.slice_metrics, request.metric)


def _grids(model: Assessor, pooled: Summaries, request: Request) -> list[Floats]:
    classes = len(curved_classes(model, request))
    return [
        slice_grid(each, pooled.slices * classes, model.threshold) for each in pooled.of[model.name, ALL_ROWS][:classes]
    ]
