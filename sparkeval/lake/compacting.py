"""Keep a lake quick and small: one run leaves a small file in each table."""

from pyspark.sql import SparkSession

from sparkeval.lake import finished, storage
from sparkeval.lake.layout import Layout
from sparkeval.lake.publishing import erase, in_sql, side_by_side
from sparkeval.progress import step
from sparkeval.session import temporary_settings
from sparkeval.tables import TABLES

# By default VACUUM lists a table's folder in 200 tasks, and OPTIMIZE makes files too large to skip.
SETTINGS = {
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "4",
    "spark.databricks.delta.optimize.maxFileSize": str(64 * 2**20),
    "spark.databricks.delta.optimize.minFileSize": str(16 * 2**20),
}


def compact(lake: Layout, spark: SparkSession) -> None:
    def compact_table(table: str) -> None:
        spark.sql(f"OPTIMIZE {in_sql(lake.table_path(table))}").collect()
        spark.sql(f"VACUUM {in_sql(lake.table_path(table))}").collect()

    if not storage.names_in(f"{lake.root}/results") and not lake.pending():
        return
    with lake.writing(), temporary_settings(spark, SETTINGS), step("Compacting"):
        whole = finished.finish_times(lake)
        for run_id in whole.keys() & lake.pending():
            storage.remove(lake.pending_path(run_id))
        erase(lake, spark, lake.pending())
        side_by_side(compact_table, [table for table in TABLES if storage.is_delta(lake.table_path(table))])
