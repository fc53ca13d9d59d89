"""Each series' totals, and confidence intervals for any function of its four confusion counts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sparkeval.metrics.counts import Confusion, Floats
from sparkeval.metrics.design_effects import InfluenceSums, cell_influences
from sparkeval.metrics.intervals import FEWEST_ROWS, Interval, effective_rows, wilson

Formula = Callable[[Confusion], Floats]
Flags = NDArray[np.bool_]

# Weights that were stored as float32 agree to about this.
TOLERANCE = 1e-6


def of_array(formula: Formula) -> Callable[[Floats], Floats]:
    """The formula as a function of one array, with a row for each count."""
    return lambda counts: formula(Confusion(*counts))


def are_equal(weight: Floats, squares: Floats, rows: Floats) -> Flags:
    """Whether rows with these sums all have one weight."""
    return np.asarray(weight**2 >= (1 - TOLERANCE) * rows * squares)


def are_balanced(weights: Floats, squares: Floats, rows: Floats) -> Flags:
    """Whether these look like class weights computed from this sample to give each class (axis 0) the same total.

    The class shares then cannot vary from sample to sample, so they add nothing to a metric's variance.
    """
    same_total = np.ptp(weights, axis=0) <= TOLERANCE * weights.max(axis=0)
    by_class = (are_equal(weights, squares, rows) & (rows >= FEWEST_ROWS)).all(axis=0)
    return np.asarray(same_total & by_class & (np.ptp(rows, axis=0) > 0))


@dataclass(frozen=True)
class SeriesTotals:
    """Arrays with one element per series. `squares` sums the squared weights in each cell of the confusion matrix.

    If the threshold was chosen on these rows, `optimism` is the resulting bias in recall and false positive rate.
    For rows in groups, `grouped` gives each metric's design effect. A score metric is handed its `design_effect`.
    """

    counts: Confusion
    squares: Confusion
    positive_rows: Floats
    negative_rows: Floats
    threshold: float
    balanced: Flags
    optimism: tuple[float, float] | None = None
    grouped: InfluenceSums | None = None
    design_effect: Floats | float = 1.0

    @property
    def positives(self) -> Floats:
        return self.counts.tp + self.counts.fn

    @property
    def negatives(self) -> Floats:
        return self.counts.fp + self.counts.tn

    @cached_property
    def effective_positives(self) -> Floats:
        return effective_rows(self.positives, self.squares.tp + self.squares.fn)

    @cached_property
    def effective_negatives(self) -> Floats:
        return effective_rows(self.negatives, self.squares.fp + self.squares.tn)

    @cached_property
    def effective_rows(self) -> Floats:
        return effective_rows(self.counts.total, self.squares.total)

    @cached_property
    def unweighted(self) -> Flags:
        return are_equal(self.counts.total, self.squares.total, self.positive_rows + self.negative_rows)

    @property
    def has_enough_of_each_class(self) -> Flags:
        return np.minimum(self.effective_positives, self.effective_negatives) >= FEWEST_ROWS - TOLERANCE

    def between_classes(self, influence_of_positives: Floats) -> Floats:
        """The variance to subtract for `balanced` classes, given the sum of the positives' influences."""
        part = influence_of_positives**2 * (1 / self.effective_positives + 1 / self.effective_negatives)
        return np.where(self.balanced, part, 0.0)

    def interval(self, formula: Formula, denominator: Formula | None = None) -> Interval:
        """The interval of a function of the counts. It is Wilson's for unweighted rows if `denominator` is given.

        Otherwise it is Zou and Donner's. Recall, the false positive rate and the prevalence are independent, so each is
        moved to the ends of its own Wilson interval, and the formula's changes are added in quadrature. With many rows
        this equals the influence variance. With few, it keeps each rate's skew and gives an empty cell some variance.
        """
        counts = self._optimism_corrected
        centre = formula(counts)
        effect: Floats | float = 1.0
        if self.grouped:
            effect = self.grouped.effect_of_cells(cell_influences(of_array(formula), np.array(self.counts)))
        moved = self._moved_rates(effect) if self.grouped else self._at_ends_of_rates
        changes = np.array(list(map(formula, moved))) - centre
        falls, rises = (np.sqrt((np.maximum(sign * changes, 0) ** 2).sum(axis=0)) for sign in (-1, 1))
        ends = Interval(centre - falls, centre + rises)
        if denominator is None:
            ends = ends.only_where(self.effective_rows >= FEWEST_ROWS)
        else:
            rows = denominator(counts) / counts.total * self.effective_rows / effect
            ends = Interval(*np.where(self.unweighted, wilson(centre, rows), ends))
        value = formula(self.counts)
        return Interval(np.minimum(ends.lower, value), np.maximum(ends.upper, value))

    @cached_property
    def row_weights(self) -> Confusion:
        """The typical row weight in each cell. An empty cell's is estimated from the other cells."""
        counts, squares = np.array(self.counts), np.array(self.squares)
        typical = squares / counts
        same_class, same_side, neither = typical[[2, 3, 0, 1]], typical[[1, 0, 3, 2]], typical[::-1]
        for guess in (same_class * same_side / neither, same_class, squares.sum(axis=0) / counts.sum(axis=0)):
            typical = np.where(np.isnan(typical), guess, typical)
        return Confusion(*typical)

    @cached_property
    def _optimism_corrected(self) -> Confusion:
        if self.optimism is None:
            return self.counts
        tp = np.clip(self.counts.tp - self.optimism[0] * self.positives, 0, self.positives)
        fp = np.clip(self.counts.fp - self.optimism[1] * self.negatives, 0, self.negatives)
        return Confusion(tp, fp, self.positives - tp, self.negatives - fp)

    @cached_property
    def _at_ends_of_rates(self) -> list[Confusion]:
        return self._moved_rates(1.0)

    def _moved_rates(self, design_effect: Floats | float) -> list[Confusion]:
        """The counts with one of the three rates at one end of its interval, and the total weight unchanged."""
        weights, counts = np.array(self.row_weights), self._optimism_corrected
        tp, fp, fn, tn = np.array(counts) / weights
        hits, rows = np.array([tp, fp, tp + fn]), np.array([tp + fn, fp + tn, tp + fp + fn + tn])
        rates = np.where(rows > 0, hits / rows, 0.5)
        moved = []
        for ends in wilson(rates, rows / design_effect):
            for which in range(3):
                tried = rates.copy()
                tried[which] = np.where(rows[which] > 0, ends[which], rates[which])
                recall, fpr, share = tried
                share = np.where(self.balanced, rates[2], share)
                cells = weights * [share * recall, (1 - share) * fpr, share * (1 - recall), (1 - share) * (1 - fpr)]
                moved.append(Confusion(*cells * (counts.total / cells.sum(axis=0))))
        return moved
