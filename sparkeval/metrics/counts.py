"""What every formula reads: how much weight of each class scores at least so much."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

# What a score means. A margin has no probability; unknown scores are probabilities if they fit [0, 1].
Units: TypeAlias = Literal["probability", "log_odds", "margin", "unknown"]


def sigmoid(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))


def logit(probability: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probability / (1 - probability))


def weighted_sum(terms: Floats, weights: Floats | None) -> float:
    """Not `@`, whose BLAS threads fight with Spark's tasks for the cores."""
    return float(terms.sum() if weights is None else np.einsum("i,i", terms, weights))


class Confusion(NamedTuple):
    """Confusion counts, as arrays with one element per threshold or per series. Weighted rows count as their weight."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @property
    def total(self) -> Floats:
        return self.tp + self.fp + self.fn + self.tn


@dataclass(frozen=True)
class Side:
    """One class of one series, within one range of scores.

    `values` are distinct and ascending. `weights` and `squares` sum each one's row weights and squared row weights;
    None means one unweighted row each. `above` and `below` are the class's weight in the other ranges.
    """

    values: Floats
    weights: Floats | None = None
    squares: Floats | None = None
    rows: int = 0
    above: float = 0.0
    below: float = 0.0

    @cached_property
    def _from_top(self) -> Floats | None:
        """Summed from the top, so that light rows there are not lost against heavy ones below."""
        return None if self.weights is None else np.concatenate([[0.0], np.cumsum(self.weights[::-1])])

    @cached_property
    def inside(self) -> float:
        return float(len(self.values) if self._from_top is None else self._from_top[-1])

    @property
    def total(self) -> float:
        return self.above + self.inside + self.below

    def before(self, index: Indices) -> Floats:
        """The weight of `values[:index]`."""
        if self.weights is None:
            return index.astype(np.float64)
        return np.concatenate([[0.0], np.cumsum(self.weights)])[index]

    def from_index(self, index: Indices) -> Floats:
        """The weight of `values[index:]` and of all higher ranges."""
        if self._from_top is None:
            return np.subtract(self.above + self.inside, index, dtype=np.float64)
        return self.above + self._from_top[len(self.values) - index]

    def index_reaching(self, weight: Floats) -> Indices:
        """The highest index whose `from_index` is at least `weight`, for weights that this range reaches."""
        needed = weight - self.above
        taken = np.ceil(needed).astype(np.intp) if self._from_top is None else self._from_top.searchsorted(needed)
        return np.maximum(len(self.values) - taken, 0)

    def at_least_and_over(self, scores: Floats) -> tuple[Floats, Floats]:
        """The weight that scores at least, and strictly more than, each of `scores`."""
        index = self.values.searchsorted(scores)
        at_least = self.from_index(index)
        tied = self.values.take(index, mode="clip") == scores if len(self.values) else np.False_
        return at_least, self.from_index(index + tied) if tied.any() else at_least

    def weigh(self, terms: Floats, part: slice = slice(None)) -> float:
        """The weighted sum of one term per value of `values[part]`."""
        return weighted_sum(terms, None if self.weights is None else self.weights[part])


@dataclass(frozen=True)
class Counts:
    """Both classes of one series within one range of scores, with exact totals over all ranges.

    Recall moves only at a positive's score, so `tp`, `fp` and the rest have one element per distinct positive score.
    """

    positive: Side
    negative: Side

    @cached_property
    def _positives(self) -> Floats:
        return self.positive.from_index(np.arange(len(self.positive.values) + 1))

    @cached_property
    def _negatives(self) -> tuple[Floats, Floats]:
        return self.negative.at_least_and_over(self.positive.values)

    @property
    def tp(self) -> Floats:
        return self._positives[:-1]

    @property
    def tp_over(self) -> Floats:
        """True positives if the threshold were just above the score."""
        return self._positives[1:]

    @property
    def fp(self) -> Floats:
        return self._negatives[0]

    @property
    def fp_over(self) -> Floats:
        return self._negatives[1]

    @cached_property
    def flagged(self) -> Floats:
        return self.tp + self.fp

    @cached_property
    def flagged_over(self) -> Floats:
        return self.tp_over + self.fp_over

    @property
    def total(self) -> float:
        return self.positive.total + self.negative.total

    def thresholds(self) -> Floats:
        """Every distinct score in this range, ascending."""
        return np.union1d(self.positive.values, self.negative.values)

    def confusion(self, thresholds: Floats) -> Confusion:
        """The series' counts at thresholds within this range. Misses are summed, not subtracted, so a zero is exact."""
        positive, negative = self.positive, self.negative
        at_positive, at_negative = positive.values.searchsorted(thresholds), negative.values.searchsorted(thresholds)
        return Confusion(
            tp=positive.from_index(at_positive),
            fp=negative.from_index(at_negative),
            fn=positive.below + positive.before(at_positive),
            tn=negative.below + negative.before(at_negative),
        )
