"""Spark SQL over the lake, showing finished runs only."""

import re

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession

from sparkeval import storage
from sparkeval.errors import InputError, unknown
from sparkeval.lake import delta_log, finished
from sparkeval.lake.reading import read_version
from sparkeval.lake.stores import Stores, for_each_table
from sparkeval.lake.writing import planned
from sparkeval.progress import log
from sparkeval.spark.columns import quoted
from sparkeval.spark.errors import as_input_error
from sparkeval.tables import SCHEMAS

# Spark spends about 10 ms on each file that it opens, however small.
MANY_FILES = 300


def sql(lake: Stores, spark: SparkSession, query: str) -> DataFrame:
    def is_mentioned(table: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(table)}(?!\w)", query, re.IGNORECASE) is not None

    datasets = lake.tables.datasets_in_sql()
    _open_results(lake, spark, [table for table in SCHEMAS if is_mentioned(table)])
    for name in filter(is_mentioned, datasets):
        if delta_log.check_intact(datasets[name]):
            spark.read.format("delta").load(storage.for_spark(datasets[name])).createOrReplaceTempView(quoted(name))
    with as_input_error("The query failed"):
        try:
            return planned(spark, query)
        except AnalysisException as error:
            if error.getCondition() != "TABLE_OR_VIEW_NOT_FOUND":
                raise
            missing = (error.getMessageParameters() or {})["relationName"].replace("`", "")
            raise unknown("table", missing, [*SCHEMAS, *datasets]) from None
        except (Py4JJavaError, PySparkException) as error:
            # Spark takes a DELETE from a view of plain files for a fault of its own.
            if "Unexpected table relation" not in str(error):
                raise
            raise InputError("A query cannot change the results. Remove a run with `sparkeval delete`.") from None


def _open_results(lake: Stores, spark: SparkSession, tables: list[str]) -> None:
    found = finished.snapshot(lake, tables)
    opened, runs = found.tables, found.tables["runs"]
    if runs is not None and len(runs.file_uris()) > MANY_FILES:
        log.warning("The lake has many small files. `sparkeval compact` makes queries over many runs quicker.")

    def open_table(table: str) -> None:
        if (pinned := opened[table]) is None:
            nulls = [f"CAST(NULL AS {field.type}) AS {quoted(field.name)}" for field in SCHEMAS[table].fields]
            rows = spark.range(0).selectExpr(*nulls)
        else:
            only_finished = delta_log.run_filter(found.run_ids, SCHEMAS[table].key)
            rows = read_version(spark, lake.tables.path(table), pinned.version()).where(only_finished)
        rows.createOrReplaceTempView(table)

    with storage.accessing(lake.root, "read"):
        for_each_table(open_table, tables)
