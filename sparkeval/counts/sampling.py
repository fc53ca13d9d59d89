"""A sample of the rows. It decides how the work is partitioned and where bands end, but never affects a count."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, functions as F

from sparkeval.direct.files import Files, reason
from sparkeval.direct.reading import Reader
from sparkeval.direct.splitting import Part
from sparkeval.spark.mapreduce import Emitted, Shuffle, collect_payloads, task_keys
from sparkeval.spark.plans import NeedsSpark

SAMPLE_RATE = 1 / 2048
MOST_SAMPLED_VALUES = 1 << 21
FEWEST_ROWS_TO_DETECT_TIES, MOST_UNTIED = 500, 0.05
# A smaller file is opened only by chance, and then gives more of its rows to make up for the others.
SMALL_FILE_BYTES, LEAST_CHANCE = 256 << 10, 1 / 16


class Sample(NamedTuple):
    rows: pa.Table
    rate: float
    skips_files: bool = False


def draw(frame: DataFrame, rate: float | None = None) -> Sample:
    """Draw a uniform sample of bounded size, without counting the rows first."""
    rate = rate or SAMPLE_RATE
    most = MOST_SAMPLED_VALUES // len(frame.columns)
    drawn = frame.withColumn("draw", F.rand(0)).where(F.col("draw") < rate)
    rows = drawn.orderBy("draw").limit(most).toArrow()
    return Sample(rows.drop_columns("draw"), rate if len(rows) < most else rows["draw"][-1].as_py())


def draw_from_files(files: Files, rate: float | None = None) -> Sample:
    """Like `draw`, in the workers. Raises NeedsSpark if one of them cannot read its files."""
    most = max(MOST_SAMPLED_VALUES // len(files.reader.output) // len(files.tasks), 1)
    drawn = list(
        collect_payloads(files.map(partial(_draw_in_task, files.reader, rate or SAMPLE_RATE, most), Shuffle()))
    )
    if refusals := [each for each in drawn if isinstance(each, str)]:
        raise NeedsSpark(refusals[0])
    if not drawn:
        return Sample(pa.table(dict.fromkeys(files.reader.output, pa.array([], pa.float64()))), SAMPLE_RATE)
    rate = min(each.rate for each in drawn)
    rows = pa.concat_tables(each.rows[: round(len(each.rows) * rate / each.rate)] for each in drawn)
    return Sample(rows, rate, any(part.file.size < SMALL_FILE_BYTES for parts in files.tasks for part in parts))


def _draw_in_task(reader: Reader, rate: float, most: int, parts: list[Part]) -> Iterator[Emitted]:
    """Emit a sample of at most `most` rows in random order, or else why the files cannot be read."""
    random = np.random.default_rng(next(task_keys()))

    def thinned(chance: float, rows: pa.RecordBatch) -> pa.RecordBatch:
        return rows.take(random.integers(len(rows), size=random.binomial(len(rows), min(rate / chance, 1))))

    batches: list[pa.RecordBatch] = []
    try:
        for part in parts:
            if random.random() < (chance := max(min(part.file.size / SMALL_FILE_BYTES, 1), LEAST_CHANCE)):
                batches += filter(len, reader.batches(part, partial(thinned, chance)))
    except Exception as error:
        yield Emitted(0, {0: reason(error)})
        return
    if batches:
        rows = pa.concat_batches(batches)
        kept = pa.table(rows.take(random.permutation(len(rows))[:most]))
        yield Emitted(0, {0: Sample(kept, rate * len(kept) / len(rows))})


def if_heavily_tied(sample: Sample) -> Sample | None:
    """The sample's distinct rows if nearly all rows of the data are repeats, and otherwise None.

    This is the Good-Turing estimate: the share of sampled rows seen once estimates the share of rows not seen at all.
    """
    rows = sample.rows
    if len(rows) < FEWEST_ROWS_TO_DETECT_TIES:
        return None
    distinct = rows.group_by(rows.column_names, use_threads=False).aggregate([([], "count_all")])
    seen_once = pc.sum(pc.equal(distinct["count_all"], 1)).as_py()
    return Sample(distinct, sample.rate) if seen_once <= MOST_UNTIED * len(rows) else None
