"""One version of a Delta table as a Spark frame.

Delta takes longer to start than Spark itself, and then runs jobs to replay a table's log. delta-rs knows the files at
once, so Spark reads a small table that has no special features as plain Parquet.
"""

import json
import re

from deltalake.exceptions import DeltaProtocolError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sparkeval import storage
from sparkeval.lake import delta_log
from sparkeval.spark import private
from sparkeval.spark.settings import temporary_settings

# Spark opens every file that it is given. With more than these, Delta repays its start by skipping some.
MOST_FILES = 100
LISTED_ON_THE_DRIVER = {"spark.sql.sources.parallelPartitionDiscovery.threshold": str(MOST_FILES)}
# Spark would silently skip a file whose name starts with a dot or an underscore.
PLAIN_FILE = re.compile(r"[^\W_][\w.-]*\.parquet", re.ASCII)
# Delta leaves out a column that has no type, and keeps its own metadata to itself.
READ_DIFFERENTLY = ('"void"', '"delta.')


def read_version(spark: SparkSession, location: str, version: int) -> DataFrame:
    """The frame is only for reading. A write through it would bypass the table's log."""
    if private.reaches_jvm(spark) and (plain := _as_parquet(location, version)):
        schema, files = plain
        with temporary_settings(spark, LISTED_ON_THE_DRIVER):
            return spark.read.schema(schema).parquet(*files)
    return spark.read.format("delta").option("versionAsOf", version).load(storage.for_spark(location))


def _as_parquet(location: str, version: int) -> tuple[StructType, list[str]] | None:
    """The table's schema and files, or None unless those are all there is to it."""
    if storage.has_a_colon(location):
        return None
    try:
        table = delta_log.delta_version(location, version)
    except DeltaProtocolError:
        return None
    if not delta_log.is_plain(table):
        return None
    schema, names = table.schema().to_json(), [file.path for file in delta_log.data_files(table)]
    if not 0 < len(names) <= MOST_FILES or not all(map(PLAIN_FILE.fullmatch, names)):
        return None
    if any(mark in schema for mark in READ_DIFFERENTLY):
        return None
    files = [storage.literally(storage.for_spark(f"{location}/{name}")) for name in names]
    return StructType.fromJson(json.loads(schema)), files
