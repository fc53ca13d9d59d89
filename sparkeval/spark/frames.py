"""Create Spark frames from rows on the driver, and cache frames."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext

import pandas as pd
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from sparkeval.spark import private
from sparkeval.spark.dtypes import SCALAR_TYPES, arrow_column
from sparkeval.spark.settings import is_one_jvm, setting, temporary_settings, unless_refused
from sparkeval.tables import SCHEMAS

ARROW_TYPES = SCALAR_TYPES | {
    "array<string>": pa.list_(pa.string()),
    "array<double>": pa.list_(pa.float64()),
    "map<string,string>": pa.map_(pa.string(), pa.string()),
    "map<string,double>": pa.map_(pa.string(), pa.float64()),
}

# Spark ML needs the rest, for the copy of the rows that each fit caches.
MOST_OF_THE_MEMORY = 0.4
# Spark embeds up to 48 MB of local rows in the query plan, which slows every planning step.
MOST_ROWS_IN_A_PLAN = 10_000
AS_BATCHES = {
    "spark.sql.execution.arrow.localRelationThreshold": "0",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "500000",
}


def result_rows(table: str, rows: pd.DataFrame) -> pa.Table:
    """The rows in a result table's schema, with its comments. NaN values and missing columns become NULL."""
    fields, columns = [], []
    for name, sql_type, comment in SCHEMAS[table].fields:
        kind, given = ARROW_TYPES[sql_type], name in rows and rows[name].notna().any()
        fields.append(pa.field(name, kind, metadata={"comment": comment}))
        columns.append(pa.array(rows[name], kind, from_pandas=True) if given else pa.nulls(len(rows), kind))
    return pa.table(columns, schema=pa.schema(fields))


def result_frame(spark: SparkSession, table: str, rows: pd.DataFrame) -> DataFrame:
    """`result_rows` as a Spark frame, without `run_id`."""
    typed = result_rows(table, rows)
    return from_arrow(spark, typed.select([name for name in typed.column_names if name != "run_id"]))


def from_pandas(spark: SparkSession, rows: pd.DataFrame, needed: Callable[[object], bool] | None = None) -> DataFrame:
    """Convert a pandas frame of any dtypes. NaN becomes NULL, and so does each column whose name fails `needed`."""
    columns = [
        arrow_column(values) if needed is None or needed(name) else pa.nulls(len(rows), pa.bool_())
        for name, values in rows.items()
    ]
    table = pa.table(columns, names=[str(name) for name in rows.columns])
    # Spark would read a timestamp without a zone in the session's zone, but in files we read it as UTC.
    zoneless = spark.conf.get("spark.sql.session.timeZone") not in ("UTC", "Etc/UTC")
    return from_arrow(spark, table, from_arrow_schema(table.schema, prefer_timestamp_ntz=zoneless))


def from_arrow(spark: SparkSession, table: pa.Table, schema: StructType | None = None) -> DataFrame:
    if len(table) <= MOST_ROWS_IN_A_PLAN:
        return spark.createDataFrame(table, schema)
    with temporary_settings(spark, AS_BATCHES):
        return spark.createDataFrame(table, schema)


def is_local(frame: DataFrame) -> bool:
    """Whether the frame's session runs in one JVM."""
    return is_one_jvm(setting(frame.sparkSession, "spark.master"))


def in_this_jvm(frame: DataFrame) -> bool:
    """Whether the frame's tasks run in the JVM that this process is attached to, and so on this machine."""
    return private.reaches_jvm(frame) and is_local(frame)


def _drives_a_cluster(frame: DataFrame) -> bool:
    return private.reaches_jvm(frame) and not is_local(frame)


def outgrows_memory(frame: DataFrame, size: float) -> bool:
    """Whether `size` bytes would take much of the memory that the executors have for cached data."""
    return private.reaches_jvm(frame) and size > MOST_OF_THE_MEMORY * private.storage_memory(frame)


def cached(frame: DataFrame, *, on_disk: bool = False) -> DataFrame:
    """Compute the frame now, and keep it until it is released or garbage-collected.

    Rows that outgrow memory are better kept `on_disk`. Spark would otherwise load and evict them again in every scan.
    """
    level = StorageLevel.DISK_ONLY if on_disk else StorageLevel.MEMORY_AND_DISK_DESER
    # A local checkpoint would be lost if an executor died.
    if _drives_a_cluster(frame):
        return private.cached_rows(frame, level)
    with nullcontext() if private.reaches_jvm(frame) else unless_refused():
        if is_local(frame):
            return frame.localCheckpoint(storageLevel=level)
        frame.persist(level).count()
    return frame


def persist(frame: DataFrame, cleanup: ExitStack, level: StorageLevel = StorageLevel.DISK_ONLY) -> None:
    """Keep the frame's rows from their first use until the `cleanup`, where the host allows that."""
    with unless_refused():
        cleanup.callback(frame.persist(level).unpersist)


def release(*frames: DataFrame) -> None:
    """Free what `cached` kept. The frames stay readable, so a local checkpoint is left for the garbage collector."""
    for frame in frames:
        with unless_refused():
            frame.unpersist()
        if _drives_a_cluster(frame):
            private.drop_cached_rows(frame)


def without_plan(frame: DataFrame) -> DataFrame:
    """The same rows. A sort of them would otherwise send the whole plan, with any models in it, to every later task."""
    return private.without_plan(frame) if _drives_a_cluster(frame) else frame
