"""The Spark jobs: one scan that cuts rows into pieces, then a shuffle that brings each range's pieces together."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame, functions as F

from sparkeval.counts.bundles import Bundling, bundled
from sparkeval.counts.chunks import KeptChunk, groups_of, is_full, kept_chunk, valid_rows
from sparkeval.counts.pieces import cut, merge
from sparkeval.counts.plan import CountPlan, Series
from sparkeval.counts.ranges import Ranges, plan_ranges
from sparkeval.counts.returns import Returns, from_batch, from_range
from sparkeval.counts.rows import sampled_rows
from sparkeval.counts.tally import Tally
from sparkeval.metrics.counts import Counts, Effects, Floats
from sparkeval.spark import mapreduce
from sparkeval.spark.mapreduce import Batches, Emitted, Shuffle, collect_payloads
from sparkeval.spark.plans import NeedsSpark
from sparkeval.spark.settings import temporary_settings
lazy from sparkeval.spark.frames import persist

# With any other byte limit Spark measures the batch after every row, which triples the time to reach Python.
ENGINE_SETTINGS = {
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "65536",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
}

# Stream n >= 0 carries the pieces of grouping n, keyed by range or by batch, and what is returned to its batches.
# These carry the tallies, the kept chunks with what is returned to them, and results for the driver.
TALLIES, KEPT, RESULTS = -1, -2, -3
# A prime, since chunks' ids differ by multiples of a power of 2.
ADDING_TASKS = 31

type EffectsOf = Callable[[Series, Counts], Sequence[Effects]]


class Summarised[RangeSummary](NamedTuple):
    """`returned` has the shuffle blocks that take any effects back to the chunks."""

    ranges: list[tuple[Series, RangeSummary]]
    tally: Tally
    returned: DataFrame | None


@dataclass(frozen=True)
class Counted:
    """A frame that has been cut into pieces. Each method runs one Spark job on their shuffle blocks.

    `bundlings` has the groupings whose pieces are for bundles of ranges. `read_by` says who reads the rows, and why.
    """

    blocks: DataFrame
    plan: CountPlan
    bundlings: Mapping[int, Bundling]
    read_by: str
    shuffle: Shuffle
    cleanup: ExitStack

    def summarise[RangeSummary](
        self,
        groupings: Collection[int],
        summary: Callable[[Series, Counts], RangeSummary],
        effects: EffectsOf | None = None,
    ) -> Summarised[RangeSummary]:
        """Call `summary`, and `effects` if it is given, on the executors for each range of each series.

        Raises NeedsSpark if the workers were to read the files, and one of them could not.
        """
        bundled = set(self.bundlings)

        def reducer(stream: int, key: int, payloads: Iterator[Any]) -> Iterator[Emitted]:
            if stream == TALLIES:
                yield Emitted(RESULTS, {0: Tally.total(payloads)})
                return
            sent, summaries, merged = list(payloads), [], {}
            with np.errstate(all="ignore"):
                for ranking, group, counts in merge(piece for _, pieces in sent for piece in pieces):
                    series = Series(ranking, stream, group)
                    summaries.append((series, summary(series, counts)))
                    if effects and (found := effects(series, counts)):
                        merged[series] = counts, found
            yield Emitted(RESULTS, {0: summaries})
            if merged:
                yield Emitted(stream if stream in bundled else KEPT, from_range(sent, stream, key, merged))

        reduced = self.shuffle.reduce(self._by_range(TALLIES, *groupings), reducer)
        if effects:
            persist(reduced, self.cleanup)
        results = list(collect_payloads(_streams(reduced, RESULTS)))
        tally = Tally.total(result for result in results if isinstance(result, Tally))
        if tally.needs_spark:
            raise NeedsSpark(tally.needs_spark)
        ranges = [each for result in results if isinstance(result, list) for each in result]
        return Summarised(ranges, tally, self._to_chunks(reduced, bundled & set(groupings)) if effects else None)

    def over_chunks(
        self, work: Callable[[KeptChunk, Returns], Iterable[Emitted]], returned: Iterable[DataFrame | None] = ()
    ) -> DataFrame:
        """Call `work` on each kept chunk and what was `returned` to it. Its output becomes shuffle blocks."""

        def reducer(_: int, __: int, payloads: Iterator[Any]) -> Iterator[Emitted]:
            [chunk], returns = _apart(payloads)
            with np.errstate(all="ignore"):
                yield from work(chunk, returns)

        blocks = _streams(self.blocks, KEPT)
        for each in returned:
            blocks = blocks if each is None else blocks.union(each)
        return self.shuffle.reduce(blocks, reducer)

    def sum_over_chunks(self, work: Callable[[KeptChunk], list[Floats]]) -> list[Floats]:
        """Call `work` on each kept chunk, and add up the arrays that it returns."""
        blocks = self.over_chunks(lambda kept, _: [Emitted(RESULTS, {kept.id % ADDING_TASKS: work(kept)})])
        partly = self.shuffle.reduce(blocks, lambda _, __, payloads: [Emitted(RESULTS, {0: reduce(_added, payloads)})])
        return list(reduce(_added, collect_payloads(partly)))

    def _to_chunks(self, reduced: DataFrame, bundled: Collection[int]) -> DataFrame:
        """The effects that the ranges have returned. They go back the way that the pieces came."""

        def pass_back(stream: int, batch: int, payloads: Iterator[Any]) -> Iterator[Emitted]:
            sent, returns = _apart(payloads)
            yield Emitted(KEPT, from_batch(sent, stream, batch, returns))

        direct, in_batches = _streams(reduced, KEPT), _streams(self.blocks.union(reduced), *bundled)
        return direct.union(self.shuffle.reduce(in_batches, pass_back)) if bundled else direct

    def _by_range(self, *streams: int) -> DataFrame:
        """These streams, with any pieces for bundles cut again into pieces for ranges."""
        bundlings = self.bundlings

        def recut(stream: int, batch: int, payloads: Iterator[Any]) -> Iterator[Emitted]:
            pieces = bundlings[stream].recut(batch, (piece for _, pieces in payloads for piece in pieces))
            yield Emitted(stream, {range_id: (batch, in_range) for range_id, in_range in pieces.items()})

        blocks, bundled = _streams(self.blocks, *set(streams) - set(bundlings)), set(streams) & set(bundlings)
        return blocks.union(self.shuffle.reduce(_streams(self.blocks, *bundled), recut)) if bundled else blocks


@contextmanager
def count(
    frame: DataFrame, plan: CountPlan, *, reused: bool = False, needs_spark: str | None = None
) -> Iterator[Counted]:
    """Cut the frame into pieces for the plan. The result can be used until the `with` block ends.

    The workers read the frame's files themselves if they can, unless `needs_spark` gives a reason against it.
    `reused` caches the pieces on the executors' disks, so that several jobs share one scan.
    """
    with temporary_settings(frame.sparkSession, ENGINE_SETTINGS), ExitStack() as cleanup:
        rows = sampled_rows(frame, plan, needs_spark)
        ranges = [plan_ranges(rows.sample, plan, grouping) for grouping in plan.groupings]
        bundlings = {number: bundling for number, each in enumerate(ranges) if (bundling := bundled(each))}
        shuffle = cleanup.enter_context(mapreduce.fastest_shuffle(frame, max(each.total for each in ranges)))
        blocks = rows.scanned(partial(_scan, plan, ranges, bundlings), shuffle)
        if reused or plan.kept or bundlings:
            persist(blocks, cleanup)
        yield Counted(blocks, plan, bundlings, rows.read_by, shuffle, cleanup)


def _scan(
    plan: CountPlan, ranges: list[Ranges], bundlings: Mapping[int, Bundling], batches: Batches, tally: Tally
) -> Iterator[Emitted]:
    for chunk_id, rows in zip(
        mapreduce.task_keys(), mapreduce.in_chunks(batches, partial(is_full, plan)), strict=False
    ):
        table, chunk = valid_rows(rows, plan, tally)
        if not len(table):
            continue
        every_grouping = []
        for number, grouping in enumerate(plan.groupings):
            groups = None if number in tally.overflowing else groups_of(table, grouping)
            if groups is None or len(groups.keys) > plan.most_groups:
                tally.overflowing.add(number)
                continue
            every_grouping.append(groups)
            hashes, bundling = groups.hashes(), bundlings.get(number)
            tally.saw_groups(number, hashes)
            pieces = cut(chunk, groups, hashes, plan, bundling.bundles if bundling else ranges[number])
            if bundling:
                pieces = {bundling.batch(bundle, chunk_id): each for bundle, each in pieces.items()}
            yield Emitted(number, {key: (chunk_id, each) for key, each in pieces.items()})
        if plan.kept:
            yield Emitted(KEPT, {chunk_id: kept_chunk(chunk_id, table, chunk, every_grouping, plan)})
    yield Emitted(TALLIES, {0: tally})


def _added(first: list[Floats], second: list[Floats]) -> list[Floats]:
    return list(map(np.add, first, second, strict=True))


def _streams(blocks: DataFrame, *streams: int) -> DataFrame:
    return blocks.where(F.col("stream").isin(*streams))


def _apart(payloads: Iterator[Any]) -> tuple[list[Any], Returns]:
    """The scan's payloads, which are tuples, and what has been returned, which is in lists."""
    received = list(payloads)
    returned = (each for payload in received if isinstance(payload, list) for each in payload)
    return [payload for payload in received if isinstance(payload, tuple)], Returns(returned)
