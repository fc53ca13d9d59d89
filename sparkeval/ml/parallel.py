"""Many small fits at once, on rows that are computed once."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pyspark import inheritable_thread_target
from pyspark.sql import DataFrame, SparkSession

Item = TypeVar("Item")
Result = TypeVar("Result")

# A fit leaves the executors idle while the driver plans its next step, so more fits than cores pay.
THREADS = min(max(os.cpu_count() or 1, 4), 16)


def side_by_side(spark: SparkSession, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The work done on each item, in threads that keep the caller's job group and tags."""
    inheriting: Any = inheritable_thread_target(spark)
    pool = ThreadPoolExecutor(THREADS)
    try:
        return list(pool.map(inheriting(work), items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def materialised(frame: DataFrame) -> DataFrame:
    """The frame, computed now and kept until it is unpersisted or dropped.

    A checkpoint also spares each later job its plan, but it dies with a worker, so it is for one machine only.
    """
    master = frame.sparkSession.conf.get("spark.master", None) or ""
    if master.partition("[")[0] == "local":
        return frame.localCheckpoint()
    frame.persist().count()
    return frame
