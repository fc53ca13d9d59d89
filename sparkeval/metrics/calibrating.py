"""The chance of a positive label in each of some ordered bins of scores."""

import numpy as np
lazy from scipy.optimize import isotonic_regression

from sparkeval.metrics.counts import Floats
from sparkeval.metrics.intervals import FEWEST_ROWS


def calibrated(positives: Floats, negatives: Floats) -> Floats:
    """The isotonic fit to the bins' counts, with empty bins filled in. It is empty if either class has too few rows."""
    if min(positives.sum(), negatives.sum()) < FEWEST_ROWS:
        return np.empty(0)
    rows = positives + negatives
    bins = np.flatnonzero(rows)
    starts = isotonic_regression(positives[bins] / rows[bins], weights=rows[bins]).blocks[:-1]
    hits, sizes = (np.add.reduceat(each[bins], starts) for each in (positives, rows))
    # The first and last steps of such a fit are often exactly 0 and 1, so each step gets half a row of each class.
    steps = isotonic_regression((hits + 0.5) / (sizes + 1), weights=sizes).x
    return np.asarray(np.interp(np.arange(len(rows)), bins, steps.repeat(np.diff(starts, append=len(bins)))))
