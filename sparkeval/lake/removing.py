"""Delete runs, remove the remains of unfinished or damaged ones, and compact the result tables."""

from collections.abc import Collection

from pyspark.sql import SparkSession

from sparkeval import storage
from sparkeval.lake import damage, delta_log, finished, replacing
from sparkeval.lake.stores import Stores, for_each_table
from sparkeval.lake.writing import delta_defaults, execute, in_sql, require_delta
from sparkeval.progress import step
from sparkeval.spark.settings import temporary_settings
from sparkeval.tables import MONITOR_TABLES, SCHEMAS, TABLES

# By default VACUUM lists a table's folder in 200 tasks, and OPTIMIZE makes files too large to skip.
COMPACTION_SETTINGS = {
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "4",
    "spark.databricks.delta.optimize.maxFileSize": str(64 * 2**20),
    "spark.databricks.delta.optimize.minFileSize": str(16 * 2**20),
}


def delete_runs(lake: Stores, spark: SparkSession, run_ids: Collection[str]) -> None:
    require_delta(lake, spark)
    with replacing.write_lock(lake), delta_defaults(spark), step("Deleting"):
        erase(lake, spark, run_ids)


def erase(lake: Stores, spark: SparkSession, run_ids: Collection[str]) -> None:
    """Remove the rows and files of these runs and of unfinished ones. The caller holds the lock.

    A damaged table is repaired if no remaining run has lost rows in it, and is otherwise left as it is.
    """
    for run_id in run_ids:
        lake.files.mark_pending(run_id)
    path = lake.tables.path("runs")
    try:
        table = delta_log.intact(path)
    except delta_log.DamagedTable:
        damage.repair(path)
        table = delta_log.delta_table(path)
    runs = finished.listed_runs(lake, table)
    if delta_log.holds_any(table, run_ids):
        lake.tables.delete(spark, "runs", delta_log.run_filter(run_ids))
    kept = runs[~runs["run_id"].isin(run_ids)]
    marked = lake.files.pending()
    removed_ids = set(marked) - set(kept["run_id"])

    def clean_table(name: str) -> bool:
        path, kept_ids = lake.tables.path(name), finished.runs_with_rows(kept, name)
        try:
            if delta_log.holds_any(finished.checked_table(lake, name, kept), removed_ids):
                lake.tables.delete(spark, name, delta_log.run_filter(removed_ids))
        except delta_log.DamagedTable:
            if damage.affected_runs(path, kept_ids):
                return False
            damage.repair(path)
            # The lost commit may be the one that deleted some other run's rows.
            if delta_log.is_delta(path):
                lake.tables.delete(spark, name, f"NOT {delta_log.run_filter(kept_ids)}")
        return True

    done = all(for_each_table(clean_table, [name for name in TABLES if name != "runs"]).values())
    for name, schema in MONITOR_TABLES.items() if removed_ids else ():
        if delta_log.holds_any(delta_log.delta_table(lake.tables.path(name)), removed_ids, schema.key):
            lake.tables.delete(spark, name, delta_log.run_filter(removed_ids, schema.key))
    for run_id in removed_ids:
        lake.files.remove_run(run_id)
    for run_id in marked if done else []:
        lake.files.unmark_pending(run_id)


def compact(lake: Stores, spark: SparkSession) -> None:
    if not storage.names_in(f"{lake.root}/results") and not lake.files.pending():
        return
    require_delta(lake, spark)
    with (
        replacing.write_lock(lake) as confirm,
        delta_defaults(spark),
        temporary_settings(spark, COMPACTION_SETTINGS),
        step("Compacting"),
    ):
        try:
            finished.snapshot(lake, TABLES)
        except damage.DamagedResults as error:
            if error.run_ids:
                raise
        erase(lake, spark, [])

        def compact_table(table: str) -> None:
            for command in ("OPTIMIZE", "VACUUM"):
                confirm()
                execute(spark, f"{command} {in_sql(lake.tables.path(table))}")

        # VACUUM would delete the files that are missing from a damaged table's log, so the tables are checked again.
        tables = finished.snapshot(lake, SCHEMAS).tables
        for_each_table(compact_table, [name for name, table in tables.items() if table])
