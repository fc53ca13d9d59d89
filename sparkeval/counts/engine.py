"""The Spark jobs: one scan that cuts rows into pieces, then a shuffle that brings each range's pieces together."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pyspark import StorageLevel
from pyspark.sql import DataFrame, functions as F

from sparkeval.counts.bundles import Bundling, bundled
from sparkeval.counts.chunks import Chunk, groups_of, is_full, valid_rows
from sparkeval.counts.pieces import cut, merge
from sparkeval.counts.placements import PiecePlacements, Placements, pass_back, place_pieces
from sparkeval.counts.plan import CountPlan, Series
from sparkeval.counts.ranges import Ranges, plan_ranges
from sparkeval.counts.rows import sampled_rows
from sparkeval.counts.tally import Tally
from sparkeval.metrics.counts import Counts, Floats
from sparkeval.spark import mapreduce
from sparkeval.spark.mapreduce import Batches, Emitted, Reducer, collect_payloads, reduce_by_key
from sparkeval.spark.plans import NeedsSpark
from sparkeval.spark.settings import temporary_settings

# With any other byte limit Spark measures the batch after every row, which triples the time to reach Python.
ENGINE_SETTINGS = {
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "65536",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
}

# Stream n >= 0 carries the pieces of grouping n, keyed by range or by batch.
# These two carry the tallies and the output of `keep`.
TALLIES, KEPT = -1, -2

TASKS_PER_CORE = 4

Keep = Callable[[Chunk], object] | None


@dataclass(frozen=True)
class Counted:
    """A frame that has been cut into pieces. Each method runs one Spark job on their shuffle blocks.

    `bundlings` has the groupings whose pieces are for bundles of ranges. `read_by` says who reads the rows, and why.
    Given a `folder`, payloads are kept there. Blocks are then too small for Spark to see how many `tasks` they need.
    """

    blocks: DataFrame
    plan: CountPlan
    bundlings: Mapping[int, Bundling]
    read_by: str
    folder: str | None
    tasks: int | None

    def summarise[RangeSummary](
        self, groupings: Collection[int], summary: Callable[[Series, Counts], RangeSummary]
    ) -> tuple[list[tuple[Series, RangeSummary]], Tally]:
        """Call `summary` on the executors for each range of each series. Return the results and the scan's tally.

        Raises NeedsSpark if the workers were to read the files, and one of them could not.
        """

        def reducer(stream: int, _: int, payloads: Iterator[Any]) -> Emitted:
            if stream == TALLIES:
                return Emitted(stream, {0: Tally.total(payloads)})
            with np.errstate(all="ignore"):
                merged = merge(piece for _, pieces in payloads for piece in pieces)
                found = ((Series(ranking, stream, key), counts) for ranking, key, counts in merged)
                return Emitted(stream, {0: [(series, summary(series, counts)) for series, counts in found]})

        results = list(collect_payloads(self._reduced(self._by_range(TALLIES, *groupings), reducer)))
        tally = Tally.total(result for result in results if isinstance(result, Tally))
        if tally.needs_spark:
            raise NeedsSpark(tally.needs_spark)
        return [each for result in results if isinstance(result, list) for each in result], tally

    def sum_over_chunks(
        self, sums: Callable[[Any, Placements], Floats], thresholds: Mapping[int, float | None] | None = None
    ) -> Floats:
        """Call `sums` on what `keep` returned for each chunk, and add up the results.

        If `thresholds` gives each ranking's threshold, `sums` also gets the placements of the chunk's rows.
        """

        def sum_chunk(_: int, __: int, payloads: Iterator[Any]) -> Emitted:
            [(kept,)], placed = _apart(payloads)
            return Emitted(KEPT, {0: sums(kept, Placements(placed))})

        blocks = self._streams(KEPT) if thresholds is None else self._streams(KEPT).union(self._placed(thresholds))
        return np.asarray(np.sum(list(collect_payloads(self._reduced(blocks, sum_chunk))), axis=0))

    def _placed(self, thresholds: Mapping[int, float | None]) -> DataFrame:
        """The placements of each chunk's scores among all rows. They go back the way that the pieces came."""
        whole = self.plan.groupings.index(())
        back = whole if whole in self.bundlings else KEPT

        def place_range(_: int, __: int, payloads: Iterator[Any]) -> Emitted:
            return Emitted(back, place_pieces(list(payloads), thresholds))

        placed = self._reduced(self._by_range(whole), place_range, self.folder)
        if back == KEPT:
            return placed
        both = self._streams(whole).union(placed)
        return self._reduced(both, lambda _, __, payloads: Emitted(KEPT, pass_back(*_apart(payloads))), self.folder)

    def _by_range(self, *streams: int) -> DataFrame:
        """These streams, with any pieces for bundles cut again into pieces for ranges."""
        bundlings = self.bundlings

        def recut(stream: int, batch: int, payloads: Iterator[Any]) -> Emitted:
            pieces = bundlings[stream].recut(batch, (piece for _, pieces in payloads for piece in pieces))
            return Emitted(stream, {range_id: (batch, in_range) for range_id, in_range in pieces.items()})

        blocks, bundled = self._streams(*set(streams) - set(bundlings)), set(streams) & set(bundlings)
        return blocks.union(self._reduced(self._streams(*bundled), recut, self.folder)) if bundled else blocks

    def _reduced(self, blocks: DataFrame, reducer: Reducer, folder: str | None = None) -> DataFrame:
        return reduce_by_key(blocks.repartition(self.tasks, "stream", "key") if self.tasks else blocks, reducer, folder)

    def _streams(self, *streams: int) -> DataFrame:
        return self.blocks.where(F.col("stream").isin(*streams))


@contextmanager
def count(
    frame: DataFrame, plan: CountPlan, *, reused: bool = False, keep: Keep = None, needs_spark: str | None = None
) -> Iterator[Counted]:
    """Cut the frame into pieces for the plan. The result can be used until the `with` block ends.

    The workers read the frame's files themselves if they can, unless `needs_spark` gives a reason against it.
    `reused` caches the pieces on the executors' disks, so that several jobs share one scan.
    `keep` is called on each chunk, and its result is cached for `sum_over_chunks`.
    """
    with temporary_settings(frame.sparkSession, ENGINE_SETTINGS), ExitStack() as cleanup:
        rows = sampled_rows(frame, plan, needs_spark)
        ranges = [plan_ranges(rows.sample, plan, grouping) for grouping in plan.groupings]
        bundlings = {number: bundling for number, each in enumerate(ranges) if (bundling := bundled(each))}
        folder = cleanup.enter_context(mapreduce.shared_folder(frame))
        blocks = rows.scanned(partial(_scan, plan, ranges, bundlings, keep), folder)
        if reused or keep or bundlings:
            cleanup.callback(blocks.persist(StorageLevel.DISK_ONLY).unpersist)
        tasks = None
        if folder and any(each.total > 1 for each in ranges):
            tasks = TASKS_PER_CORE * frame.sparkSession.sparkContext.defaultParallelism
        yield Counted(blocks, plan, bundlings, rows.read_by, folder, tasks)


def _scan(
    plan: CountPlan, ranges: list[Ranges], bundlings: Mapping[int, Bundling], keep: Keep, batches: Batches, tally: Tally
) -> Iterator[Emitted]:
    for chunk_id, rows in zip(mapreduce.task_keys(), mapreduce.in_chunks(batches, is_full), strict=False):
        table, chunk = valid_rows(rows, plan, tally)
        if not len(table):
            continue
        for number, grouping in enumerate(plan.groupings):
            groups = None if number in tally.overflowing else groups_of(table, grouping)
            if groups is None or len(groups.keys) > plan.most_groups:
                tally.overflowing.add(number)
                continue
            hashes, bundling = groups.hashes(), bundlings.get(number)
            tally.saw_groups(number, hashes)
            pieces = cut(chunk, groups, hashes, plan, bundling.bundles if bundling else ranges[number])
            if bundling:
                pieces = {bundling.batch(bundle, chunk_id): each for bundle, each in pieces.items()}
            yield Emitted(number, {key: (chunk_id, each) for key, each in pieces.items()})
        if keep:
            yield Emitted(KEPT, {chunk_id: (keep(chunk),)})
    yield Emitted(TALLIES, {0: tally})


def _apart(payloads: Iterator[Any]) -> tuple[list[Any], list[PiecePlacements]]:
    """The scan's payloads, which are tuples, and the placements that have come back, which are in lists."""
    received = list(payloads)
    placed = [each for payload in received if isinstance(payload, list) for each in payload]
    return [payload for payload in received if isinstance(payload, tuple)], placed
