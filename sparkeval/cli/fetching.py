"""Print a query's rows in order, in memory that does not grow with their number."""

import pickle
from collections.abc import Iterator
from contextlib import ExitStack

from pyspark.sql import DataFrame, functions as F

from sparkeval.cli.formatting import formatted
from sparkeval.cli.printing import print_blocks, print_rows
from sparkeval.cli.values import for_arrow, rows_of
from sparkeval.progress import log
from sparkeval.spark.errors import as_input_error
from sparkeval.spark.frames import persist
from sparkeval.spark.mapreduce import Batches, Emitted, map_partitions, task_keys
from sparkeval.spark.settings import temporary_settings

MOST_ROWS_IN_A_TABLE = 1_000
MOST_ROWS_AT_ONCE = 10_000
BYTES_PER_FETCH = 16 << 20
# Each cached row is the text of a whole batch, and Spark would hold 10,000 of them in memory at a time.
STREAMING_SETTINGS = {
    "spark.sql.inMemoryColumnarStorage.batchSize": "1",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
}


@as_input_error("The query failed")
def print_frame(frame: DataFrame, form: str) -> None:
    if not frame.columns:
        return
    limit = MOST_ROWS_IN_A_TABLE if form == "table" else MOST_ROWS_AT_ONCE
    first = for_arrow(frame.limit(limit + 1)).toArrow()
    if len(first) > limit and form != "table":
        _stream(frame, form)
        return
    if len(first) > limit:
        log.warning("These are the first %s rows. --format csv or json prints them all.", f"{limit:,}")
    rows = [row for batch in first.to_batches() for row in rows_of(batch, frame.schema)]
    print_rows(frame.columns, rows[:limit], form)


def _stream(frame: DataFrame, form: str) -> None:
    """Print a large result. The executors first write all of it to their disks, so a failed query prints nothing."""
    schema = frame.schema

    def format_batches(batches: Batches) -> Iterator[Emitted]:
        for key, batch in zip(task_keys(), filter(len, batches), strict=False):
            yield Emitted(0, {key: formatted(schema.names, rows_of(batch, schema), form)})

    with temporary_settings(frame.sparkSession, STREAMING_SETTINGS), ExitStack() as cleanup:
        blocks = map_partitions(for_arrow(frame), format_batches)
        persist(blocks, cleanup)
        size = blocks.agg(F.sum(F.octet_length("payload"))).collect()[0][0] or 0
        # The driver fetches a whole partition at a time, so the partitions are made small.
        small = blocks.repartitionByRange(size // BYTES_PER_FETCH + 1, "key").sortWithinPartitions("key")
        print_blocks(frame.columns, (pickle.loads(block.payload) for block in small.toLocalIterator()), form)
