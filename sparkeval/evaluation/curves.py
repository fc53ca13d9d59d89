"""Threshold curves, the reliability table and gains, as table rows."""

import numpy as np
import pandas as pd

from sparkeval.evaluation.summaries import CURVE_POINTS, GAIN_SHARES, Summary, curve_points
from sparkeval.metrics import METRICS
from sparkeval.metrics.counts import Confusion, Floats, Units, sigmoid
from sparkeval.metrics.declarations import ThresholdMetric
from sparkeval.metrics.probability import BIN_EDGES, reliability
lazy from sparkeval.evaluation.tasks.base import Assessor

# The slices of one model and class share this many rows of `slice_curves`.
SLICE_CURVE_ROWS = 250_000
RATES = ("precision", "recall", "fpr")


def probabilities(scores: Floats, units: Units) -> Floats:
    if units == "log_odds":
        return sigmoid(scores)
    return scores if units == "probability" else np.full_like(scores, np.nan)


def curve_rows(thresholds: Floats, counts: Confusion, model: Assessor) -> pd.DataFrame:
    wanted = [*(METRICS[name] for name in RATES), *(metric for metric in model.metrics if metric.name == "cost")]
    rates = {metric.name: metric.formula(counts) for metric in wanted if isinstance(metric, ThresholdMetric)}
    columns = {"threshold": thresholds, "probability": probabilities(thresholds, model.units)}
    return pd.DataFrame(columns | counts._asdict() | rates)


def slice_grid(overall: Summary, slices: int, threshold: float | None) -> Floats:
    """The thresholds for a model's slice curves, highest first: its own, and a subset of those of its overall curve."""
    thresholds, _ = curve_points(overall.points[0], threshold)
    points = min(max(SLICE_CURVE_ROWS // slices - 1, 1), CURVE_POINTS, len(thresholds))
    spaced = thresholds[np.arange(1, points + 1) * len(thresholds) // max(points, 1) - 1]
    return np.union1d(spaced, [] if threshold is None else [threshold])[::-1]


def slice_curve_rows(summary: Summary, names: pd.DataFrame, grid: Floats, model: Assessor) -> pd.DataFrame:
    counts = Confusion(*(cell.ravel() for cell in np.split(summary.sums["grid"], 4, axis=1)))
    rows = curve_rows(np.tile(grid, len(names)), counts, model)
    return rows.assign(**{column: names[column].to_numpy().repeat(len(grid)) for column in ("slice_by", "slice")})


def overall_tables(overall: Summary, model: Assessor) -> dict[str, pd.DataFrame]:
    """The `curves`, `gains` and `calibration` of one class over all rows."""
    tables = {"curves": curve_rows(*curve_points(overall.points[0], model.threshold), model)}
    counts = overall.totals(None).counts
    if positives := (counts.tp + counts.fn)[0]:
        gain = overall.sums["gains"][0] / positives
        tables["gains"] = pd.DataFrame({"share": GAIN_SHARES, "gain": gain, "lift": gain / GAIN_SHARES})
    if model.units in ("probability", "log_odds"):
        rows, observed, expected = reliability(overall.sums["ece"][0])
        bins = {"bin_from": BIN_EDGES[:-1].round(1), "bin_to": BIN_EDGES[1:].round(1), "rows": rows}
        rates = {"mean_probability": expected / rows, "observed_rate": observed / rows}
        tables["calibration"] = pd.DataFrame({name: column[rows > 0] for name, column in (bins | rates).items()})
    return tables
