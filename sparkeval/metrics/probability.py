"""Metrics that take scores as probabilities."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from sparkeval.metrics.counts import Counts, Floats, Side, Units, logit, sigmoid
from sparkeval.metrics.declarations import LOWER, Estimate, Sample, ScoreMetric, declare
from sparkeval.metrics.intervals import FEWEST_ROWS, normal, variance_of_mean

# scikit-learn's clip, which keeps one certain mistake from making the log loss infinite.
EPSILON = float(np.finfo(np.float64).eps)
BIN_EDGES = np.linspace(0, 1, 11)

# Terms are summed a block at a time, which keeps them in the processor's cache.
BLOCK = 1 << 15


def _chance_of_truth(scores: Floats, positive: bool, units: Units) -> Floats:
    if units == "log_odds":
        return sigmoid(scores if positive else -scores)
    return scores if positive else 1 - scores


def _loss_sums(loss: Callable[[Floats], Floats], counts: Counts, units: Units) -> list[float]:
    """The sums of the loss and of its square, then of the positives' loss alone, which multiclass log loss adds up."""
    sums, squares = {True: 0.0, False: 0.0}, 0.0
    for positive, side in ((True, counts.positive), (False, counts.negative)):
        for start in range(0, len(side.values), BLOCK):
            block = slice(start, start + BLOCK)
            losses = loss(_chance_of_truth(side.values[block], positive, units))
            sums[positive] += side.weigh(losses, block)
            squares += side.weigh(losses * losses, block)
    return [sums[True] + sums[False], squares, sums[True]]


def _surprise(chance: Floats) -> Floats:
    return -np.log(np.minimum(np.maximum(chance, EPSILON), 1 - EPSILON))


def _mean_loss(sums: Floats, sample: Sample) -> Estimate:
    mean, rows = sums[:, 0] / sample.counts.total, sample.effective_rows
    variance = variance_of_mean(mean, sums[:, 1] / sample.counts.total, rows)
    return Estimate(mean, normal(mean, variance).only_where(rows >= FEWEST_ROWS))


def _binned(side: Side, units: Units) -> tuple[Floats, Floats]:
    inner = logit(BIN_EDGES[1:-1]) if units == "log_odds" else BIN_EDGES[1:-1]
    cuts = np.concatenate([[0], side.values.searchsorted(inner, "right"), [len(side.values)]])
    chances = sigmoid(side.values) if units == "log_odds" else side.values
    bins = [slice(start, end) for start, end in pairwise(cuts.tolist())]
    expected = [side.weigh(chances[part], part) if part.stop > part.start else 0.0 for part in bins]
    before = side.before(cuts)
    return before[1:] - before[:-1], np.array(expected)


def _reliability_sums(counts: Counts, units: Units) -> Floats:
    positives, expected_of_positives = _binned(counts.positive, units)
    negatives, expected_of_negatives = _binned(counts.negative, units)
    return np.concatenate([positives + negatives, positives, expected_of_positives + expected_of_negatives])


def reliability(sums: Floats) -> list[Floats]:
    """The `ece` partial as three arrays over the bins: weight, positive weight, and the sum of probabilities."""
    return np.split(sums, 3, axis=-1)


def _calibration_error(sums: Floats, sample: Sample) -> Estimate:
    _, observed, expected = reliability(sums)
    return Estimate(np.abs(observed - expected).sum(axis=1) / sample.counts.total)


declare(
    ScoreMetric(
        name="log_loss",
        partial=lambda counts, units: _loss_sums(_surprise, counts, units),
        estimate=_mean_loss,
        needs_probability=True,
        definition="Mean of -ln(the probability given to the true class)",
        trust="When the probabilities themselves are used. One confident mistake weighs heavily.",
        direction=LOWER,
        bounds=(0, np.inf),
    )
)
declare(
    ScoreMetric(
        name="brier",
        partial=lambda counts, units: _loss_sums(lambda chance: (1 - chance) ** 2, counts, units),
        estimate=_mean_loss,
        needs_probability=True,
        definition="Mean squared error of the probabilities",
        trust="When the probabilities themselves are used. It is gentler than log loss.",
        direction=LOWER,
    )
)
declare(
    ScoreMetric(
        name="ece",
        partial=_reliability_sums,
        estimate=_calibration_error,
        needs_probability=True,
        definition="Expected calibration error: mean gap between predicted and observed rates, in ten equal-width bins",
        trust="To see whether 0.8 means 80%. It is biased upwards on few rows, and says nothing of ranking.",
        direction=LOWER,
    )
)
