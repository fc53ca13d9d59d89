"""The monitors' tables. A monitor has a row in `runs`, and its rows in these tables have its name in `monitor`."""

from collections.abc import Collection, Iterable

import pandas as pd
from deltalake import DeltaTable
lazy from pyspark.sql import SparkSession

from sparkeval.lake import delta_log
from sparkeval.lake.stores import Stores, for_each_table
from sparkeval.tables import MONITOR_TABLES


def opened(lake: Stores, names: Iterable[str]) -> dict[str, DeltaTable | None]:
    """Those of the named tables that are monitors'. Raises DamagedTable if one has lost a file."""
    own = [name for name in names if name in MONITOR_TABLES]
    return for_each_table(lambda name: delta_log.intact(lake.tables.path(name)), own)


def rows_of(lake: Stores, monitor: str, names: Iterable[str]) -> dict[str, pd.DataFrame]:
    """A monitor's rows in each of those tables that exists."""
    condition = delta_log.run_filter([monitor], "monitor")
    return {name: delta_log.select(table, "*", condition) for name, table in opened(lake, names).items() if table}


def remove(lake: Stores, spark: SparkSession, monitors: Collection[str]) -> None:
    """The caller holds the lock."""
    condition = delta_log.run_filter(monitors, "monitor")
    for name in MONITOR_TABLES if monitors else ():
        table = delta_log.delta_table(lake.tables.path(name))
        if table and not delta_log.select(table, "monitor", f"{condition} LIMIT 1").empty:
            lake.tables.delete(spark, name, condition)
