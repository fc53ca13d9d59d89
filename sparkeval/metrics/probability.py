"""Metrics that treat the scores as probabilities: log loss, the Brier score and calibration error."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from sparkeval.metrics.counts import ClassScores, Counts, Floats, Scale, Units, logit, sigmoid
from sparkeval.metrics.declarations import LOWER, ClassRows, Estimate, ScoreMetric, declare
from sparkeval.metrics.intervals import FEWEST_ROWS, power_sums, skewed_interval, squares_about, unbiased
from sparkeval.metrics.totals import SeriesTotals

BIN_EDGES = np.linspace(0, 1, 11)

# Terms are summed a block at a time, which keeps them in the processor's cache.
BLOCK = 1 << 15

type Loss = Callable[[Floats, Scale], Floats]


def _true_class_probability(scores: Floats, positive: bool, units: Units) -> Floats:
    if units == "log_odds":
        return sigmoid(scores if positive else -scores)
    return scores if positive else 1 - scores


def _log_loss(probability: Floats, scale: Scale) -> Floats:
    """Probabilities are clipped as in scikit-learn, so that one mistake at 0 or 1 does not make the loss infinite."""
    return -np.log(probability.clip(scale.epsilon, 1 - scale.epsilon))


def _squared_error(probability: Floats, scale: Scale) -> Floats:
    return (1 - probability) ** 2


def _loss_sums(loss: Loss, counts: Counts, scale: Scale) -> Floats:
    """The positives' loss, the negatives' loss, and the `power_sums` of all losses by squared weight."""
    sums = np.zeros(5)
    for index, side in enumerate((counts.positive, counts.negative)):
        for start in range(0, len(side.values), BLOCK):
            block = slice(start, start + BLOCK)
            losses = loss(_true_class_probability(side.values[block], side is counts.positive, scale.units), scale)
            powers = power_sums(losses, None if side.squares is None else side.squares[block])
            sums[index] += powers[1] if side.weights is None else side.weigh(losses, block)
            sums[2:] += powers
    return sums


def _loss_influence(loss: Loss, rows: ClassRows, mean: float) -> Floats:
    losses = loss(_true_class_probability(rows.values, rows.positive, rows.scale.units), rows.scale)
    return (losses - mean) / (rows.positives + rows.negatives)


def _mean_loss(sums: Floats, totals: SeriesTotals, unseen_loss: float, at_most_1: bool) -> Estimate:
    """`unseen_loss` is the loss of a fairly confident mistake, which a small sample may not contain."""
    total, rows = totals.counts.total, totals.effective_rows
    mean = (sums[:, 0] + sums[:, 1]) / total
    spread = squares_about(sums[:, 2:], mean) - totals.between_classes(sums[:, 0] - mean * totals.positives)
    variance = unbiased(np.maximum(spread, 0) / total**2, rows)
    effect = totals.design_effect
    interval = skewed_interval(mean, variance * effect, (unseen_loss - mean) * effect / rows, at_most_1=at_most_1)
    return Estimate(mean, interval.only_where(rows >= FEWEST_ROWS))


def _binned(side: ClassScores, units: Units) -> tuple[Floats, Floats]:
    inner = logit(BIN_EDGES[1:-1]) if units == "log_odds" else BIN_EDGES[1:-1]
    cuts = np.concatenate([[0], side.values.searchsorted(inner, "right"), [len(side.values)]])
    probabilities = sigmoid(side.values) if units == "log_odds" else side.values
    bins = [slice(start, end) for start, end in pairwise(cuts.tolist())]
    expected = [side.weigh(probabilities[part], part) if part.stop > part.start else 0.0 for part in bins]
    before = side.before(cuts)
    return before[1:] - before[:-1], np.array(expected)


def _reliability_sums(counts: Counts, scale: Scale) -> Floats:
    positives, expected_of_positives = _binned(counts.positive, scale.units)
    negatives, expected_of_negatives = _binned(counts.negative, scale.units)
    return np.concatenate([positives + negatives, positives, expected_of_positives + expected_of_negatives])


def reliability(sums: Floats) -> list[Floats]:
    """Split the sums of `ece` into three arrays over the bins: weight, positive weight and sum of probabilities."""
    return np.split(sums, 3, axis=-1)


def _calibration_error(sums: Floats, totals: SeriesTotals) -> Estimate:
    _, observed, expected = reliability(sums)
    return Estimate(np.abs(observed - expected).sum(axis=1) / totals.counts.total)


declare(
    ScoreMetric(
        name="log_loss",
        partial=partial(_loss_sums, _log_loss),
        influence=partial(_loss_influence, _log_loss),
        estimate=partial(_mean_loss, unseen_loss=1.75, at_most_1=False),
        needs_probability=True,
        definition="Mean of -ln(the probability given to the true class)",
        trust="When the probabilities themselves are used. One confident mistake weighs heavily.",
        direction=LOWER,
        bounds=(0, np.inf),
    ),
    ScoreMetric(
        name="brier",
        partial=partial(_loss_sums, _squared_error),
        influence=partial(_loss_influence, _squared_error),
        estimate=partial(_mean_loss, unseen_loss=0.5, at_most_1=True),
        needs_probability=True,
        definition="Mean squared error of the probabilities",
        trust="When the probabilities themselves are used. It is gentler than log loss.",
        direction=LOWER,
    ),
    ScoreMetric(
        name="ece",
        partial=_reliability_sums,
        estimate=_calibration_error,
        needs_probability=True,
        definition="Expected calibration error: mean gap between predicted and observed rates, in ten equal-width bins",
        trust="To see whether 0.8 means 80%. It is biased upwards on few rows, and says nothing of ranking.",
        direction=LOWER,
    ),
)
