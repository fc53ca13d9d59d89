"""The input of every metric: for each score, the weight of each class that scores at least that much."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]

# A margin cannot be converted to a probability. Unknown scores count as probabilities if all are within [0, 1].
# A label is 1 for the predicted class and 0 for any other, so it ranks nothing.
type Units = Literal["probability", "log_odds", "margin", "unknown", "label"]


class Scale(NamedTuple):
    """What a model's scores mean, and the machine epsilon of the type that they were stored in."""

    units: Units
    epsilon: float = float(np.finfo(np.float64).eps)


def sigmoid(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))


def logit(probability: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probability / (1 - probability))


def weighted_sum(terms: NDArray[np.float64 | np.bool], weights: Floats | None) -> float:
    """Avoids `@`, because its BLAS threads would compete with Spark's tasks for the cores."""
    return float(terms.sum() if weights is None else np.einsum("i,i", terms, weights))


def search(values: Floats, scores: Floats) -> Indices:
    """The index of the first value >= each score. Both are in ascending order."""
    if len(values) and len(scores) and min(values[0], scores[0]) > 0:
        # Positive doubles have the order of their bits, and NumPy searches integers twice as fast.
        return values.view(np.int64).searchsorted(scores.view(np.int64))
    return values.searchsorted(scores)


class Confusion(NamedTuple):
    """Confusion counts, as arrays with one element per threshold or per series. Weighted rows count as their weight."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @property
    def total(self) -> Floats:
        return self.tp + self.fp + self.fn + self.tn


class Amounts(NamedTuple):
    """For each of several groups of rows, the sum of their weights and of their squared weights."""

    weights: Floats
    squares: Floats


class Effects(NamedTuple):
    """What a row of unit weight adds to a ranking metric, within one range. A row's influence follows from it.

    `positives` and `tied` are for the positives and the negatives at each positive score, and `between` is for the
    negatives in each gap. `carried` is added to the negatives' and to the positives' effects in every higher range.
    """

    positives: Floats
    between: Floats
    tied: Floats
    carried: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class ClassScores:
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
        """Cumulative weights from the highest score down, so that small weights at the top are not rounded away."""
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
        return np.cumulative_sum(self.weights, include_initial=True)[index]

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

    def locate(self, scores: Floats) -> tuple[Indices, Indices]:
        """The index of the first value >= each score, and of the first > it. With no ties, both are the same object."""
        index = search(self.values, scores)
        tied = self.values.take(index, mode="clip") == scores if len(self.values) else np.False_
        return index, index + tied if tied.any() else index

    def from_both(self, at_least: Indices, over: Indices) -> tuple[Floats, Floats]:
        """The weight that scores at least, and strictly more than, each score that was passed to `locate`."""
        weight = self.from_index(at_least)
        return weight, weight if over is at_least else self.from_index(over)

    def amounts(self, starts: Indices, ends: Indices) -> Amounts:
        """The weights and squared weights of each slice `values[start:end]`."""
        if self.weights is None or self.squares is None:
            rows = np.subtract(ends, starts, dtype=np.float64)
            return Amounts(rows, rows)
        running = (np.concatenate([[0.0], np.cumsum(each)]) for each in (self.weights, self.squares))
        return Amounts(*(sums[ends] - sums[starts] for sums in running))

    def weigh(self, terms: Floats, part: slice = slice(None)) -> float:
        """The weighted sum of one term per value of `values[part]`."""
        return weighted_sum(terms, None if self.weights is None else self.weights[part])


@dataclass(frozen=True)
class Counts:
    """Both classes of one series within one range of scores, with exact totals over all ranges.

    Recall changes only at a positive's score, so `tp`, `fp` and the rest have one element per distinct positive score.
    A name that ends in `_over` is the count for a threshold just above that score. `flagged` means predicted positive.
    """

    positive: ClassScores
    negative: ClassScores

    @cached_property
    def tp_between(self) -> Floats:
        """True positives for a threshold in each gap that `negatives_between` describes."""
        return self.positive.from_index(np.arange(len(self.positive.values) + 1))

    @cached_property
    def _among_negatives(self) -> tuple[Indices, Indices]:
        return self.negative.locate(self.positive.values)

    def effects_at(self, scores: Floats, positive: bool, effects: Sequence[Effects]) -> Floats:
        """Each metric's effects for one class at these ascending scores. Those of rows with no weight are arbitrary."""
        found = np.zeros((len(effects), len(scores)))
        if not positive and self.negatives_tied:
            at, over = self.positive.locate(scores)
        else:
            at = over = search(self.positive.values, scores)
        for row, each in zip(found, effects, strict=True):
            if len(table := each.positives if positive else each.between):
                table.take(at, out=row, mode="clip")
            if over is not at:
                row[over > at] = each.tied[at[over > at]]
        return found

    @cached_property
    def _negatives(self) -> tuple[Floats, Floats]:
        return self.negative.from_both(*self._among_negatives)

    @cached_property
    def negatives_between(self) -> Amounts:
        """This range's negatives below its first positive score, between each and the next, and above the last."""
        at_least, over = self._among_negatives
        ends = np.concatenate([at_least, [len(self.negative.values)]])
        return self.negative.amounts(np.concatenate([[0], over]), ends)

    @cached_property
    def negatives_tied(self) -> Amounts | None:
        """The negatives at each positive score, or None if there are none."""
        at_least, over = self._among_negatives
        return None if over is at_least else self.negative.amounts(at_least, over)

    @property
    def tp(self) -> Floats:
        return self.tp_between[:-1]

    @property
    def tp_over(self) -> Floats:
        return self.tp_between[1:]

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

    def running_precision(self, tp: Floats, flagged: Floats) -> tuple[Floats, Floats, Floats]:
        """Each precision, and how an extra positive or negative moves the sum of the first 0, 1, 2... of them."""
        precision = tp / flagged
        step = (1 if self.positive.weights is None else self.positive.weights) / flagged
        # As complex numbers, two running sums take the time of one.
        running = np.zeros(len(tp) + 1, np.complex128)
        np.multiply(precision, step, out=running.imag[1:])
        np.subtract(step, running.imag[1:], out=running.real[1:])
        np.cumsum(running, out=running)
        return precision, running.real, running.imag

    @cached_property
    def precision_at_positives(self) -> tuple[Floats, Floats, Floats]:
        return self.running_precision(self.tp, self.flagged)

    @property
    def total(self) -> float:
        return self.positive.total + self.negative.total

    def thresholds(self) -> Floats:
        """Every distinct score in this range, ascending."""
        return np.union1d(self.positive.values, self.negative.values)

    def confusion(self, thresholds: Floats) -> Confusion:
        """The series' counts at thresholds in this range. `fn` and `tn` are sums, not differences, so 0 is exact."""
        positive, negative = self.positive, self.negative
        at_positive, at_negative = positive.values.searchsorted(thresholds), negative.values.searchsorted(thresholds)
        return Confusion(
            tp=positive.from_index(at_positive),
            fp=negative.from_index(at_negative),
            fn=positive.below + positive.before(at_positive),
            tn=negative.below + negative.before(at_negative),
        )
