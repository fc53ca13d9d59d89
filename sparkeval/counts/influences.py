"""Add up the rows' influences on some metrics: squared row by row, and squared after adding them within each entity.

An entity's rows can be in any chunks. So each chunk adds up its own, and one more shuffle finishes the sums.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, combinations_with_replacement, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from sparkeval.counts.chunks import Groups, KeptChunk
from sparkeval.counts.engine import Counted
from sparkeval.counts.plan import Key
from sparkeval.counts.returns import Returns
from sparkeval.counts.scores import is_first, sorted_with_order
from sparkeval.metrics.counts import Floats, Indices, weighted_sum
from sparkeval.metrics.design_effects import InfluenceSums
from sparkeval.spark.mapreduce import Emitted, collect_payloads

ROWS_PER_TASK, SERIES_PER_TASK = 1 << 20, 4_096
# An odd constant, with which an entity gets another key in each series.
SPREAD = np.uint64(0x9E3779B97F4A7C15)
# Keys have 62 bits, so that as doubles they are finite and can be sorted as scores are.
KEY_BITS = 62


class RowInfluences(NamedTuple):
    """Some rows of a chunk, the cell that each is in, and their influences on each metric for a unit of weight."""

    rows: Indices
    cells: NDArray[Any]
    influences: Sequence[Floats] = ()


class Influenced(NamedTuple):
    """Metrics of the series of one grouping. `keys` numbers those, and `names` lists the metrics.

    `of` is given a chunk, its returns, a series' key and the indexes of the series' rows, or None for all rows.
    """

    grouping: int
    keys: Mapping[Key, int]
    cells: int
    names: Sequence[str]
    of: Callable[[KeptChunk, Returns, Key, Indices | None], Iterable[RowInfluences]]


class _EntitySums(NamedTuple):
    """Each of the `sums` has an element for each of the ascending `keys`: the weight in a cell, or an influence.

    `series` is None if there is only one.
    """

    keys: Floats
    series: NDArray[np.int32] | None
    sums: list[NDArray[Any]]


class _SeriesSums(NamedTuple):
    """A column of sums for each of some series. `stream` is twice an `Influenced`'s number, plus 1 for entities."""

    stream: int
    series: Indices
    sums: Floats


def influence_sums(
    counted: Counted, wanted: Sequence[Influenced], returned: Iterable[DataFrame | None], rows: int
) -> list[InfluenceSums]:
    """Run one job on the kept chunks, which hold this many `rows`, and on the effects that were `returned` to them."""
    cells, sliced = [each.cells for each in wanted], any(len(each.keys) > 1 for each in wanted)

    def finish(stream: int, _: int, payloads: Iterator[Any]) -> Iterator[Emitted]:
        yield _by_series(_squared(stream, cells[stream // 2], list(payloads)) if stream % 2 else _added(payloads))

    blocks = counted.over_chunks(partial(_of_chunk, wanted, math.ceil(rows / ROWS_PER_TASK)), returned)
    if counted.plan.entity:
        blocks = counted.shuffle.reduce(blocks, finish)
    if sliced:
        blocks = counted.shuffle.reduce(blocks, lambda _, __, payloads: [_by_series(_added(payloads))])
    found: dict[int, Floats] = {}
    for stream, series, sums in collect_payloads(blocks):
        found.setdefault(stream, np.zeros((len(sums), len(wanted[stream // 2].keys))))[:, series] += sums
    return [_unpacked(each, found[2 * number], found.get(2 * number + 1)) for number, each in enumerate(wanted)]


def _of_chunk(wanted: Sequence[Influenced], tasks: int, kept: KeptChunk, returns: Returns) -> Iterator[Emitted]:
    numbered = sorted(enumerate(wanted), key=lambda pair: pair[1].grouping)
    for grouping, alike in groupby(numbered, lambda pair: pair[1].grouping):
        of_grouping, groups = list(alike), kept.groups[grouping]
        series = np.array([of_grouping[0][1].keys[key] for key in groups.keys])
        by_key, entities = _rows_by_key(groups), None if kept.entities is None else _Entities(kept, groups, series)
        for number, each in of_grouping:
            parts = [list(each.of(kept, returns, key, rows)) for key, rows in by_key]
            sums = [sum((_by_row(kept, each.cells, part) for part in own), np.zeros(1)) for own in parts]
            yield _by_series(_SeriesSums(2 * number, series, np.column_stack(sums)))
            if entities:
                yield Emitted(2 * number + 1, entities.sums(each.cells, [part for own in parts for part in own], tasks))


def _rows_by_key(groups: Groups) -> list[tuple[Key, Indices | None]]:
    if groups.codes is None:
        return [((), None)]
    ends = np.cumsum(np.bincount(groups.codes))[:-1]
    return list(zip(groups.keys, np.split(np.argsort(groups.codes, kind="stable"), ends), strict=True))


def _by_row(kept: KeptChunk, cells: int, part: RowInfluences) -> Floats:
    """The rows, the weight in each cell, the same for squared weights, and each metric's sum of squared influences."""
    weights, squares = kept.chunk.amounts(part.rows)
    squares = weights**2 if squares is None and weights is not None else squares
    by_cell = np.bincount(part.cells, weights, cells)
    squares_by_cell = by_cell if squares is None else np.bincount(part.cells, squares, cells)
    variances = [weighted_sum(each, each if squares is None else each * squares) for each in part.influences]
    return np.concatenate([[len(part.rows)], by_cell, squares_by_cell, variances])


class _Entities:
    """A chunk's distinct entities within each series of one grouping."""

    def __init__(self, kept: KeptChunk, groups: Groups, series: Indices) -> None:
        assert kept.entities is not None
        hashes, self._weights = kept.entities, kept.chunk.weights
        of_row = None if groups.codes is None else series.take(groups.codes)
        hashes = hashes if of_row is None else hashes ^ (of_row.astype(np.uint64) * SPREAD)
        self._keys, self._codes = _distinct((hashes >> np.uint64(64 - KEY_BITS)).view(np.float64))
        self._series = None
        if of_row is not None:
            self._series = np.empty(len(self._keys), np.int32)
            self._series[self._codes] = of_row

    def sums(self, cells: int, parts: Sequence[RowInfluences], tasks: int) -> dict[int, _EntitySums]:
        """The entities' sums, by the task that finishes them."""
        rows, size = np.concatenate([part.rows for part in parts]), len(self._keys)
        codes, weights = self._codes.take(rows), None if self._weights is None else self._weights.take(rows)
        in_cells, sums = np.concatenate([part.cells for part in parts]), list[NDArray[Any]]()
        for own in (in_cells == cell for cell in range(cells)):
            found = np.bincount(codes.compress(own), None if weights is None else weights.compress(own), size)
            sums.append(found.astype(np.min_scalar_type(found.max())) if weights is None else found)
        # Single precision halves the shuffle, and is ample for a design effect.
        for influences in map(np.concatenate, zip(*(part.influences for part in parts), strict=True)):
            sums.append(
                np.bincount(codes, influences if weights is None else influences * weights, size).astype(np.float32)
            )
        edges = self._keys.view(np.int64).searchsorted(np.arange(1, tasks) * ((1 << KEY_BITS) // tasks))
        series = self._series
        shares = (slice(start, end) for start, end in pairwise([0, *edges.tolist(), size]))
        return {
            task: _EntitySums(self._keys[own], None if series is None else series[own], [each[own] for each in sums])
            for task, own in enumerate(shares)
            if own.stop > own.start
        }


def _distinct(keys: Floats) -> tuple[Floats, Indices]:
    """The distinct keys in ascending order, and each key's index among them."""
    order, ordered = sorted_with_order(keys)
    first, codes = is_first(ordered), np.empty(len(keys), np.intp)
    codes[order] = np.cumsum(first) - 1
    return ordered[first], codes


def _squared(stream: int, cells: int, parts: Sequence[_EntitySums]) -> _SeriesSums:
    """Finish some entities' sums, and add up their products and powers for each series."""
    keys, codes = _distinct(np.concatenate([part.keys for part in parts]))
    totals = [
        np.bincount(codes, np.concatenate(each, dtype=np.float64))
        for each in zip(*(part.sums for part in parts), strict=True)
    ]
    of_entity = np.zeros(len(keys), np.intp)
    if given := [part.series for part in parts if part.series is not None]:
        of_entity[codes] = np.concatenate(given)
    series = np.flatnonzero(np.bincount(of_entity))
    pairs = [*combinations_with_replacement(range(cells), 2), *((each, each) for each in range(cells, len(totals)))]
    fourth_powers = (np.square(np.square(np.sum(totals[first:cells:2], axis=0))) for first in (0, 1))
    terms = chain((totals[first] * totals[second] for first, second in pairs), fourth_powers)
    return _SeriesSums(
        stream, series, np.array([np.bincount(of_entity, each)[series] if given else [each.sum()] for each in terms])
    )


def _added(payloads: Iterable[_SeriesSums]) -> _SeriesSums:
    parts = list(payloads)
    series, codes = np.unique(np.concatenate([part.series for part in parts]), return_inverse=True)
    sums = np.concatenate([part.sums for part in parts], axis=1)
    return _SeriesSums(parts[0].stream, series, np.array([np.bincount(codes, each) for each in sums]))


def _by_series(found: _SeriesSums) -> Emitted:
    tasks = found.series // SERIES_PER_TASK
    shares = {task: tasks == task for task in np.unique(tasks).tolist()}
    payloads = {task: _SeriesSums(found.stream, found.series[own], found.sums[:, own]) for task, own in shares.items()}
    return Emitted(found.stream, payloads)


def _unpacked(wanted: Influenced, by_row: Floats, by_entity: Floats | None) -> InfluenceSums:
    cells = wanted.cells
    (rows,), weights, squares, variances = np.split(by_row, [1, 1 + cells, 1 + 2 * cells])
    sums = InfluenceSums(wanted.names, rows, weights, squares, variances)
    if by_entity is None:
        return sums
    first, second = np.triu_indices(cells)
    crossed = np.empty((cells, cells, len(wanted.keys)))
    crossed[first, second] = crossed[second, first] = by_entity[: len(first)]
    return sums._replace(crossed=crossed, group_variances=by_entity[len(first) : -2], fourth_powers=by_entity[-2:])
