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
TASKS = 64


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

    def counts(self, values: pa.ChunkedArray, order: Indices, ends: Indices) -> Iterator[Indices]:
        """The counts in each bin, for each run of the rows `order`. The runs are split at `ends`."""
        if self.levels is not None:
            found = pc.index_in(values, pa.array(self.levels, values.type)).fill_null(len(self.levels)).to_numpy()
            bins = np.where(values.is_null().to_numpy(), self.size - 1, found)
            yield from (np.bincount(own, minlength=self.size) for own in np.split(bins.take(order), ends))
            return
        # Sorting the values and finding the edges among them is several times faster than the other way round.
        edges, bounds = np.array([*(self.edges or ()), np.nan]), np.zeros(self.size + 1, np.intp)
        for own in np.split(values.to_numpy().take(order).astype(np.float64, copy=False), ends):
            own.sort()
            bounds[1::2], bounds[2::2] = own.searchsorted(edges), own.searchsorted(edges, "right")
            yield np.diff(bounds)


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
        blocks = shuffle.reduce(shuffle.map(narrowed, partial(_counted, key, binnings)), reducer)
        return {value: each for found in collect_payloads(blocks) for value, each in found.items()}


def _counted(key: str, binnings: Sequence[Binning], batches: Batches) -> Iterator[Emitted]:
    """For each chunk and each value of the key, the bins that hold any rows, and their counts."""
    for table in in_chunks(batches, lambda chunk: sum(map(len, chunk)) * len(binnings) >= CHUNK_VALUES):
        keys, by_task = table[key].to_numpy(), dict[int, list[Any]]()
        order, (values, sizes) = keys.argsort(kind="stable"), np.unique(keys, return_counts=True)
        by_binning = (each.counts(table[each.column], order, np.cumsum(sizes)[:-1]) for each in binnings)
        for value, *parts in zip(values.tolist(), *by_binning, strict=True):
            bins = np.flatnonzero(counts := np.concatenate(parts)).astype(np.int32)
            by_task.setdefault(hash((value,)) % TASKS, []).append((value, bins, counts[bins].astype(np.int32)))
        yield Emitted(0, by_task)
