"""The lake's public methods. Spark is imported only where it is used, so that listing runs is fast."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

import pandas as pd
lazy from pyspark.sql import DataFrame, SparkSession

from sparkeval.errors import InputError, unknown
from sparkeval.lake import delta_log, finished
from sparkeval.lake.stores import Stores
from sparkeval.tables import MONITOR_TABLES, SCHEMAS
lazy from sparkeval.lake import catalog
lazy from sparkeval.lake.datasets import write_dataset
lazy from sparkeval.lake.querying import sql
lazy from sparkeval.lake.removing import compact, delete_runs
lazy from sparkeval.spark.session import spark_session

MODES = ("create", "append", "overwrite")


def _also_with_the_session_first[**Arguments, Output](
    method: Callable[Arguments, Output],
) -> Callable[Arguments, Output]:
    """`lake.sql(spark, query)` is the same as `lake.sql(query, spark=spark)`."""

    @wraps(method)
    def either(*given: Any, **named: Any) -> Output:
        if len(given) > 1 and type(given[1]).__name__ == "SparkSession":
            given, named = (given[0], *given[2:]), named | {"spark": given[1]}
        return method(*given, **named)

    return either


class Lake(Stores):
    """A folder, on any storage that Spark reaches, that holds datasets, result tables, models and reports.

    With a `database`, whatever is written also shows as tables in that database of Spark's catalog. The path defaults
    to the lake that the database shows, then to `SPARKEVAL_LAKE`, and then to `./lake`. Creating one writes nothing.
    A method that takes `spark` uses the running session by default, or starts one.
    """

    def runs(self) -> pd.DataFrame:
        """Every finished run and monitor, newest first. Every method raises SparkevalError for a damaged table."""
        return finished.snapshot(self, columns="*").runs

    def read_run(self, run_id: str | None = None, tables: Collection[str] = ()) -> dict[str, pd.DataFrame]:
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
        catalog.claim(self, [name])
        write_dataset(self, frame, name, mode)
        catalog.update(self, f"The dataset {name!r}", name)

    @_also_with_the_session_first
    def sql(self, query: str, *, spark: SparkSession | None = None) -> DataFrame:
        """Run Spark SQL. The tables that it names become temporary views. Raises InputError for a bad query."""
        return sql(self, spark or spark_session(self.root), query)

    @_also_with_the_session_first
    def register(self, database: str, *, spark: SparkSession | None = None) -> list[str]:
        """Create a permanent view of each table in a database of the session's catalog. Returns the views' names."""
        return catalog.register(self, database, spark)

    @_also_with_the_session_first
    def delete_runs(self, run_ids: str | Collection[str], *, spark: SparkSession | None = None) -> None:
        """Remove these runs' rows, models and reports. Raises InputError, removing nothing, for an unknown id."""
        run_ids = [run_ids] if isinstance(run_ids, str) else run_ids
        finished.check_deletable(self, run_ids)
        delete_runs(self, spark or spark_session(self.root), run_ids)

    @_also_with_the_session_first
    def compact(self, *, spark: SparkSession | None = None) -> None:
        """Remove what killed jobs left behind, merge small files, and delete files that have been unused for a week."""
        compact(self, spark or spark_session(self.root))
