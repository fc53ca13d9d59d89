"""Spark SQL over the lake, showing finished runs only."""

import re
from secrets import token_hex

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from sparkeval import storage
from sparkeval.errors import InputError, unknown
from sparkeval.lake import delta_log, finished
from sparkeval.lake.names import SAFE_NAME, checked, sql_name
from sparkeval.lake.stores import Stores, for_each_table
from sparkeval.lake.writing import NO_SUBSTITUTION, execute, in_sql
from sparkeval.progress import log
from sparkeval.spark.columns import quoted
from sparkeval.spark.errors import as_input_error
from sparkeval.spark.settings import temporary_settings
from sparkeval.tables import SCHEMAS

# Spark spends about 10 ms on each file that it opens, however small.
MANY_FILES = 300


def sql(lake: Stores, spark: SparkSession, query: str) -> DataFrame:
    def is_mentioned(table: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(table)}(?!\w)", query, re.IGNORECASE) is not None

    datasets = _datasets(lake)
    _open_results(lake, spark, [table for table in SCHEMAS if is_mentioned(table)])
    for name in filter(is_mentioned, datasets):
        if delta_log.check_intact(datasets[name]):
            spark.read.format("delta").load(storage.for_spark(datasets[name])).createOrReplaceTempView(quoted(name))
    with as_input_error("The query failed"):
        try:
            return _without_substitution(spark, query)
        except AnalysisException as error:
            if error.getCondition() != "TABLE_OR_VIEW_NOT_FOUND":
                raise
            missing = (error.getMessageParameters() or {})["relationName"].replace("`", "")
            raise unknown("table", missing, [*SCHEMAS, *datasets]) from None


def register(lake: Stores, spark: SparkSession, database: str) -> list[str]:
    schema = quoted(checked("database name", database))
    found = finished.snapshot(lake, SCHEMAS)
    if not found.run_ids:
        raise InputError(f"The lake {lake.root} holds no runs to register. Make one, or name another lake.")
    finished_ids = f"(SELECT run_id FROM {in_sql(lake.tables.path('runs'))})"
    datasets = _datasets(lake).items()
    views = {name: in_sql(path) for name, path in datasets if name.isidentifier() and delta_log.check_intact(path)}
    for table, opened in found.tables.items():
        if opened is not None:
            only_finished = f"WHERE {SCHEMAS[table].key} IN {finished_ids}"
            views[table] = f"{in_sql(lake.tables.path(table))} {'' if table == 'runs' else only_finished}"
    with as_input_error(f"Cannot register the lake as {database!r}"):
        execute(spark, f"CREATE DATABASE IF NOT EXISTS {schema}")
        for name, rows in views.items():
            execute(spark, f"CREATE OR REPLACE VIEW {schema}.{quoted(name)} AS SELECT * FROM {rows}")
    in_memory = spark.conf.get("spark.sql.catalogImplementation") == "in-memory"
    if in_memory and spark.catalog.currentCatalog() == "spark_catalog":
        log.warning("This session's catalog ends with it. Set spark.sql.catalogImplementation=hive to keep the views.")
    return sorted(views)


def _without_substitution(spark: SparkSession, query: str) -> DataFrame:
    if "${" not in query:
        return spark.sql(query)
    with temporary_settings(spark, NO_SUBSTITUTION):
        rows = spark.sql(query)
        if not rows.columns:
            return rows
        # Spark Connect parses a query again at each use of its frame, and a view only once.
        view = f"sparkeval_query_{token_hex(8)}"
        rows.createTempView(view)
    return spark.table(view)


def _datasets(lake: Stores) -> dict[str, str]:
    names = filter(SAFE_NAME.fullmatch, lake.tables.datasets())
    return {sql_name(name): lake.tables.dataset_path(name) for name in names}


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
            rows = lake.tables.read(spark, table, pinned.version()).where(only_finished)
        rows.createOrReplaceTempView(table)

    with storage.accessing(lake.root, "read"):
        for_each_table(open_table, tables)
