"""Each row's placement: the share of the other class that it outranks. Paired tests need it row by row.

The rows themselves are never shuffled. The scan keeps each row's rank within its chunk, and the task that merges a
range sends each chunk one placement for each of that chunk's distinct scores.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkeval.counts.pieces import Sent, gather, merge
from sparkeval.counts.scores import concatenated, is_first
from sparkeval.metrics.counts import Floats, Indices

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


def ranks(scores: Floats) -> Ranks:
    """Each score's dense rank, starting from 0."""
    order, positions = scores.argsort(), np.empty(len(scores), np.int32)
    positions[order] = np.cumsum(is_first(scores.take(order)), dtype=np.int32) - 1
    return positions


def place_pieces(sent: Sent, thresholds: Mapping[int, float | None]) -> dict[int, list[PiecePlacements]]:
    """Merge one range of the grouping of all rows, and return the placements to send to each chunk, by chunk id."""
    counts = {ranking: counts for ranking, _, counts in merge(piece for _, pieces in sent for piece in pieces)}
    by_chunk = defaultdict(list)
    for chunk, pieces in sent:
        for piece in pieces:
            ranking, positive, values = piece.ranking, piece.positive, piece.scores.values
            if not len(values):
                continue
            if not (values[1:] > values[:-1]).all():
                values = np.unique(values)
            other = counts[ranking].negative if positive else counts[ranking].positive
            weight_above = _narrowed(np.add(*other.from_both(*other.locate(values))))
            unflagged = int(values.searchsorted(thresholds[ranking] or 0.0))
            placed = PiecePlacements(ranking, positive, values[0], weight_above, 2 * other.total, unflagged)
            by_chunk[chunk].append(placed)
    return by_chunk


def pass_back(sent: Sent, placed: Iterable[PiecePlacements]) -> dict[int, list[PiecePlacements]]:
    """Share the placements of a batch of chunks' scores in one bundle among those chunks."""
    merged, by_chunk = Placements(placed), defaultdict(list)
    for (ranking, _), sides in gather(piece for _, pieces in sent for piece in pieces).items():
        for positive, side in zip((False, True), sides, strict=True):
            distinct = np.unique(concatenated(side.parts).values)
            for chunk, piece in ((chunk, piece) for chunk, pieces in sent for piece in pieces):
                if (piece.ranking, piece.positive) == (ranking, positive) and len(piece.scores.values):
                    values = np.unique(piece.scores.values)
                    by_chunk[chunk].append(merged.picked(ranking, positive, distinct.searchsorted(values), values[0]))
    return by_chunk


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

    def of(self, ranking: int, positive: bool, ranks: Ranks) -> Floats:
        received = self._received[ranking, positive]
        higher = np.concatenate([np.empty(0), *(piece.weight_above / (piece.total or 1) for piece in received)])
        return (1 - higher if positive else higher).take(ranks)

    def picked(self, ranking: int, positive: bool, ranks: Indices, lowest: float) -> PiecePlacements:
        """The placements of only these ascending ranks, of which the first has the score `lowest`."""
        received = self._received[ranking, positive]
        if len(received) > 1:
            weight_above = np.concatenate([piece.weight_above for piece in received])
            unflagged = sum(piece.unflagged for piece in received)
            received[:] = [received[0]._replace(weight_above=weight_above, unflagged=unflagged)]
        (whole,) = received
        unflagged = int(ranks.searchsorted(whole.unflagged))
        return whole._replace(lowest=lowest, weight_above=whole.weight_above.take(ranks), unflagged=unflagged)

    def flagged(self, ranking: int, positive: bool, ranks: Ranks) -> NDArray[np.bool_]:
        return ranks >= sum(piece.unflagged for piece in self._received[ranking, positive])
