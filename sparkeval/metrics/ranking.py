"""Metrics that depend only on the order of the scores. Each range contributes its exact part."""

import numpy as np

from sparkeval.metrics import precision_areas
from sparkeval.metrics.at_threshold import NO_POSITIVES, ONE_CLASS
from sparkeval.metrics.counts import Counts, Effects, Floats, Scale
from sparkeval.metrics.declarations import ClassRows, Estimate, ScoreMetric, declare
from sparkeval.metrics.intervals import Interval, normal, power_sums, skewed_interval, squares_about, unbiased
from sparkeval.metrics.totals import SeriesTotals, are_equal

# The pseudo-row of `skewed_interval` is misordered against this share of the other class.
UNSEEN_MISPLACEMENT = 0.12
# DeLong's normal interval is used with this many equally weighted rows of each class, this far from 0 and 1.
NORMAL_FROM_ROWS, NORMAL_MARGIN = 40, 0.15


def placements(counts: Counts) -> Effects:
    """A row's placement is the other class's weight that it is correctly ordered against, with a tie counting half."""
    beaten = counts.negative.total - counts.fp
    if not counts.negatives_tied:
        return Effects(beaten, counts.tp_between, counts.tp)
    return Effects(beaten + (counts.fp - counts.fp_over) / 2, counts.tp_between, (counts.tp + counts.tp_over) / 2)


def _placement_sums(counts: Counts, scale: Scale) -> Floats:
    """The numerator of ROC AUC, then each class's `power_sums` of placements, by squared weight."""
    beaten, between, at_ties, _ = placements(counts)
    of_negatives = power_sums(between, counts.negatives_between.squares)
    if tied := counts.negatives_tied:
        of_negatives += power_sums(at_ties, tied.squares)
    return np.concatenate([[counts.positive.weigh(beaten)], power_sums(beaten, counts.positive.squares), of_negatives])


def _placement_influence(rows: ClassRows, area: float) -> Floats:
    own, other = (rows.positives, rows.negatives) if rows.positive else (rows.negatives, rows.positives)
    return (rows.values - area * other) / (own * other)


def _roc_auc(sums: Floats, totals: SeriesTotals) -> Estimate:
    """A row's influence is its placement minus the area, so without weights the variance is DeLong's."""
    pairs, squares = totals.positives * totals.negatives, totals.squares
    area, rows = sums[:, 0] / pairs, np.array([totals.effective_positives, totals.effective_negatives])
    of_positives = squares_about(sums[:, 1:4], area * totals.negatives)
    of_negatives = squares_about(sums[:, 4:], area * totals.positives)
    variance = unbiased(np.array([of_positives, of_negatives]) / pairs**2, rows).sum(axis=0)
    variance, rows = variance * totals.design_effect, rows / totals.design_effect
    unseen_row = UNSEEN_MISPLACEMENT * (1 - 2 * area) * np.hypot(*1 / rows)
    is_normal = (np.minimum(area, 1 - area) >= NORMAL_MARGIN) & (rows.min(axis=0) >= NORMAL_FROM_ROWS - 1e-6)
    is_normal &= are_equal(totals.positives, squares.tp + squares.fn, totals.positive_rows)
    is_normal &= are_equal(totals.negatives, squares.fp + squares.tn, totals.negative_rows)
    ends = np.where(is_normal, normal(area, variance), skewed_interval(area, variance, unseen_row))
    return Estimate(area, Interval(*ends).only_where(totals.has_enough_of_each_class))


def _widest_gap(counts: Counts, scale: Scale) -> list[float]:
    positives, negatives = counts.positive.total, counts.negative.total
    ahead = (counts.tp * negatives - counts.fp * positives).max(initial=0)
    behind = (counts.fp_over * positives - counts.tp_over * negatives).max(initial=0)
    return [max(ahead, behind)]


def positives_in_top(counts: Counts, shares: Floats) -> Floats:
    """For each share, this range's positive weight within that top share of all rows. Ties are split pro rata."""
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
        influence=_placement_influence,
        effects=placements,
        definition="The chance that a positive outscores a negative, a tie counting half",
        trust="To compare rankings before a threshold is chosen. It flatters a model when positives are rare.",
        undefined=ONE_CLASS,
    ),
    ScoreMetric(
        name="average_precision",
        partial=precision_areas.step_sums,
        influence=precision_areas.influence,
        effects=precision_areas.step_effects,
        merge=precision_areas.merge_ranges,
        estimate=precision_areas.area_estimate,
        definition="Mean precision at each positive's score: the step area under the precision-recall curve",
        trust="To compare rankings when positives are rare. Guessing scores the prevalence.",
        undefined=NO_POSITIVES,
    ),
    ScoreMetric(
        name="pr_auc",
        partial=precision_areas.trapezoid_sums,
        influence=lambda rows, area: precision_areas.influence(rows._replace(values=rows.values / 2), area),
        effects=precision_areas.trapezoid_effects,
        merge=precision_areas.merge_ranges,
        estimate=precision_areas.area_estimate,
        definition="The trapezoid area under the precision-recall curve",
        trust="Only to match other tools: with ties it is too high. Prefer average_precision.",
        undefined=NO_POSITIVES,
    ),
    ScoreMetric(
        name="ks",
        partial=_widest_gap,
        merge=np.maximum.reduceat,
        estimate=lambda gaps, totals: Estimate(gaps[:, 0] / (totals.positives * totals.negatives)),
        definition="Kolmogorov-Smirnov statistic: the greatest gap between recall and fpr",
        trust="To see how far apart the classes are at the best single threshold.",
        undefined=ONE_CLASS,
    ),
)
