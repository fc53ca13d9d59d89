"""Areas under the precision-recall curve, and the rows' influences on them.

An area is the mean of one precision per positive. A row also changes the precision of every positive that it outscores:
a positive row raises it by `fp / flagged²`, and a negative one lowers it by `tp / flagged²`. So its influence includes
a cumulative sum over all lower scores. Each range starts that sum at zero, and `merge_ranges` adds the offsets.
"""

import numpy as np

from sparkeval.metrics.counts import Counts, Effects, Floats, Indices, Scale
from sparkeval.metrics.declarations import ClassRows, Estimate
from sparkeval.metrics.intervals import power_sums, shifted, skewed_interval, squares_about, unbiased
from sparkeval.metrics.totals import SeriesTotals

# The layout of a range's sums. The three slices are `power_sums` of influences: of the positives and of the
# negatives by squared weight, then of the negatives by weight.
AREA, RAISED, LOWERED, POSITIVES, NEGATIVES, NEGATIVES_BY_WEIGHT = 0, 1, 2, slice(3, 6), slice(6, 9), slice(9, 12)


def step_effects(counts: Counts) -> Effects:
    """For average precision: how much a positive raises the sum of the precisions, and a negative lowers it."""
    precision, raised, lowered = counts.precision_at_positives
    return Effects(precision + raised[1:], lowered, lowered[1:], (lowered[-1], raised[-1]))


def step_sums(counts: Counts, scale: Scale) -> Floats:
    return _sums(counts, counts.positive.weigh(counts.precision_at_positives[0]), step_effects(counts))


def trapezoid_effects(counts: Counts) -> Effects:
    """For `pr_auc`, whose sum has two precisions for each positive."""
    return _trapezoid(counts)[1]


def trapezoid_sums(counts: Counts, scale: Scale) -> Floats:
    return _sums(counts, *_trapezoid(counts)) / [2, 2, 2, *[1, 2, 4] * 3]


def _trapezoid(counts: Counts) -> tuple[float, Effects]:
    """Each precision is added to the one just above its score, which tied rows do not affect."""
    tp_over, flagged_over = counts.tp_over, counts.flagged_over
    if is_top := len(tp_over) and flagged_over[-1] == 0:
        # The curve starts at a precision of 1, which no row moves.
        tp_over, flagged_over = np.append(tp_over[:-1], 1.0), np.append(flagged_over[:-1], 1.0)
    precision, raised, lowered = counts.precision_at_positives
    both, raised_over, lowered_over = counts.running_precision(tp_over, flagged_over)
    if is_top:
        lowered_over[-1] = lowered_over[-2]
    both += precision
    between, carried = lowered + lowered_over, raised[-1] + raised_over[-1]
    tied = lowered[1:] + lowered_over[:-1] if counts.negatives_tied else between[1:]
    effects = Effects(both + raised[1:] + raised_over[:-1], between, tied, (between[-1], carried))
    return counts.positive.weigh(both), effects


def _sums(counts: Counts, area: float, effects: Effects) -> Floats:
    groups = [(effects.between, counts.negatives_between)]
    if tied := counts.negatives_tied:
        groups.append((effects.tied, tied))
    by_square, by_weight = np.zeros((2, 3))
    for lowered, (weights, squares) in groups:
        sums = power_sums(lowered, squares)
        by_square += sums
        by_weight += sums if weights is squares else power_sums(lowered, weights)
    of_positives = power_sums(effects.positives, counts.positive.squares)
    return np.concatenate([[area, *effects.carried[::-1]], of_positives, by_square, by_weight])


def merge_ranges(ranges: Floats, starts: Indices) -> Floats:
    ranges, ends = ranges.copy(), np.append(starts[1:], len(ranges))
    for start, end in zip(starts[ends - starts > 1], ends[ends - starts > 1], strict=True):
        raised, lowered = np.cumsum(ranges[start : end - 1, [RAISED, LOWERED]], axis=0).T
        for part, below in ((POSITIVES, raised), (NEGATIVES, lowered), (NEGATIVES_BY_WEIGHT, lowered)):
            ranges[start + 1 : end, part] = shifted(ranges[start + 1 : end, part], below)
    return np.add.reduceat(ranges, starts)


def influence(rows: ClassRows, area: float) -> Floats:
    return (rows.values - area if rows.positive else -rows.values) / rows.positives


def area_estimate(sums: Floats, totals: SeriesTotals) -> Estimate:
    positives, rows = totals.positives, totals.effective_positives
    area = sums[:, AREA] / positives
    of_negatives, by_weight = sums[:, NEGATIVES][:, 2], sums[:, NEGATIVES_BY_WEIGHT]
    spread = squares_about(sums[:, POSITIVES], area) + of_negatives - totals.between_classes(by_weight[:, 1])
    variance = unbiased(np.maximum(spread, 0) / positives**2, rows)
    # The typical weight of the negatives that matter, which are those with high scores.
    mean_weight = totals.negatives / totals.effective_negatives
    top_weight = np.where(by_weight[:, 2] > 0, of_negatives / by_weight[:, 2], mean_weight)
    effect = totals.design_effect
    interval = skewed_interval(
        area, variance * effect, -_unseen_row(area, rows / effect, top_weight * effect / positives)
    )
    return Estimate(area, interval.only_where(totals.has_enough_of_each_class))


def _unseen_row(area: Floats, positive_rows: Floats, negative_weight: Floats) -> Floats:
    """How much an unsampled row may lower the area. `negative_weight` is relative to the positives' total weight.

    If negatives were downsampled, a single top-scoring one lowers the area a lot, and most samples have none.
    The three terms follow from the effect of such rows on the curve. Their factors were set by simulating coverage.
    """
    low_positive = 0.3 * area / positive_rows
    share = negative_weight / (1 + 0.7 * negative_weight)
    middling_negative = 0.12 * area * share
    top_negative = 0.4 * np.sqrt(area) * (1 - area) * share * np.log1p(4 * area / negative_weight)
    return np.asarray(np.minimum(np.sqrt(low_positive**2 + middling_negative**2 + top_negative**2), 0.9 * area))
