"""Sorting, joining and collapsing the scores of one class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkeval.metrics.counts import Floats, Indices

LARGEST = np.finfo(np.float64).max


class WeightedScores(NamedTuple):
    """Scores with their weights (None: all 1). Once ties are collapsed, `squares` sums each one's squared weights."""

    values: Floats
    weights: Floats | None = None
    squares: Floats | None = None

    def pick(self, index: slice | Indices) -> WeightedScores:
        weights = None if self.weights is None else self.weights[index]
        if self.squares is self.weights:
            return WeightedScores(self.values[index], weights, weights)
        return WeightedScores(self.values[index], weights, None if self.squares is None else self.squares[index])

    def all_weights(self) -> Floats:
        return np.ones(len(self.values)) if self.weights is None else self.weights

    def all_squares(self) -> Floats:
        return self.all_weights() ** 2 if self.squares is None else self.squares

    def weight(self) -> float:
        return float(len(self.values) if self.weights is None else self.weights.sum())


def concatenated(parts: Sequence[WeightedScores]) -> WeightedScores:
    """Join the parts into new arrays, which are safe to sort in place."""
    values = np.concatenate([part.values for part in parts] or [np.empty(0)])
    if all(part.weights is None for part in parts):
        return WeightedScores(values)
    weights = np.concatenate([part.all_weights() for part in parts])
    if all(part.squares is None for part in parts):
        return WeightedScores(values, weights)
    return WeightedScores(values, weights, np.concatenate([part.all_squares() for part in parts]))


def ascending(scores: WeightedScores) -> WeightedScores:
    """Sort by score. Unweighted scores are sorted in place."""
    if scores.weights is None:
        scores.values.sort()
        return scores
    return scores.pick(sorted_with_order(scores.values)[0])


def sorted_with_order(values: Floats) -> tuple[Indices, Floats]:
    """The indexes that sort the values, and the sorted values.

    NumPy sorts values much faster than indexes, so each index rides in the last bits of its value. That misplaces only
    values that differ in no other bits, and those few are sorted again.
    """
    index_bits = (1 << len(values).bit_length()) - 1
    keys = values.clip(-LARGEST, LARGEST)
    bits = keys.view(np.intp)
    bits &= ~index_bits
    bits |= np.arange(len(values))
    keys.sort()
    order = bits & index_bits
    ordered = values.take(order)
    if len(misplaced := bits[1:][ordered[1:] < ordered[:-1]]):
        least = np.unique(misplaced & ~index_bits)
        low, high = np.sort(np.array([least, least | index_bits]).view(np.float64), axis=0)
        starts = keys.searchsorted(low)
        sizes = keys.searchsorted(high, "right") - starts
        near = np.unique(np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes))
        repaired = near[ordered[near].argsort()]
        order[near], ordered[near] = order[repaired], ordered[repaired]
    return order, ordered


def is_first(ordered: Floats) -> NDArray[np.bool_]:
    """Which of the sorted values differ from the one before."""
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


def collapsed(ordered: WeightedScores, if_at_most: float = 1.0) -> WeightedScores:
    """Merge tied scores into one entry each, unless more than the share `if_at_most` of the entries would remain."""
    first = is_first(ordered.values)
    distinct = np.count_nonzero(first)
    if distinct == len(first) or distinct > if_at_most * len(first):
        return ordered
    starts = np.flatnonzero(first)
    if ordered.weights is None:
        rows = np.diff(starts, append=len(first)).astype(np.float64)
        return WeightedScores(ordered.values[starts], rows, rows)
    weights, squares = np.add.reduceat(ordered.weights, starts), np.add.reduceat(ordered.all_squares(), starts)
    return WeightedScores(ordered.values[starts], weights, squares)
