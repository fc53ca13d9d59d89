"""The lake's public methods. Spark is imported only where it is used, so that listing runs is fast."""

from collections.abc import Collection

import pandas as pd
lazy from pyspark.sql import DataFrame, SparkSession

from sparkeval.errors import InputError, unknown
from sparkeval.lake import delta_log, finished
from sparkeval.lake.stores import Stores
from sparkeval.tables import MONITOR_TABLES, SCHEMAS
lazy from sparkeval.lake.datasets import write_dataset
lazy from sparkeval.lake.querying import register, sql
lazy from sparkeval.lake.removing import compact, delete_runs

MODES = ("create", "append", "overwrite")


class Lake(Stores):
    """A local folder or an `s3a://` prefix that holds datasets, result tables, models and reports.

    The path defaults to `SPARKEVAL_LAKE`, and then to `./lake`. Creating a `Lake` writes nothing.
    """

    def runs(self) -> pd.DataFrame:
        """Every finished run and monitor, newest first. Every method raises SparkevalError for a damaged table."""
        return finished.snapshot(self, columns="*").runs

    def read_run(self, run_id: str | None, tables: Collection[str] = ()) -> dict[str, pd.DataFrame]:
        """A run's or a monitor's rows by table: `runs`, and each of `tables` that it wrote to. None is the latest."""
        found = finished.snapshot(self, tables, "*")
        if found.runs.empty:
            raise finished.no_runs(self)
        run_id = found.run_ids[0] if run_id is None else run_id
        if run_id not in found.run_ids:
            raise unknown("run", run_id, found.run_ids)
        run = found.runs[found.runs["run_id"] == run_id].reset_index(drop=True)
        own = MONITOR_TABLES if run["kind"][0] == "monitor" else run["tables"][0]
        return {
            name: delta_log.select(table, "*", delta_log.run_filter([run_id], SCHEMAS[name].key))
            for name, table in found.tables.items()
            if table and name in own
        } | {"runs": run}

    def check_dataset(self, name: str, mode: str = "create") -> None:
        """Raise InputError if the name is unsafe, or the dataset exists and `mode` is `create`."""
        if mode not in MODES:
            raise unknown("mode", mode, MODES)
        if delta_log.is_delta(self.tables.dataset_path(name)) and mode == "create":
            raise InputError(
                f"The table {name!r} already exists. Choose another name, or give --append or --overwrite."
            )
        for other in self.tables.datasets():
            if other != name and other.lower() == name.lower():
                raise InputError(f"SQL cannot tell {name!r} from the table {other!r}. Choose another name.")
        finished.snapshot(self)  # Raises if a newer sparkeval wrote the lake.
        self.files.require_writable()

    def write_dataset(self, frame: DataFrame, name: str, mode: str = "create") -> None:
        """Write `datasets/NAME`. Raises InputError as `check_dataset` does, or if appended rows do not fit."""
        self.check_dataset(name, mode)
        write_dataset(self, frame, name, mode)

    def sql(self, spark: SparkSession, query: str) -> DataFrame:
        """Run Spark SQL. The tables that it names become temporary views. Raises InputError for a bad query."""
        return sql(self, spark, query)

    def register(self, spark: SparkSession, database: str) -> list[str]:
        """Create a permanent view of each table in a database of the session's catalog. Returns the views' names."""
        return register(self, spark, database)

    def delete_runs(self, spark: SparkSession, run_ids: Collection[str]) -> None:
        """Remove these runs' rows, models and reports. Raises InputError, removing nothing, for an unknown id."""
        delete_runs(self, spark, run_ids)

    def compact(self, spark: SparkSession) -> None:
        """Remove what killed jobs left behind, merge small files, and delete files that have been unused for a week."""
        compact(self, spark)
