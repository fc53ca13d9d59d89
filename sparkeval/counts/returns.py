"""Give each row its effect on a ranking metric, such as its placement. Paired tests and groups need it row by row.

The rows themselves are never shuffled. The scan keeps each chunk, and the task that merges a range returns to that
chunk the effects of the distinct scores that it sent.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparkeval.counts.pieces import Sent
from sparkeval.counts.plan import Series
from sparkeval.counts.scores import is_first, sorted_with_order
from sparkeval.errors import SparkevalError
from sparkeval.metrics.counts import Counts, Effects, Floats, search


class Returned(NamedTuple):
    """`effects` has a row for each metric, and a column for each distinct score that a chunk sent to one range.

    `position` puts the ranges in order. `carried` is what this range adds to each metric's effects in the higher ones.
    `lowest` is the first of the scores, if there are any.
    """

    series: Series
    positive: bool
    position: int
    effects: Floats
    carried: Floats
    lowest: list[float]


def from_range(
    sent: Sent, grouping: int, position: int, merged: Mapping[Series, tuple[Counts, Sequence[Effects]]]
) -> dict[int, list[Returned]]:
    """What a range returns, by chunk id, given the counts and the effects of each series that has any."""
    by_chunk = defaultdict(list)
    for chunk, series, positive, scores in _distinct_scores(sent, grouping):
        if series in merged:
            counts, effects = merged[series]
            carried = np.array([each.carried[positive] for each in effects])
            found = counts.effects_at(scores, positive, effects)
            by_chunk[chunk].append(Returned(series, positive, position, found, carried, scores[:1].tolist()))
    return by_chunk


def from_batch(sent: Sent, grouping: int, position: int, returns: Returns) -> dict[int, list[Returned]]:
    """Share what was returned to a batch among the chunks that it came from."""
    received = defaultdict(list)
    for chunk, series, positive, scores in _distinct_scores(sent, grouping):
        received[series, positive].append((chunk, scores))
    by_chunk = defaultdict(list)
    for side in received.keys() & returns.sides:
        whole, distinct = returns.joined(*side), np.unique(np.concatenate([scores for _, scores in received[side]]))
        for chunk, scores in received[side]:
            own = whole.effects.take(search(distinct, scores), axis=1)
            by_chunk[chunk].append(whole._replace(position=position, effects=own, lowest=scores[:1].tolist()))
    return by_chunk


def _distinct_scores(sent: Sent, grouping: int) -> Iterator[tuple[int, Series, bool, Floats]]:
    """Each chunk's scores of each class of each series. A large series is listed even if they are in other ranges."""
    for chunk, pieces in sent:
        for piece in pieces:
            for key, scores in zip(piece.keys, np.split(piece.scores.values, piece.ends[:-1]), strict=True):
                if len(scores) or len(piece.keys) == 1:
                    distinct = scores if (scores[1:] > scores[:-1]).all() else np.unique(scores)
                    yield chunk, Series(piece.ranking, grouping, key), piece.positive, distinct


class Returns:
    """All that was returned to one chunk. `sides` has each series and class that it is for."""

    def __init__(self, received: Iterable[Returned]) -> None:
        self._by_side: dict[tuple[Series, bool], list[Returned]] = defaultdict(list)
        for each in sorted(received, key=lambda each: each.position):
            self._by_side[each.series, each.positive].append(each)
        self.sides = self._by_side.keys()

    def joined(self, series: Series, positive: bool) -> Returned:
        """The effects from all ranges as if from one."""
        parts, carried = [], np.zeros(1)
        for each in self._by_side[series, positive]:
            parts.append(each.effects + carried[:, None] if carried.any() else each.effects)
            carried = carried + each.carried
        return each._replace(effects=np.concatenate(parts, axis=1), carried=carried)

    def effects(self, series: Series, positive: bool, scores: Floats) -> Floats:
        """The effects of the rows with these scores, which are all of the chunk's for one class of the series."""
        order, ordered = sorted_with_order(scores)
        distinct, first = self.joined(series, positive).effects, is_first(ordered)
        lowest = [score for each in self._by_side[series, positive] for score in each.lowest]
        if np.count_nonzero(first) != distinct.shape[1] or lowest[:1] != ordered[:1].tolist():
            raise SparkevalError("Spark read some rows again after losing them, and got other rows. Evaluate again.")
        ranks = np.cumsum(first) - 1 if distinct.shape[1] < len(scores) else slice(None)
        found = np.empty((len(distinct), len(scores)))
        for row, of_metric in zip(found, distinct, strict=True):
            row[order] = of_metric[ranks]
        return found
