"""95% intervals from counts and sums. None resamples rows, and none has zero width."""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkeval.metrics.counts import Confusion, Floats

Z = NormalDist().inv_cdf(0.975)

# Normal approximations cover far less than 95% below this many rows.
FEWEST_ROWS = 10


class Interval(NamedTuple):
    lower: Floats
    upper: Floats

    def only_where(self, valid: NDArray[np.bool_]) -> "Interval":
        return Interval(np.where(valid, self.lower, np.nan), np.where(valid, self.upper, np.nan))


def effective_rows(weight: Floats, squares: Floats) -> Floats:
    """Kish's effective sample size, which is the row count when weights are equal."""
    return weight**2 / squares


def wilson(share: Floats, rows: Floats) -> Interval:
    centre = (share + Z**2 / (2 * rows)) / (1 + Z**2 / rows)
    reach = Z * np.sqrt(np.maximum(share * (1 - share), 0) / rows + Z**2 / (4 * rows**2)) / (1 + Z**2 / rows)
    return Interval(np.minimum(centre - reach, share), np.maximum(centre + reach, share))


def variance_of_mean(mean: Floats, mean_square: Floats, rows: Floats) -> Floats:
    """The squared standard error of a mean. What rounding leaves of a zero variance is zero."""
    spread = mean_square - mean**2
    return np.where(spread > 1e-13 * mean_square, spread, 0.0) / (rows - 1)


def normal(value: Floats, variance: Floats) -> Interval:
    reach = Z * np.sqrt(variance)
    return Interval(value - reach, value + reach).only_where(variance > 0)


def delta_method(formula: Callable[[Confusion], Floats], counts: Confusion, squares: Confusion) -> Interval:
    """An interval for any smooth function of the four counts.

    As in Agresti and Caffo's interval, each cell gets one more row first, so that an empty cell still has variance.
    """
    one_row = squares.total / counts.total
    padded = Confusion(*(cell + one_row for cell in counts))
    # A formula that grows with the rows (a cost, say) must not see the added ones as more data.
    shrink = counts.total / padded.total
    padded = Confusion(*(cell * shrink for cell in padded))
    slopes = []
    for name, cell in padded._asdict().items():
        nudge = cell * 1e-4
        higher, lower = (formula(padded._replace(**{name: cell + change})) for change in (nudge, -nudge))
        slopes.append((higher - lower) / (2 * nudge))
    mean_slope = sum(slope * cell for slope, cell in zip(slopes, padded, strict=True)) / padded.total
    spreads = ((slope - mean_slope) ** 2 * (square + one_row**2) for slope, square in zip(slopes, squares, strict=True))
    around = normal(formula(padded), shrink**2 * np.sum(list(spreads), axis=0))
    value = formula(counts)
    interval = Interval(np.minimum(around.lower, value), np.maximum(around.upper, value))
    return interval.only_where(effective_rows(counts.total, squares.total) >= FEWEST_ROWS)
