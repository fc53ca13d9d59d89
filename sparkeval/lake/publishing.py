"""Add a run to the lake, so that no reader ever sees it partly written."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from sparkeval import storage
from sparkeval.credentials import without_secrets
from sparkeval.errors import InputError, SparkevalError
from sparkeval.lake import delta_log, finished, replacing, writing
from sparkeval.lake.file_store import FileStore
from sparkeval.lake.names import checked
from sparkeval.lake.removing import erase
from sparkeval.lake.stores import TABLE_THREADS, Stores, for_each_table
from sparkeval.progress import step
from sparkeval.tables import FORMAT_VERSION, TABLES


@contextmanager
def publishing(
    lake: Stores,
    spark: SparkSession,
    run: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame | DataFrame],
    replace: bool = False,
) -> Iterator[FileStore]:
    """Write a run's tables while the block saves its models and report, and then write its row in `runs`.

    `run` is that row without `finished_at`, `tables` and `format_version`. Yields the file store to save to, which for
    a replacement is the draft's. Raises InputError if the run's id is unsafe, or is taken and `replace` is not set,
    and SparkevalError if the disk is full or read-only.
    """
    run_id = checked("run id", run["run_id"])
    filled = {name: rows for name, rows in tables.items() if not (isinstance(rows, pd.DataFrame) and rows.empty)}
    lake.files.require_writable()
    with replacing.write_lock(lake) as confirm, writing.delta_defaults(spark), step("Writing the results"):
        found = finished.check_run_id(lake, run_id, replace, run.get("kind"))
        from_spark = not all(isinstance(rows, pd.DataFrame) for rows in filled.values())
        if from_spark or not all(
            delta_log.can_write(lake.tables.path(name), each) for name, each in found.tables.items()
        ):
            writing.require_delta(lake, spark)
        if is_replacement := run_id in found.run_ids:
            _prepare_swap(lake, spark, found, run_id, [*filled, "runs"])
            into = replacing.draft(lake, run_id)
        else:
            has_rows = any(delta_log.holds_any(table, [run_id]) for table in found.tables.values())
            if has_rows or run_id in lake.files.pending():
                writing.require_delta(lake, spark)
                erase(lake, spark, [run_id])
            lake.files.mark_pending(run_id)
            into = lake
        try:
            with ThreadPoolExecutor(TABLE_THREADS) as pool:
                appends = [pool.submit(into.tables.append, spark, run_id, *table) for table in filled.items()]
                yield into.files
                for append in appends:
                    append.result()
            confirm()
            into.tables.append(spark, run_id, "runs", _row(run, sorted(filled)))
        except Exception:
            if is_replacement:
                with suppress(SparkevalError):
                    storage.remove(into.root)
            raise
        if is_replacement:
            confirm()
            replacing.mark_ready(into)
            replacing.finish(lake, confirm)
        else:
            lake.files.unmark_pending(run_id)


def _row(run: Mapping[str, Any], tables: list[str]) -> pd.DataFrame:
    row = dict(run) | {key: without_secrets(run[key]) for key in ("source", "config") if run.get(key)}
    return pd.DataFrame([row | {"finished_at": datetime.now(UTC), "tables": tables, "format_version": FORMAT_VERSION}])


def _prepare_swap(lake: Stores, spark: SparkSession, found: finished.Snapshot, run_id: str, names: list[str]) -> None:
    """Make sure that a swap cannot fail halfway: every table and column exists, and every table allows deletes."""
    for name, table in found.tables.items():
        if table and table.metadata().configuration.get("delta.appendOnly", "").lower() == "true":
            raise InputError(
                f"The run {run_id!r} cannot be replaced, because {lake.tables.path(name)} has the property "
                "delta.appendOnly. Unset that, or choose another id."
            )

    def create_if_missing(name: str) -> None:
        table = found.tables[name]
        if table is None or set(TABLES[name].columns) - {field.name for field in table.schema().fields}:
            lake.tables.append(spark, run_id, name, pd.DataFrame())

    for_each_table(create_if_missing, names)
