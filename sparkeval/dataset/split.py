"""Assign rows to the test set and the folds. The result depends only on the data and the seed.

Rows are ranked on a hash within their class, so each share is exact to one row under any partitioning.
"""

from collections.abc import Collection, Mapping
from itertools import accumulate

from pyspark.sql import Column, DataFrame, Window, functions as F
from pyspark.sql.types import DataType

from sparkeval.dataset.config import SplitConfig
from sparkeval.dataset.rows import FOLD, LABEL, NEVER_HELD_OUT, ROW_ID
from sparkeval.spark.columns import column

CONTENT = "content"
GROUP = "group"
TIME = "time"
KEY = "key"

BUCKETS_PER_PARTITION = 64
# Each partition adds overhead to every step of a fit, so partitions are as large as a task can easily handle.
CELLS_PER_PARTITION, ROWS_PER_PARTITION = 8_000_000, 500_000


def partitions_for(rows: int, width: int) -> int:
    """The partition count for a table's size. It ignores the machine, because a forest's random draws depend on it."""
    more = max(rows * width // CELLS_PER_PARTITION, rows // ROWS_PER_PARTITION)
    # An odd number would leave cores idle in a job's last round of tasks.
    return 1 if not more else 2 * (more // 2 + 1)


def content_hash(frame: DataFrame, without: Collection[str] = ()) -> Column:
    """A hash that is equal for identical rows. Spark's hash skips NULLs, so their positions are hashed too."""
    values = [_hashable(column(field.name), field.dataType) for field in frame.schema if field.name not in without]
    return F.xxhash64(*values, *(value.isNull() for value in values))


def _hashable(value: Column, kind: DataType) -> Column:
    return value.cast("string") if any(word in kind.json() for word in ('"map"', '"variant"')) else value


def keyed(frame: DataFrame, seed: int, partitions: int) -> DataFrame:
    """Add `key`, a hash of `row_id`. A missing `row_id` is made of `content` and a number among identical rows."""
    if partitions == 1:
        # Every window that follows then needs no shuffle of its own.
        frame = frame.repartition(1)
    if ROW_ID not in frame.columns:
        frame = frame.withColumn(ROW_ID, row_id_from(CONTENT)).drop(CONTENT)
    return frame.withColumn(KEY, F.xxhash64(F.lit(seed), ROW_ID))


def row_id_from(content: str) -> Column:
    """The id of a row that has none, given the column of its `content_hash`."""
    occurrence = F.row_number().over(Window.partitionBy(content).orderBy(content))
    # The first call of `lower` would spend seconds building Unicode tables.
    digits = F.lpad(F.translate(F.hex(content), "ABCDEF", "abcdef"), 16, "0")
    return F.concat_ws("-", digits, occurrence)


def split_rows(frame: DataFrame, counts: Mapping[int, int], split: SplitConfig, partitions: int) -> DataFrame:
    """Add `fold`, stratified by `label`. `counts` has the number of rows of each label."""
    return _shuffled(_assign_folds(frame, counts, split, partitions))


def split_groups(frame: DataFrame, counts: Mapping[int, int], split: SplitConfig, seed: int, parts: int) -> DataFrame:
    """Add `fold`, the same for all rows of a `group`. Each group is stratified by the rarest class in it.

    A row with no group is a group of its own.
    """
    frame = frame.withColumn(GROUP, F.coalesce(GROUP, F.concat(F.lit("row "), ROW_ID)))
    rarity = F.lit([counts[label] for label in sorted(counts)])[F.col(LABEL).cast("int")]
    groups = frame.groupBy(GROUP).agg(F.min(F.struct(rarity, LABEL))[LABEL].alias(LABEL))
    sizes = {int(label): count for label, count in groups.groupBy(LABEL).count().collect()}
    folds = _assign_folds(groups.withColumn(KEY, F.xxhash64(F.lit(seed), GROUP)), sizes, split, parts).select(
        GROUP, FOLD
    )
    return _shuffled(frame.join(folds, GROUP, "inner").repartition(parts, KEY))


def split_time(frame: DataFrame, rows: int, span: tuple[float, float], split: SplitConfig, parts: int) -> DataFrame:
    """Add `fold`. The latest rows are the test set, and the rest form `folds + 1` periods. Ties stay together."""
    training = max(rows - round(rows * split.test), 1)
    ranks = ranked(frame.withColumn("stratum", F.lit(0)), "stratum", TIME, span, parts)
    period = F.floor(F.col("rank") * (split.folds + 1) / training) + NEVER_HELD_OUT
    folded = ranks.withColumn(FOLD, F.when(F.col("rank") < training, period).cast("int"))
    return _shuffled(folded.drop("stratum", "rank", TIME).repartition(parts, KEY))


def ranked(frame: DataFrame, stratum: str, order: str, span: tuple[float, float], partitions: int) -> DataFrame:
    """Add `rank`: the number of rows in the stratum with a lower `order`. `span` is the range of `order`.

    Each bucket of values is ranked separately and offset by the buckets below it, so no task holds a whole stratum.
    """
    if partitions == 1:
        within = Window.partitionBy(stratum).orderBy(order)
        return frame.repartition(1).withColumn("rank", F.rank().over(within).cast("long") - 1)
    width = (span[1] - span[0]) / (partitions * BUCKETS_PER_PARTITION) or 1.0
    bucketed = frame.withColumn("bucket", F.floor((F.col(order).cast("double") - span[0]) / width))
    below = Window.partitionBy(stratum).orderBy("bucket").rowsBetween(Window.unboundedPreceding, -1)
    offset = F.coalesce(F.sum("count").over(below), F.lit(0))
    offsets = bucketed.groupBy(stratum, "bucket").count().select(stratum, "bucket", offset.alias("offset"))
    joined = bucketed.join(F.broadcast(offsets), [stratum, "bucket"], "inner").repartition(partitions, "bucket")
    rank = F.col("offset") + F.rank().over(Window.partitionBy("bucket", stratum).orderBy(order)) - 1
    return joined.withColumn("rank", rank).drop("bucket", "offset")


def _assign_folds(units: DataFrame, counts: Mapping[int, int], split: SplitConfig, partitions: int) -> DataFrame:
    """The lowest keys of each class go to the test set. The rest go to the folds in rotation, class after class."""
    sizes = [counts.get(label, 0) for label in range(max(counts) + 1)]
    # Two rows or groups of each class must stay in training, or one fold's model would never see the class.
    tested = [max(min(round(size * split.test), size - 2), 0) for size in sizes]
    offsets = [0, *accumulate(size - held for size, held in zip(sizes, tested, strict=True))]
    label = F.col(LABEL).cast("int")
    index = F.col("rank") - F.lit(tested).cast("array<long>")[label]
    fold = F.when(index >= 0, (index + F.lit([each % split.folds for each in offsets])[label]) % split.folds)
    ranks = ranked(units, LABEL, KEY, (-(2.0**63), 2.0**63), partitions)
    return ranks.withColumn(FOLD, fold.cast("int")).drop("rank")


def _shuffled(frame: DataFrame) -> DataFrame:
    # The keys are hashed again, because sorting on the keys themselves would separate a rare class from the others.
    return frame.sortWithinPartitions(F.xxhash64(KEY), KEY).drop(KEY)
