"""What each row's influence on a model's metrics is, so that the engine can add them up within the user's groups."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkeval.counts.chunks import Chunk, KeptChunk
from sparkeval.counts.influences import Influenced, RowInfluences
from sparkeval.counts.plan import Key, Series
from sparkeval.counts.returns import Returns
from sparkeval.evaluation.summaries import Summariser, Summary
from sparkeval.metrics.counts import Floats, Indices
from sparkeval.metrics.declarations import ClassRows, ScoreMetric

ALL = slice(None)


class Decider(NamedTuple):
    """`decide` turns the values of a `column` into the indexes of the predicted classes."""

    column: str
    decide: Callable[[Floats], NDArray[Any]]

    def predicted(self, chunk: Chunk, rows: Indices | slice = ALL) -> NDArray[Any]:
        return self.decide(chunk.scores[self.column][rows])

    def is_wrong(self, chunk: Chunk, rows: Indices | slice = ALL) -> NDArray[np.bool_]:
        """A label that is none of the classes counts as the first, which is the negative one."""
        return np.asarray(self.predicted(chunk, rows) != np.maximum(chunk.classes[rows], 0))


@dataclass(frozen=True)
class OneClass:
    """The class `label` against the rest, scored by `column`. Its cells are those of `Confusion`.

    `values` has each metric's value and `totals` the positives' and the negatives' weight, with a column per series.
    """

    series: tuple[int, int]
    keys: Mapping[Key, int]
    column: str
    label: int
    decider: Decider
    summariser: Summariser
    metrics: Sequence[ScoreMetric]
    values: Floats
    totals: Floats

    @classmethod
    def of(
        cls, series: tuple[int, int], column: str, label: int, decider: Decider, by: Summariser, summary: Summary
    ) -> OneClass:
        """`series` is the ranking and the grouping. Of the metrics that `by` summarises, some need their effects."""
        metrics = [each for each in by.metrics if each.influence and (not each.effects or each in by.returning)]
        totals, keys = summary.totals(None), summary.numbered_keys
        values = np.array([metric.estimate(summary.sums[metric.name], totals).value for metric in metrics])
        return cls(
            series, keys, column, label, decider, by, metrics, values, np.array([totals.positives, totals.negatives])
        )

    def influenced(self) -> Influenced:
        return Influenced(self.series[1], self.keys, 4, [metric.name for metric in self.metrics], self)

    def __call__(self, kept: KeptChunk, returns: Returns, key: Key, rows: Indices | None) -> Iterator[RowInfluences]:
        for positive, own in by_class(kept.chunk, self.label, rows):
            cells = self.unflagged(kept.chunk, own) * np.int8(2) + np.int8(not positive)
            yield RowInfluences(own, cells, self.influences(kept.chunk, returns, key, positive, own))

    def unflagged(self, chunk: Chunk, rows: Indices) -> NDArray[np.bool_]:
        return np.asarray(self.decider.predicted(chunk, rows) != self.label)

    def influences(self, chunk: Chunk, returns: Returns, key: Key, positive: bool, rows: Indices) -> list[Floats]:
        """Each metric's influences, for all of a chunk's rows of one class in one series."""
        if not self.metrics:
            return []
        at, scores, found = self.keys[key], chunk.scores[self.column].take(rows), []
        returning = self.summariser.returning
        effects = returns.effects(Series(*self.series, key), positive, scores) if returning else ()
        by_name = {metric.name: each for metric, each in zip(returning, effects, strict=True)}
        for metric, value in zip(self.metrics, self.values[:, at], strict=True):
            assert metric.influence
            own = ClassRows(positive, by_name.get(metric.name, scores), self.summariser.scale, *self.totals[:, at])
            found.append(metric.influence(own, value))
        return found


def by_class(chunk: Chunk, label: int, rows: Indices | None) -> Iterator[tuple[bool, Indices]]:
    """The indexes of the positive rows and of the negative ones, if there are any."""
    is_positive = chunk.classes[ALL if rows is None else rows] == label
    for positive in (True, False):
        if len(own := np.flatnonzero(is_positive == positive)):
            yield positive, own if rows is None else rows.take(own)


def mistakes(decider: Decider, grouping: int, summary: Summary) -> Influenced:
    """Two cells: the rows that are predicted rightly, and the others."""

    def of(kept: KeptChunk, _: Returns, __: Key, rows: Indices | None) -> list[RowInfluences]:
        rows = np.arange(len(kept.chunk.classes)) if rows is None else rows
        return [RowInfluences(rows, decider.is_wrong(kept.chunk, rows))]

    return Influenced(grouping, summary.numbered_keys, 2, (), of)
