"""Each row's placement: the share of the other class that it outranks. Paired tests need it row by row.

The rows themselves are never shuffled. The scan keeps each row's rank within its chunk, and the task that merges a
range sends each chunk one placement for each of that chunk's distinct scores.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkeval.counts.pieces import Sent, merge
from sparkeval.counts.scores import is_first, sorted_with_order
from sparkeval.metrics.counts import Floats

Ranks = NDArray[np.int32]


class PiecePlacements(NamedTuple):
    """For each distinct score of a piece, `weight_above` is the other class's weight above it, out of `total`.

    Both are doubled, so that a tie adds 1 and not 0.5. `unflagged` counts the distinct scores below the threshold.
    """

    ranking: int
    positive: bool
    lowest: float
    weight_above: NDArray[Any]
    total: float
    unflagged: int


class _Side(NamedTuple):
    """The pieces of one class of one ranking. `chunks[i]` sent the scores `values[i]`, here distinct and ascending.

    `distinct` merges them all, and `ranks[i]` has the index in it of each of `values[i]`.
    """

    chunks: Sequence[int]
    values: Sequence[Floats]
    distinct: Floats
    ranks: list[Ranks]

    def share(self, whole: PiecePlacements, by_chunk: dict[int, list[PiecePlacements]]) -> None:
        """Give each chunk its own part of the placements of `distinct`."""
        for chunk, values, own in zip(self.chunks, self.values, self.ranks, strict=True):
            above, unflagged = whole.weight_above.take(own), int(own.searchsorted(np.int32(whole.unflagged)))
            by_chunk[chunk].append(whole._replace(lowest=values[0], weight_above=above, unflagged=unflagged))


def ranked(scores: Floats) -> tuple[Floats, Ranks]:
    """The distinct scores in ascending order, and each score's index among them."""
    order, ordered = sorted_with_order(scores)
    first, positions = is_first(ordered), np.empty(len(scores), np.int32)
    if first.all():
        positions[order] = np.arange(len(scores), dtype=np.int32)
        return ordered, positions
    positions[order] = np.cumsum(first, dtype=np.int32) - 1
    return ordered[first], positions


def place_pieces(sent: Sent, thresholds: Mapping[int, float | None]) -> dict[int, list[PiecePlacements]]:
    """Merge one range of the grouping of all rows, and return the placements to send to each chunk, by chunk id."""
    counts = {ranking: counts for ranking, _, counts in merge(piece for _, pieces in sent for piece in pieces)}
    by_chunk: dict[int, list[PiecePlacements]] = defaultdict(list)
    for (ranking, positive), side in _sides(sent):
        merged = counts[ranking]
        other = merged.negative if positive else merged.positive
        # The counts leave out any score whose rows have no weight.
        is_whole = len(side.distinct) == len((merged.positive if positive else merged.negative).values)
        located = merged.among_other(positive) if is_whole else other.locate(side.distinct)
        above = _narrowed(np.add(*other.from_both(*located)))
        unflagged = int(side.distinct.searchsorted(thresholds[ranking] or 0.0))
        side.share(PiecePlacements(ranking, positive, side.distinct[0], above, 2 * other.total, unflagged), by_chunk)
    return by_chunk


def pass_back(sent: Sent, placed: Iterable[PiecePlacements]) -> dict[int, list[PiecePlacements]]:
    """Share the placements of a batch's scores among the chunks that it came from."""
    merged = Placements(placed)
    by_chunk: dict[int, list[PiecePlacements]] = defaultdict(list)
    for (ranking, positive), side in _sides(sent):
        side.share(merged.joined(ranking, positive), by_chunk)
    return by_chunk


def _sides(sent: Sent) -> Iterator[tuple[tuple[int, bool], _Side]]:
    """Each ranking and class that has scores in these pieces."""
    found = defaultdict(list)
    for chunk, pieces in sent:
        for piece in pieces:
            if len(values := piece.scores.values):
                is_ordered = (values[1:] > values[:-1]).all()
                found[piece.ranking, piece.positive].append((chunk, values if is_ordered else np.unique(values)))
    for side, received in found.items():
        chunks, parts = zip(*received, strict=True)
        distinct, positions = ranked(np.concatenate(parts))
        ends = np.cumsum(list(map(len, parts)))
        yield side, _Side(chunks, parts, distinct, np.split(positions, ends[:-1]))


def _narrowed(weights: Floats) -> NDArray[Any]:
    """Cast to int32 if that loses nothing, which halves the bytes to shuffle."""
    with np.errstate(invalid="ignore"):
        integers = weights.astype(np.int32)
    return integers if np.array_equal(integers, weights) else weights


class Placements:
    """One chunk's placements. Each method takes the ranks of either its positive or its negative rows."""

    def __init__(self, received: Iterable[PiecePlacements]) -> None:
        self._received: dict[tuple[int, bool], list[PiecePlacements]] = defaultdict(list)
        for piece in sorted(received, key=lambda piece: piece.lowest):
            self._received[piece.ranking, piece.positive].append(piece)

    def joined(self, ranking: int, positive: bool) -> PiecePlacements:
        """The placements from all ranges as one piece. There must be some."""
        received = self._received[ranking, positive]
        above = np.concatenate([piece.weight_above for piece in received])
        return received[0]._replace(weight_above=above, unflagged=sum(piece.unflagged for piece in received))

    def of(self, ranking: int, positive: bool, ranks: Ranks) -> Floats:
        if not len(ranks):
            return np.empty(0)
        whole = self.joined(ranking, positive)
        higher = whole.weight_above.take(ranks) / (whole.total or 1)
        return np.asarray(1 - higher if positive else higher)

    def flagged(self, ranking: int, positive: bool, ranks: Ranks) -> NDArray[np.bool_]:
        return ranks >= sum(piece.unflagged for piece in self._received[ranking, positive])
