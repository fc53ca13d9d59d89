"""One version of a Delta table as a Spark frame.

Delta takes longer to start than Spark itself, and then runs jobs to replay a table's log. delta-rs knows the files at
once, so Spark reads a small table that has no special features as plain Parquet.
"""

import json
import re

from deltalake.exceptions import DeltaError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sparkeval import storage
from sparkeval.lake import delta_log
from sparkeval.spark import private
from sparkeval.spark.settings import temporary_settings

# Spark opens every file that it is given. With more than these, Delta repays its start by skipping some.
MOST_FILES = 100
# A table with a larger commit or checkpoint has too many files, and delta-rs would be slow to count them.
LARGEST_LOG_FILE = 1 << 20
LISTED_ON_THE_DRIVER = {"spark.sql.sources.parallelPartitionDiscovery.threshold": str(MOST_FILES)}
# Spark would silently skip a file whose name starts with a dot or an underscore.
PLAIN_FILE = re.compile(r"[^\W_][\w.-]*\.parquet", re.ASCII)
# Delta leaves out a column that has no type, keeps its own metadata to itself, and keeps a NOT NULL.
READ_DIFFERENTLY = ('"void"', '"delta.', '"nullable":false')


def read_version(spark: SparkSession, location: str, version: int) -> DataFrame:
    """The frame is only for reading. A write through it would bypass the table's log."""
    if private.reaches_jvm(spark) and (plain := _as_parquet(location, version)):
        schema, files = plain
        with temporary_settings(spark, LISTED_ON_THE_DRIVER):
            return spark.read.schema(schema).parquet(*files)
    return spark.read.format("delta").option("versionAsOf", version).load(storage.for_spark(location))


def _as_parquet(location: str, version: int) -> tuple[StructType, list[str]] | None:
    """The table's schema and files, or None unless those are all there is to it and none is damaged."""
    if storage.has_a_colon(location) or storage.needs_spark(location):
        return None
    if max(storage.sizes_in(f"{location}/_delta_log").values(), default=0) > LARGEST_LOG_FILE:
        return None
    try:
        table = delta_log.delta_version(location, version)
        is_plain, schema, files = delta_log.is_plain(table), table.schema().to_json(), delta_log.data_files(table)
    except DeltaError, delta_log.DamagedTable:
        # Delta knows more features than delta-rs does, and recovers from a lost checkpoint.
        return None
    if not (is_plain and 0 < len(files) <= MOST_FILES) or any(mark in schema for mark in READ_DIFFERENTLY):
        return None
    # Spark would silently skip a file that has been emptied, where Delta fails.
    if not all(PLAIN_FILE.fullmatch(file.path) for file in files) or delta_log.lost_files(location, files):
        return None
    paths = [storage.literally(storage.for_spark(f"{location}/{file.path}")) for file in files]
    return StructType.fromJson(json.loads(schema)), paths
