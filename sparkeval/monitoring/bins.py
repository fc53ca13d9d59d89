"""Count each window's values in the bins of the reference. All drift and all estimates follow from those."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from sparkeval.counts.engine import ENGINE_SETTINGS
from sparkeval.metrics.counts import Floats, Indices
from sparkeval.spark.mapreduce import Batches, Emitted, collect_payloads, fastest_shuffle, in_chunks
from sparkeval.spark.settings import temporary_settings

QUANTILES = 1_000
CHUNK_VALUES = 1 << 22
TASKS = 256


class Binning(NamedTuple):
    """The bins of the `column` that users know as `name`. The last one is for missing values.

    A number has a bin below each of its `edges`, one at it, and one above the last. A category has one for each of its
    `levels`, and one for all others.
    """

    name: str
    column: str
    edges: list[float] | None = None
    levels: list[str] | None = None

    @property
    def size(self) -> int:
        return len(self.levels) + 2 if self.levels is not None else 2 * len(self.edges or ()) + 2

    def bin_at(self, edge: float) -> int:
        return 2 * (self.edges or []).index(edge) + 1

    def of(self, values: pa.ChunkedArray) -> Indices:
        if self.levels is not None:
            found = pc.index_in(values, pa.array(self.levels, values.type)).fill_null(len(self.levels)).to_numpy()
            return np.asarray(np.where(values.is_null().to_numpy(), self.size - 1, found))
        numbers, edges = values.to_numpy(), np.array([*(self.edges or ()), np.nan])
        below = edges[:-1].searchsorted(numbers)
        return np.asarray(np.where(np.isnan(numbers), self.size - 1, 2 * below + (edges.take(below) == numbers)))


def quantile_edges(sample: Floats, also: Sequence[float] = ()) -> list[float]:
    """The sample's finite values at every thousandth of its rows, from the least to the greatest."""
    finite = sample[np.isfinite(sample)]
    found = np.quantile(finite, np.arange(QUANTILES + 1) / QUANTILES, method="inverted_cdf") if len(finite) else finite
    return list(np.union1d(found, also).tolist())


def by_key[Found](
    rows: DataFrame, key: str, binnings: Sequence[Binning], summary: Callable[[list[Floats]], Found]
) -> dict[int, Found]:
    """For each value of the integer column `key`, the `summary` of its rows' counts in each binning."""
    starts = np.cumsum([0, *(binning.size for binning in binnings)])

    def reducer(_: int, __: int, payloads: Iterator[Any]) -> Iterator[Emitted]:
        by_value: dict[int, list[tuple[Indices, Indices]]] = {}
        for value, bins, counts in (each for payload in payloads for each in payload):
            by_value.setdefault(value, []).append((bins, counts))
        found = {}
        for value, parts in by_value.items():
            bins, counts = map(np.concatenate, zip(*parts, strict=True))
            totals = np.bincount(bins, counts, starts[-1])
            with np.errstate(all="ignore"):
                found[value] = summary(np.split(totals.astype(np.float64), starts[1:-1]))
        yield Emitted(0, {0: found})

    narrowed = rows.select(key, *dict.fromkeys(binning.column for binning in binnings))
    with temporary_settings(rows.sparkSession, ENGINE_SETTINGS), fastest_shuffle(rows, TASKS) as shuffle:
        blocks = shuffle.reduce(shuffle.map(narrowed, partial(_counted, key, binnings, starts)), reducer)
        return {value: each for found in collect_payloads(blocks) for value, each in found.items()}


def _counted(key: str, binnings: Sequence[Binning], starts: Indices, batches: Batches) -> Iterator[Emitted]:
    """For each chunk and each value of the key, the bins that hold any rows, and their counts."""
    size = int(starts[-1])
    for table in in_chunks(batches, lambda chunk: sum(map(len, chunk)) * len(binnings) >= CHUNK_VALUES):
        values, codes = np.unique(table[key].to_numpy(), return_inverse=True)
        cells = np.concatenate(
            [codes * size + start + each.of(table[each.column]) for each, start in zip(binnings, starts, strict=False)]
        )
        if len(values) * size <= len(cells):
            counts = np.bincount(cells)
            cells = np.flatnonzero(counts)
            counts = counts[cells]
        else:
            cells, counts = np.unique(cells, return_counts=True)
        ends, by_task = cells.searchsorted(np.arange(1, len(values)) * size), dict[int, list[Any]]()
        parts = np.split((cells % size).astype(np.int32), ends), np.split(counts.astype(np.int32), ends)
        for value, bins, own in zip(values.tolist(), *parts, strict=True):
            by_task.setdefault(hash((value,)) % TASKS, []).append((value, bins, own))
        yield Emitted(0, by_task)
