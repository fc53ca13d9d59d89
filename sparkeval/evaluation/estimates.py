"""Turn estimates into rows of a metric table, with a note that explains each NULL."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparkeval.metrics import Metric
from sparkeval.metrics.counts import Floats
from sparkeval.metrics.declarations import DataMetric, Estimate, ScoreMetric, ThresholdMetric
from sparkeval.metrics.multiclass import AverageMetric
from sparkeval.metrics.totals import SeriesTotals

NOT_PROBABILITIES = "the scores are not probabilities; if they are log-odds, say margins"
NO_SCORES = "the model gives labels, not scores"
NO_INTERVAL = "this metric has no interval"
TOO_FEW = "too few rows or groups, or too little variation, for an interval"


class Measurement(NamedTuple):
    """A metric's estimate for some series. `withheld` says why it has no values. `caution` is a note on them."""

    metric: Metric
    estimate: Estimate
    withheld: str | None = None
    caution: str | None = None


def estimate(metric: Metric, totals: SeriesTotals, sums: dict[str, Floats]) -> Estimate:
    if isinstance(metric, ScoreMetric):
        if totals.grouped and metric.name in totals.grouped.names:
            totals = replace(totals, design_effect=totals.grouped.effect_of(metric.name))
        return metric.estimate(sums[metric.name], totals)
    assert isinstance(metric, DataMetric | ThresholdMetric)
    return metric.estimate(totals)


def needs_probability(metric: Metric) -> bool:
    base = metric.of if isinstance(metric, AverageMetric) else metric
    return isinstance(base, ScoreMetric) and base.needs_probability


def withheld(metric: Metric, series: int, reason: str) -> Measurement:
    return Measurement(metric, Estimate(np.full(series, np.nan)), reason)


def metric_rows(measurements: Sequence[Measurement], names: pd.DataFrame, dependent: str | None) -> pd.DataFrame:
    """One row per series and metric. `names` identifies each series. `dependent` is a reason to omit intervals."""
    columns = zip(*(_columns(measurement, dependent) for measurement in measurements), strict=True)
    value, lower, upper, note = (np.column_stack(column).ravel() for column in columns)
    metrics = np.array([measurement.metric.name for measurement in measurements], dtype=object)
    named = {column: names[column].to_numpy().repeat(len(measurements)) for column in names}
    figures = {"metric": np.tile(metrics, len(names)), "value": value, "lower": lower, "upper": upper, "note": note}
    return pd.DataFrame(named | figures, copy=False)


def _columns(measurement: Measurement, dependent: str | None) -> tuple[Floats, Floats, Floats, Floats]:
    metric, (value, interval) = measurement.metric, measurement.estimate
    value = np.asarray(value, np.float64)
    defined = ~np.isnan(value) if isinstance(metric, DataMetric) else np.isfinite(value)
    lower = upper = np.full_like(value, np.nan)
    if interval is None:
        unbounded = NO_INTERVAL if metric.direction else None
    elif dependent:
        unbounded = dependent
    else:
        lower, upper = np.clip(interval, *metric.bounds)
        unbounded = TOO_FEW
    bounded = defined & (upper - lower > 1e-14 * np.abs(value))
    if_undefined = measurement.withheld or metric.undefined
    if_unbounded = "; ".join(filter(None, [measurement.caution, unbounded])) or None
    note = np.array([if_undefined, if_unbounded, measurement.caution], dtype=object)[defined.astype(int) + bounded]
    # Clip only rounding error, because a multiclass metric can exceed the bounds of its binary form.
    within = np.clip(value, *metric.bounds)
    value = np.where(defined, np.where(np.abs(value - within) < 1e-9, within, value), np.nan)
    return value, np.where(bounded, lower, np.nan), np.where(bounded, upper, np.nan), note


def with_spread(pooled: pd.DataFrame, by_fold: pd.DataFrame) -> pd.DataFrame:
    """Append the range and standard deviation over folds to the notes of the pooled metrics."""
    spread = by_fold.groupby("metric")["value"].agg(["min", "max", "std"]).reindex(pooled["metric"]).to_numpy()
    notes = [
        f"{note}; over folds {low:.4g} to {high:.4g}, sd {sd:.2g}" if note and not np.isnan(value + sd) else note
        for note, value, (low, high, sd) in zip(pooled["note"], pooled["value"], spread, strict=True)
    ]
    return pooled.assign(note=notes)
