"""Tests of two models on the same rows."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.special import betainc

from sparkeval.metrics.counts import Floats
from sparkeval.metrics.declarations import ThresholdMetric
from sparkeval.metrics.design_effects import InfluenceSums, cell_influences
from sparkeval.metrics.intervals import FEWEST_ROWS, Z, effective_rows, power_sums, squares_about
from sparkeval.metrics.totals import of_array

# With fewer discordant rows than this, McNemar's test is the exact binomial test and not chi-squared.
FEWEST_DISAGREEMENTS = 25
# For each of the eight cells of two binary models, its cell in the baseline's `Confusion` and in the rival's.
OF_BASE, OF_RIVAL = np.array([0, 1, 2, 3, 0, 1, 2, 3]), np.array([0, 1, 0, 1, 2, 3, 2, 3])
IS_MISTAKE = np.array([0.0, 1, 1, 0])
# These two are tested by McNemar's test, and differ only in sign.
BY_MCNEMAR = ("error_rate", "accuracy")
TOO_FEW = "too few rows or groups for a test"


class PairedTest(NamedTuple):
    difference: float
    lower: float = math.nan
    upper: float = math.nan
    statistic: float = math.nan
    p_value: float = math.nan
    note: str | None = None


def moments(differences: Floats, weights: Floats | None = None, squares: Floats | None = None) -> Floats:
    """Six sums: the `power_sums` of the differences by weight, then by squared weight."""
    return np.concatenate([power_sums(differences, weights), power_sums(differences, squares)])


def delong(difference: float, sums: InfluenceSums, rows: Floats) -> PairedTest:
    """DeLong's test of a difference in ROC AUC. `rows` has each class's effective number of rows."""
    if math.isnan(difference):
        return PairedTest(math.nan, note="only one class is present")
    return _normal_test(difference, float(sums.variances[0, 0]), sums.effect_of("roc_auc"), rows.min())


def at_thresholds(metrics: Sequence[ThresholdMetric], sums: InfluenceSums, weighted: bool) -> dict[str, PairedTest]:
    """Tests of two binary models' decisions, from the sums in their eight cells.

    As in Agresti and Min's interval, half a row is added to each way of disagreeing, which a few rows may not show.
    """
    tests = _of_mistakes(IS_MISTAKE[OF_RIVAL] - IS_MISTAKE[OF_BASE], sums, weighted)
    weights, squares = sums.weights[:, 0], sums.squares[:, 0]
    base, rival = (np.bincount(cells, weights)[:, None] for cells in (OF_BASE, OF_RIVAL))
    by_class = np.tile(squares.reshape(4, 2).sum(axis=0) / weights.reshape(4, 2).sum(axis=0), 4)
    added = np.where(OF_BASE != OF_RIVAL, np.where(weights > 0, squares / weights, by_class) ** 2 / 2, 0)
    for metric in (metric for metric in metrics if metric.name not in BY_MCNEMAR):
        formula = of_array(metric.formula)
        if not math.isfinite(difference := float((formula(rival) - formula(base))[0])):
            tests[metric.name] = PairedTest(math.nan, note=f"for one of the models, {metric.undefined}")
            continue
        gaps = cell_influences(formula, rival)[OF_RIVAL] - cell_influences(formula, base)[OF_BASE]
        variance = float(np.nansum(gaps[:, 0] ** 2 * (squares + added)))
        tests[metric.name] = _normal_test(difference, variance, sums.effect_of_cells(gaps), _rows(sums))
    return tests


def of_classes(differences: Mapping[str, float], sums: InfluenceSums, weighted: bool) -> dict[str, PairedTest]:
    """Tests of two multiclass models' decisions. The variance grows as if two more rows disagreed."""
    tests = _of_mistakes(np.array([0.0, -1, 1, 0]), sums, weighted)
    disagreeing = float(np.nan_to_num(_rows(sums, slice(1, 3))))
    for (name, difference), variance in zip(differences.items(), sums.variances[:, 0], strict=True):
        padded = float(variance * (1 + 2 / max(disagreeing, 1)))
        tests[name] = _normal_test(difference, padded, sums.effect_of(name), _rows(sums))
    return tests


def _rows(sums: InfluenceSums, cells: slice = slice(None)) -> float:
    return float(effective_rows(sums.weights[cells].sum(axis=0), sums.squares[cells].sum(axis=0))[0])


def _normal_test(difference: float, variance: float, design_effect: Floats, rows: float) -> PairedTest:
    if not math.isfinite(difference):
        return PairedTest(math.nan, note="it is undefined for one of the models")
    if rows < FEWEST_ROWS or not math.isfinite(error := math.sqrt(variance * design_effect[0])):
        return PairedTest(difference, note=TOO_FEW)
    if error <= 1e-13 * max(abs(difference), 1):
        p_value = math.nan if abs(difference) > 1e-13 else 1.0
        return PairedTest(difference, p_value=p_value, note="the difference does not vary by row")
    z = difference / error
    return PairedTest(difference, difference - Z * error, difference + Z * error, z, _two_sided(z))


def _of_mistakes(extra: Floats, sums: InfluenceSums, weighted: bool) -> dict[str, PairedTest]:
    """`extra` is, in each cell, whether the rival is wrong less whether the baseline is."""
    weights = sums.weights[:, 0]
    difference = float((extra * weights).sum() / weights.sum())
    (effect,) = sums.effect_of_cells((extra - difference)[:, None])
    test = PairedTest(difference, note=TOO_FEW)
    if 0 < effect < math.inf:
        test = mcnemar(moments(extra, weights, sums.squares[:, 0] * effect), weighted)
    mirrored = test._replace(difference=0 - test.difference, lower=-test.upper, upper=-test.lower)
    return dict(zip(BY_MCNEMAR, (test, mirrored), strict=True))


def mcnemar(sums: Floats, weighted: bool = False) -> PairedTest:
    """McNemar's test of a difference in error rate, from the `moments` of (model is wrong) - (baseline is wrong).

    `weighted` rows lack integer counts, so they get no continuity correction and a continuous form of the exact test.
    """
    weight, net_errors, disagreeing, squares, _, disagreeing_squares = sums.tolist()
    row_weight = disagreeing_squares / disagreeing if disagreeing else squares / weight
    # Bonett and Price's interval: one more disagreement each way.
    padded = weight + 2 * row_weight
    centre = net_errors / padded
    spread = squares_about(sums[3:] + row_weight**2 * np.array([2, 0, 2]), np.array(centre))
    margin = Z * math.sqrt(spread) / padded
    rows, gap, correction = disagreeing / row_weight, abs(net_errors) / row_weight, 0 if weighted else 1
    statistic = max(gap - correction, 0) ** 2 / rows if rows else 0.0
    p_value = _two_sided(math.sqrt(statistic))
    if 0 < rows < FEWEST_DISAGREEMENTS:
        p_value = min(
            1.0, 2 * float(betainc((rows + gap + 1 - correction) / 2, (rows - gap + 1 + correction) / 2, 0.5))
        )
    return PairedTest(net_errors / weight, max(centre - margin, -1), min(centre + margin, 1), statistic, p_value)


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction. A NaN stays NaN and is not counted as a test."""
    order = np.argsort(p_values)
    remaining = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1)
    return adjusted


def _two_sided(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))
