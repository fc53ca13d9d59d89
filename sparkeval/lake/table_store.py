"""A lake's Delta tables: the result tables and the datasets. Only the methods that take a session import Spark."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import pandas as pd
from deltalake import Schema
lazy from pyspark.sql import DataFrame, SparkSession, functions as F

from sparkeval import storage
from sparkeval.errors import unknown
from sparkeval.lake import delta_log
from sparkeval.lake.names import SAFE_NAME, checked, sql_name
from sparkeval.tables import SCHEMAS
lazy from sparkeval.lake.writing import execute, in_sql
lazy from sparkeval.spark.frames import result_frame, result_rows

# The oldest Delta protocol, which every engine can read.
READER_VERSION, WRITER_VERSION = 1, 2
RESULT_PROPERTIES = {
    "delta.minReaderVersion": str(READER_VERSION),
    "delta.minWriterVersion": str(WRITER_VERSION),
    "delta.enableDeletionVectors": "false",
    "delta.dataSkippingNumIndexedCols": "3",
    # In Spark, a checkpoint is a job for each table, which would double the cost of every tenth run.
    "delta.checkpointInterval": "50",
}
# Replacing a run moves its files, and S3 cannot move one of over 5 GB.
RESULT_OPTIONS = RESULT_PROPERTIES | {"mergeSchema": "true", "maxRecordsPerFile": "10000000"}


@dataclass(frozen=True)
class TableStore:
    """Table names are validated before they become part of a path."""

    root: str

    def path(self, table: str) -> str:
        if table not in SCHEMAS:
            raise unknown("result table", table, SCHEMAS)
        return f"{self.root}/results/{table}"

    def dataset_path(self, name: str) -> str:
        return f"{self.root}/datasets/{checked('table name', name)}"

    def datasets(self) -> list[str]:
        return [name for name in storage.names_in(f"{self.root}/datasets") if name[0].isalnum()]

    def datasets_in_sql(self) -> dict[str, str]:
        """Each dataset's path, by its name in SQL."""
        return {sql_name(name): self.dataset_path(name) for name in filter(SAFE_NAME.fullmatch, self.datasets())}

    def read(self, spark: SparkSession, table: str, version: int | None = None) -> DataFrame:
        """Every row of a result table, those of unfinished runs included."""
        reader = spark.read.format("delta")
        pinned = reader if version is None else reader.option("versionAsOf", version)
        return pinned.load(storage.for_spark(self.path(table)))

    def append(self, spark: SparkSession, run_id: str, table: str, rows: pd.DataFrame | DataFrame) -> None:
        """Add a run's rows to a result table, creating the table or any missing column.

        Rows on the driver are written without Spark, which takes seconds to start Delta and more for each commit.
        """
        self._write(spark, table, rows, run_id, None)

    def put(self, spark: SparkSession, monitor: str, table: str, rows: pd.DataFrame) -> None:
        """Make these rows a monitor's only ones in one of its tables, in one commit."""
        self._write(spark, table, rows, monitor, delta_log.run_filter([monitor], SCHEMAS[table].key))

    def _write(
        self, spark: SparkSession, table: str, rows: pd.DataFrame | DataFrame, run_id: str, replacing: str | None
    ) -> None:
        if isinstance(rows, pd.DataFrame):
            found = delta_log.delta_table(self.path(table))
            if delta_log.can_write(self.path(table), found):
                typed = result_rows(table, rows.assign(run_id=run_id))
                delta_log.append(self.path(table), found, typed, RESULT_PROPERTIES, replacing)
                return
        frame = result_frame(spark, table, rows).coalesce(1) if isinstance(rows, pd.DataFrame) else rows
        values = {name: F.col(name) for name in frame.columns} | {"run_id": F.lit(run_id)}
        columns = [
            # try_cast also makes a column nullable, so that one run's rows put no constraint on the next run's.
            values.get(name, F.lit(None)).try_cast(kind).alias(name, metadata={"comment": comment})
            for name, kind, comment in SCHEMAS[table].fields
        ]
        writer = frame.select(columns).write.format("delta").mode("append").options(**RESULT_OPTIONS)
        writer = writer.mode("overwrite").option("replaceWhere", replacing) if replacing else writer
        writer.save(storage.for_spark(self.path(table)))

    def delete(self, spark: SparkSession, table: str, condition: str) -> None:
        execute(spark, f"DELETE FROM {in_sql(self.path(table))} WHERE {condition}")


def default_definition(table: str) -> list[dict[str, Any]]:
    """The log actions with which sparkeval creates a result table."""
    schema = Schema.from_arrow(result_rows(table, pd.DataFrame()).schema).to_json()
    metadata = {"id": str(uuid4()), "format": {"provider": "parquet", "options": {}}, "schemaString": schema}
    return [
        {"protocol": {"minReaderVersion": READER_VERSION, "minWriterVersion": WRITER_VERSION}},
        {"metaData": metadata | {"partitionColumns": [], "configuration": RESULT_PROPERTIES}},
    ]
