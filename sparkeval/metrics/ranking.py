"""Metrics of the order of the scores. Each range of scores gives its exact share."""

import numpy as np

from sparkeval.metrics.at_threshold import NO_POSITIVES, ONE_CLASS
from sparkeval.metrics.counts import Counts, Floats, Units
from sparkeval.metrics.declarations import Estimate, Sample, ScoreMetric, declare
from sparkeval.metrics.intervals import FEWEST_ROWS, Interval, normal, variance_of_mean, wilson


def _class_weights(sample: Sample) -> tuple[Floats, Floats]:
    return sample.counts.tp + sample.counts.fn, sample.counts.fp + sample.counts.tn


def _placement_sums(counts: Counts, units: Units) -> list[float]:
    """DeLong's sums: of each positive's placement among the negatives, of its square, and of each negative's square."""
    positive, beaten = counts.positive, counts.negative.total - counts.fp
    # A negative's squared placement telescopes into one step per positive score above it, so negatives need no pass.
    steps = counts.tp + counts.tp_over
    negative_squares = positive.weigh(beaten * steps)
    if counts.fp_over is not counts.fp:
        tied = counts.fp - counts.fp_over
        negative_squares += positive.weigh(tied * (steps / 4 + counts.tp_over / 2))
        beaten = beaten + tied / 2
    return [positive.weigh(beaten), positive.weigh(beaten * beaten), negative_squares]


def _roc_auc(sums: Floats, sample: Sample) -> Estimate:
    positives, negatives = _class_weights(sample)
    pairs = positives * negatives
    area = sums[:, 0] / pairs
    variance = variance_of_mean(area, sums[:, 1] / (pairs * negatives), sample.effective_positives)
    variance += variance_of_mean(area, sums[:, 2] / (pairs * positives), sample.effective_negatives)
    rarer = np.minimum(sample.effective_positives, sample.effective_negatives)
    # Perfect separation has no DeLong variance. No area varies more than a proportion of the rarer class does.
    ends = np.where(variance > 0, normal(area, variance), wilson(area, rarer))
    return Estimate(area, Interval(*ends).only_where(rarer >= FEWEST_ROWS))


def _step_area(counts: Counts, units: Units) -> list[float]:
    return [counts.positive.weigh(counts.tp / counts.flagged)]


def _trapezoid_area(counts: Counts, units: Units) -> list[float]:
    before = counts.tp_over / counts.flagged_over
    if len(before) and counts.flagged_over[-1] == 0:
        before[-1] = 1.0
    return [(_step_area(counts, units)[0] + counts.positive.weigh(before)) / 2]


def _precision_area(sums: Floats, sample: Sample) -> Estimate:
    """The area is a mean of one precision per positive, so Wilson's interval takes the positives as its rows."""
    area = sums[:, 0] / _class_weights(sample)[0]
    rarer = np.minimum(sample.effective_positives, sample.effective_negatives)
    return Estimate(area, wilson(area, sample.effective_positives).only_where(rarer >= FEWEST_ROWS))


def _widest_gap(counts: Counts, units: Units) -> list[float]:
    positives, negatives = counts.positive.total, counts.negative.total
    ahead = (counts.tp * negatives - counts.fp * positives).max(initial=0)
    behind = (counts.fp_over * positives - counts.tp_over * negatives).max(initial=0)
    return [max(ahead, behind)]


def positives_in_top(counts: Counts, shares: Floats) -> Floats:
    """This range's positive weight among each top share of the rows. Tied rows are taken in proportion."""
    if not len(counts.positive.values):
        return np.zeros_like(shares)
    taken = shares * counts.total
    straddling = np.maximum(len(counts.flagged) - counts.flagged[::-1].searchsorted(taken, "right") - 1, 0)
    start, end = counts.flagged_over[straddling], counts.flagged[straddling]
    part = np.clip((taken - start) / (end - start), 0, 1)
    before = counts.tp_over[straddling]
    return before - counts.positive.above + part * (counts.tp[straddling] - before)


declare(
    ScoreMetric(
        name="roc_auc",
        partial=_placement_sums,
        estimate=_roc_auc,
        definition="The chance that a positive outscores a negative, a tie counting half",
        trust="To compare rankings before a threshold is chosen. It flatters a model when positives are rare.",
        undefined=ONE_CLASS,
    )
)
declare(
    ScoreMetric(
        name="average_precision",
        partial=_step_area,
        estimate=_precision_area,
        definition="Mean precision at each positive's score: the step area under the precision-recall curve",
        trust="To compare rankings when positives are rare. Guessing scores the prevalence.",
        undefined=NO_POSITIVES,
    )
)
declare(
    ScoreMetric(
        name="pr_auc",
        partial=_trapezoid_area,
        estimate=_precision_area,
        definition="The trapezoid area under the precision-recall curve",
        trust="Only to match other tools: with ties it is too high. Prefer average_precision.",
        undefined=NO_POSITIVES,
    )
)
declare(
    ScoreMetric(
        name="ks",
        partial=_widest_gap,
        merge=np.maximum,
        estimate=lambda gaps, sample: Estimate(gaps[:, 0] / np.multiply(*_class_weights(sample))),
        definition="Kolmogorov-Smirnov statistic: the greatest gap between recall and fpr",
        trust="To see how far apart the classes are at the best single threshold.",
        undefined=ONE_CLASS,
    )
)
