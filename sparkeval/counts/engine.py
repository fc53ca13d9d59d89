"""The Spark jobs: one scan that cuts rows into pieces, then a shuffle that brings each range's pieces together."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkeval.counts.cells import CELLS, RUNS, TALLIES, held_back, packed, quicken_next_task, unpacked
from sparkeval.counts.pieces import cut, merge
from sparkeval.counts.placements import Placements, answers
from sparkeval.counts.plan import Plan, Series
from sparkeval.counts.ranges import Ranges, plan_ranges
from sparkeval.counts.runs import TIMES, Run, gather, groups_of, usable
from sparkeval.counts.sampling import draw, if_heavily_tied
from sparkeval.counts.tally import Tally
from sparkeval.metrics.counts import Counts, Floats
from sparkeval.session import temporary_settings

# With any other byte limit Spark measures the batch after every row, which triples the time to reach Python.
SETTINGS = {
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "65536",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
}

Summary = TypeVar("Summary")
Keep = Callable[[Run], object] | None


@dataclass(frozen=True)
class Counted:
    """A frame cut into pieces. Each method is one Spark job on them."""

    cells: DataFrame
    plan: Plan

    def summarise(
        self, groupings: Collection[int], summary: Callable[[Series, Counts], Summary]
    ) -> tuple[list[tuple[Series, Summary]], Tally]:
        """Call `summary` where each range of each series lies, and collect what it returns, which must be small."""

        def of_range(cells: pa.Table) -> pa.Table:
            stream = cells["stream"][0].as_py()
            return _table(packed(stream, {0: _total(cells) if stream == TALLIES else list(summaries(stream, cells))}))

        def summaries(grouping: int, cells: pa.Table) -> Iterator[tuple[Series, Summary]]:
            with np.errstate(all="ignore"):
                for ranking, key, counts in merge(piece for _, pieces in unpacked(cells) for piece in pieces):
                    series = Series(ranking, grouping, key)
                    yield series, summary(series, counts)

        found: list[tuple[Series, Summary]] = []
        tally = Tally()
        for content in unpacked(_by_address(self._streams(TALLIES, *groupings), of_range).toArrow()):
            if isinstance(content, Tally):
                tally = content
            else:
                found += content
        return found, tally

    def sum_over_runs(
        self, sums: Callable[[Any, Placements], Floats], thresholds: Mapping[int, float | None] | None
    ) -> Floats:
        """Add up `sums` over what was kept of each run. Given each ranking's threshold, it gets placements too."""

        def of_range(cells: pa.Table) -> pa.Table:
            return _table(packed(RUNS, answers(list(unpacked(cells)), thresholds or {})))

        def of_run(cells: pa.Table) -> pa.Table:
            contents = list(unpacked(cells))
            ((kept,),) = (content for content in contents if isinstance(content, tuple))
            received = (answer for content in contents if isinstance(content, list) for answer in content)
            return _table(packed(RUNS, {0: sums(kept, Placements(received))}))

        runs = self._streams(RUNS)
        if thresholds is not None:
            runs = runs.union(_by_address(self._streams(self.plan.groupings.index(())), of_range))
        return np.asarray(np.sum(list(unpacked(_by_address(runs, of_run).toArrow())), axis=0))

    def _streams(self, *streams: int) -> DataFrame:
        return self.cells.where(F.col("stream").isin(*streams))


@contextmanager
def count(frame: DataFrame, plan: Plan, *, reused: bool = False, keep: Keep = None) -> Iterator[Counted]:
    """Cut the frame into pieces for the plan.

    `reused` keeps the pieces on the executors' disks, so that several jobs share one scan. `keep` says what else to
    keep of each run of rows, for `sum_over_runs`.
    """
    with temporary_settings(frame.sparkSession, SETTINGS):
        sample = draw(frame.select(*plan.scores, *plan.keys, *filter(None, [plan.weight])))
        if distinct := if_heavily_tied(sample):
            # Spark counts repeats far faster than it hands them to Python.
            frame, sample = frame.groupBy(frame.columns).agg(F.count("*").cast("double").alias(TIMES)), distinct
        ranges = [plan_ranges(sample, plan, grouping) for grouping in plan.groupings]

        def scan(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            yield from held_back(_scan(batches, plan, ranges, keep))
            quicken_next_task()

        cells = frame.mapInArrow(scan, CELLS)
        if not (reused or keep):
            yield Counted(cells, plan)
            return
        cells.persist(StorageLevel.DISK_ONLY)
        try:
            yield Counted(cells, plan)
        finally:
            cells.unpersist()


def _scan(batches: Iterable[pa.RecordBatch], plan: Plan, ranges: list[Ranges], keep: Keep) -> Iterator[Any]:
    task = TaskContext.get()
    tally = Tally()
    for run_id, gathered in enumerate(gather(batches), start=(task.partitionId() if task else 0) << 32):
        table, run = usable(gathered, plan, tally)
        if not len(table):
            continue
        for number, grouping in enumerate(plan.groupings):
            groups = groups_of(table, grouping) if number not in tally.overflowing else None
            if groups is None or len(groups.keys) > plan.most_groups:
                tally.overflowing.add(number)
                continue
            hashes = groups.hashes()
            tally.saw_groups(number, hashes)
            pieces = cut(run, groups, hashes, plan, ranges[number])
            yield packed(number, {address: (run_id, own) for address, own in pieces.items()})
        if keep:
            yield packed(RUNS, {run_id: (keep(run),)})
    yield packed(TALLIES, {0: tally})


def _total(cells: pa.Table) -> Tally:
    total = Tally()
    for tally in unpacked(cells):
        total.add(tally)
    return total


def _by_address(cells: DataFrame, apply: Callable[[pa.Table], pa.Table]) -> DataFrame:
    return cells.groupBy("stream", "address").applyInArrow(apply, CELLS)


def _table(batch: pa.RecordBatch) -> pa.Table:
    quicken_next_task()
    return pa.Table.from_batches([batch])
