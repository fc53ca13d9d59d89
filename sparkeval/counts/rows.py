"""The two ways for rows to reach the engine: the workers read the files, or Spark hands the rows to them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame, functions as F

from sparkeval.counts.chunks import TIMES
from sparkeval.counts.plan import CountPlan
from sparkeval.counts.sampling import Sample, draw, draw_from_files, if_heavily_tied
from sparkeval.counts.tally import Tally
from sparkeval.direct.files import files_of, reason
from sparkeval.direct.reading import Reader
from sparkeval.direct.splitting import Part
from sparkeval.spark.mapreduce import Batches, Emitted, Shuffle
from sparkeval.spark.plans import NeedsSpark

type Scan = Callable[[Batches, Tally], Iterable[Emitted]]


class Rows(NamedTuple):
    """`scanned` applies a scan to each task's rows, as `Shuffle.map` does with a mapper."""

    sample: Sample
    scanned: Callable[[Scan, Shuffle], DataFrame]
    read_by: str


def sampled_rows(frame: DataFrame, plan: CountPlan, needs_spark: str | None) -> Rows:
    """Choose a way, and draw the sample. `needs_spark` is a reason that is already known to rule the workers out."""
    try:
        if not needs_spark:
            return _from_files(frame, plan)
    except NeedsSpark as why:
        needs_spark = str(why)
    sample = draw(frame.select(*plan.scores, *plan.keys, *filter(None, [plan.weight])))
    if not (plan.entity or plan.banded) and (distinct := if_heavily_tied(sample)):
        # Spark counts repeated rows far faster than it hands them to Python.
        frame, sample = frame.groupBy(frame.columns).agg(F.count("*").cast("double").alias(TIMES)), distinct

    def scanned(scan: Scan, shuffle: Shuffle) -> DataFrame:
        return shuffle.map(frame, lambda batches: scan(batches, Tally()))

    return Rows(sample, scanned, f"spark: {needs_spark}")


def sample_of(frame: DataFrame, rate: float, needs_spark: str | None) -> Sample:
    """A sample of all of the frame's columns, drawn in whichever way can read them."""
    with suppress(NeedsSpark):
        if not needs_spark:
            return draw_from_files(files_of(frame), rate)
    return draw(frame, rate)


def _from_files(frame: DataFrame, plan: CountPlan) -> Rows:
    files = files_of(frame)
    reader = files.reader

    def scanned(scan: Scan, shuffle: Shuffle) -> DataFrame:
        return files.map(lambda parts: scan(_read(reader, parts, tally := Tally()), tally), shuffle)

    # Planning a second scan takes less time than reading the columns that only the kept chunks need.
    sampled = files_of(frame.select(*plan.scores, *plan.keys)) if plan.entity or plan.banded else files
    return Rows(draw_from_files(sampled), scanned, "workers")


def _read(reader: Reader, parts: list[Part], tally: Tally) -> Iterator[pa.RecordBatch]:
    """An error is reported in the tally. If it failed the task, Spark would try again and log each attempt."""
    try:
        for part in parts:
            yield from reader.batches(part)
    except Exception as error:
        tally.needs_spark = reason(error)
