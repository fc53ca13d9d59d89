"""Cutting a chunk of rows into one piece per range, and merging a range's pieces into exact counts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkeval.counts.chunks import Chunk, Groups
from sparkeval.counts.plan import CountPlan, Key
from sparkeval.counts.ranges import Cuts, Ranges
from sparkeval.counts.scores import WeightedScores, ascending, collapsed, concatenated
from sparkeval.metrics.counts import ClassScores, Counts, Indices


class Piece(NamedTuple):
    """One chunk's scores of one class, for either several complete small groups or one range of a large group.

    Group `keys[i]` has `rows[i]` rows, and its scores end at `ends[i]`. `above` and `below` are the chunk's weight
    in the series' higher and lower ranges. Their sums over chunks give the range's offset without a second pass.
    """

    ranking: int
    positive: bool
    keys: list[Key]
    ends: Indices
    rows: Indices
    scores: WeightedScores
    above: float = 0.0
    below: float = 0.0


# The pieces that some chunks sent to one range, each with its chunk's id.
type Sent = list[tuple[int, list[Piece]]]


def cut(
    chunk: Chunk, groups: Groups, hashes: NDArray[np.uint64], plan: CountPlan, ranges: Ranges
) -> dict[int, list[Piece]]:
    """The chunk's pieces for one grouping, by range."""
    # Sort the groups by their shared range, with the large groups last, so that each piece is a contiguous slice.
    shared_ranges = (hashes % np.uint64(ranges.shared)).astype(np.intp)
    shared_ranges[np.array([key in ranges.large for key in groups.keys])] = ranges.shared
    order = np.argsort(shared_ranges, kind="stable")
    keys = [groups.keys[code] for code in order.tolist()]
    range_starts = shared_ranges[order].searchsorted(np.arange(ranges.shared + 1)).tolist()
    codes = None if groups.codes is None else np.argsort(order).astype(np.min_scalar_type(len(keys)))[groups.codes]

    pieces: dict[int, list[Piece]] = defaultdict(list)
    for (label, positive), uses in _uses(plan).items():
        rows, bounds = _by_group((chunk.classes == label) == positive, codes, len(keys))
        amounts = chunk.amounts(rows)
        row_bounds = bounds if chunk.times is None else np.append(0, chunk.times[rows].cumsum())[bounds].astype(np.intp)
        sizes = np.diff(row_bounds)
        for ranking, column in uses:
            scores = WeightedScores(chunk.scores[column].take(rows), *amounts)
            for shared, (first, last) in enumerate(pairwise(range_starts)):
                if bounds[last] > bounds[first]:
                    ends = bounds[first + 1 : last + 1] - bounds[first]
                    in_range = scores.pick(slice(bounds[first], bounds[last]))
                    piece = Piece(ranking, positive, keys[first:last], ends, sizes[first:last], in_range)
                    pieces[(shared + ranking) % ranges.shared].append(piece)
            for code in range(range_starts[-1], len(keys)):
                ordered = ascending(scores.pick(slice(bounds[code], bounds[code + 1])))
                piece = Piece(ranking, positive, [keys[code]], np.array([len(ordered.values)]), sizes[[code]], ordered)
                for number, part in split_at_edges(piece, ranges.large[keys[code]][ranking]):
                    pieces[number].append(part)
    return pieces


def _uses(plan: CountPlan) -> dict[tuple[int, bool], list[tuple[int, str]]]:
    """Map (class, is positive) to the rankings and score columns that need those rows, so they are selected once."""
    uses = defaultdict(list)
    for number, ranking in enumerate(plan.rankings):
        for column, label in ranking.parts:
            for positive in (True, False):
                uses[label, positive].append((number, column))
    return uses


def _by_group(wanted: NDArray[np.bool_], codes: Indices | None, groups: int) -> tuple[Indices, Indices]:
    """The indexes of the wanted rows, sorted by group, and the offset at which each group starts."""
    rows = np.flatnonzero(wanted)
    if codes is None:
        return rows, np.array([0, len(rows)])
    codes = codes.take(rows)
    bounds = np.concatenate([[0], np.cumsum(np.bincount(codes, minlength=groups))])
    return rows.take(np.argsort(codes, kind="stable")), bounds


def split_at_edges(piece: Piece, cuts: Cuts) -> Iterator[tuple[int, Piece]]:
    """Split one group's sorted piece by range. Only the sum of `rows` matters, so the first range gets them all."""
    ordered = piece.scores
    bounds = [0, *ordered.values.searchsorted(cuts.edges).tolist(), len(ordered.values)]
    parts = [ordered.pick(slice(start, end)) for start, end in pairwise(bounds)]
    weights = np.array([0, *(part.weight() for part in parts), 0])
    below, above = piece.below + np.cumsum(weights)[:-2], piece.above + np.cumsum(weights[::-1])[::-1][2:]
    for number, part in enumerate(parts):
        # A collapsed score also carries a count, which doubles its size. So collapse only if that halves the entries.
        sent = collapsed(part, if_at_most=0.5)
        in_range = piece._replace(ends=np.array([len(sent.values)]), rows=piece.rows * (number == 0), scores=sent)
        yield cuts.first + number, in_range._replace(above=above[number], below=below[number])


@dataclass
class Gathered:
    """The pieces received for one class of one series."""

    parts: list[WeightedScores] = field(default_factory=list)
    rows: int = 0
    above: float = 0.0
    below: float = 0.0

    def class_scores(self) -> ClassScores:
        scores = collapsed(ascending(concatenated(self.parts)))
        if scores.weights is None:
            return ClassScores(scores.values, None, None, self.rows, self.above, self.below)
        if not scores.weights.all():
            scores = scores.pick(np.flatnonzero(scores.weights))
        return ClassScores(scores.values, scores.weights, scores.all_squares(), self.rows, self.above, self.below)


def gather(pieces: Iterable[Piece]) -> dict[tuple[int, Key], tuple[Gathered, Gathered]]:
    """The negatives and the positives in these pieces, by ranking and group key."""
    series: dict[tuple[int, Key], tuple[Gathered, Gathered]] = defaultdict(lambda: (Gathered(), Gathered()))
    for piece in pieces:
        start = 0
        for key, end, rows in zip(piece.keys, piece.ends.tolist(), piece.rows.tolist(), strict=True):
            gathered = series[piece.ranking, key][piece.positive]
            if end > start:
                gathered.parts.append(piece.scores.pick(slice(start, end)))
            gathered.rows += rows
            gathered.above += piece.above
            gathered.below += piece.below
            start = end
    return series


def merge(pieces: Iterable[Piece]) -> Iterator[tuple[int, Key, Counts]]:
    """Merge one range's pieces, and yield the ranking, the group key and the counts of each series in it."""
    for (ranking, key), (negative, positive) in gather(pieces).items():
        yield ranking, key, Counts(positive.class_scores(), negative.class_scores())
