"""The kinds of metric, and the registry of all metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparkeval.metrics.counts import Counts, Effects, Floats, Indices, Scale
from sparkeval.metrics.intervals import Interval
from sparkeval.metrics.totals import Formula, SeriesTotals

HIGHER, LOWER, NEITHER = 1, -1, 0

Merge = Callable[[Floats, Indices], Floats]


class Estimate(NamedTuple):
    """A metric's value for each series, NaN where undefined. `interval` is None if the metric never has one."""

    value: Floats
    interval: Interval | None = None


class ClassRows(NamedTuple):
    """Rows of one class, and the weight of each class in their series.

    `values` are the rows' effects on a metric if it has any, and else their scores.
    """

    positive: bool
    values: Floats
    scale: Scale
    positives: float
    negatives: float


@dataclass(frozen=True, kw_only=True)
class Metric:
    """What every metric declares. `direction` is HIGHER or LOWER, whichever is better, or NEITHER.

    `trust` tells the reader when to use the metric, and `undefined` is the reason shown when it has no value.
    """

    name: str
    definition: str
    trust: str = ""
    direction: int = HIGHER
    bounds: tuple[float, float] = (0.0, 1.0)
    undefined: str = "the rows have no weight"
    always_reported: bool = True


@dataclass(frozen=True, kw_only=True)
class DataMetric(Metric):
    """A metric that does not depend on the scores, such as the number of rows."""

    estimate: Callable[[SeriesTotals], Estimate]


@dataclass(frozen=True, kw_only=True)
class ThresholdMetric(Metric):
    """A function of the confusion counts. A proportion of rows gives its `denominator`, to get Wilson's interval."""

    formula: Formula
    denominator: Formula | None = None

    def estimate(self, totals: SeriesTotals) -> Estimate:
        return Estimate(self.formula(totals.counts), totals.interval(self.formula, self.denominator))


@dataclass(frozen=True, kw_only=True)
class ScoreMetric(Metric):
    """A function of all the scores. `partial` reduces one range, `merge` combines them, and `estimate` finishes.

    `merge` takes one row per range, sorted by series and then by score, and the index at which each series starts.
    For paired tests and groups, `influence` gives rows' influences for a unit of weight, given the metric's value. If
    those depend on the other rows' scores, `effects` computes that part in each range.
    """

    partial: Callable[[Counts, Scale], Sequence[float] | Floats]
    estimate: Callable[[Floats, SeriesTotals], Estimate]
    merge: Merge = np.add.reduceat
    needs_probability: bool = False
    influence: Callable[[ClassRows, float], Floats] | None = None
    effects: Callable[[Counts], Effects] | None = None


METRICS: dict[str, Metric] = {}


def declare(*metrics: Metric) -> None:
    """Register metrics, in the order in which tables list them."""
    METRICS.update({metric.name: metric for metric in metrics})
