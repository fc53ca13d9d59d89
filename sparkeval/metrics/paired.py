"""Tests of two models on the same rows."""

import math
from typing import NamedTuple

import numpy as np

from sparkeval.metrics.counts import Floats, weighted_sum
from sparkeval.metrics.intervals import FEWEST_ROWS, Z, effective_rows, variance_of_mean

# Below this many rows on which the models disagree, McNemar's chi-squared gives way to the exact binomial test.
FEWEST_DISAGREEMENTS = 25


class PairedTest(NamedTuple):
    difference: float
    lower: float = math.nan
    upper: float = math.nan
    statistic: float = math.nan
    p_value: float = math.nan
    note: str | None = None


def moments(differences: Floats, weights: Floats | None = None, squares: Floats | None = None) -> list[float]:
    """Sums over rows of w, w², w·d, w·d² and w²·d², which add up across partitions."""
    squared = differences * differences
    if weights is not None and squares is None:
        squares = weights * weights
    totals = [len(differences) if sums is None else sums.sum() for sums in (weights, squares)]
    return [*totals, weighted_sum(differences, weights), weighted_sum(squared, weights), weighted_sum(squared, squares)]


def delong(by_class: Floats) -> PairedTest:
    """The difference in ROC AUC, from each class's `moments` of the differences in placement."""
    weight, squares, first, second, _ = by_class.T
    if not weight.all():
        return PairedTest(math.nan, note="only one class is present")
    rows, difference = effective_rows(weight, squares), float(first[0] / weight[0])
    if rows.min() < FEWEST_ROWS:
        return PairedTest(difference, note="too few rows for a test")
    error = math.sqrt(variance_of_mean(first / weight, second / weight, rows).sum())
    if error == 0:
        return PairedTest(
            difference, p_value=math.nan if difference else 1.0, note="the difference does not vary by row"
        )
    z = difference / error
    return PairedTest(difference, difference - Z * error, difference + Z * error, z, _two_sided(z))


def mcnemar(sums: Floats) -> PairedTest:
    """The difference in error rate, from the `moments` of (model is wrong) - (baseline is wrong)."""
    from scipy.special import betainc

    weight, squares, lead, disagreeing, disagreeing_squares = sums.tolist()
    one_row = disagreeing_squares / disagreeing if disagreeing else squares / weight
    rows, lead, disagreeing = weight / one_row, lead / one_row, disagreeing / one_row
    # Bonett and Price's interval: one more disagreement each way.
    centre = lead / (rows + 2)
    reach = Z * math.sqrt(((disagreeing + 2) / (rows + 2) - centre**2) / (rows + 2))
    statistic = max(abs(lead) - 1, 0) ** 2 / disagreeing if disagreeing else 0.0
    p_value = _two_sided(math.sqrt(statistic))
    if 0 < disagreeing < FEWEST_DISAGREEMENTS:
        fewer = (disagreeing - abs(lead)) / 2
        p_value = min(1.0, 2 * float(betainc(disagreeing - fewer, fewer + 1, 0.5)))
    return PairedTest(lead / rows, max(centre - reach, -1), min(centre + reach, 1), statistic, p_value)


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction. A NaN stays NaN and is not counted as a test."""
    order = np.argsort(p_values)
    remaining = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1)
    return adjusted


def _two_sided(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))
