"""Put a refresh's rows in place of those of the same windows, and publish the monitor."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

from sparkeval import storage
from sparkeval.errors import SparkevalError
from sparkeval.lake import Lake, finished
from sparkeval.lake.publishing import publishing
from sparkeval.lake.stores import for_each_table
from sparkeval.monitoring.refreshing import Refreshed
from sparkeval.monitoring.state import MonitorState, mark_unfinished
from sparkeval.monitoring.subject import WINDOW
from sparkeval.monitoring.windows import Calendar
from sparkeval.tables import MONITOR_TABLES
lazy from sparkeval.report.monitoring import render_monitor

# Within a window, rows are stored in this order, and otherwise as they were computed.
ORDER = ["window_start", "slice_by", "slice"]


def merged(
    stored: Mapping[str, pd.DataFrame], found: Refreshed, calendar: Calendar, constants: Mapping[str, str]
) -> dict[str, pd.DataFrame]:
    """Every table's rows: the stored ones of the windows that have not changed, and the new ones."""
    spans = pd.DataFrame(map(calendar.span, found.windows), list(found.windows), ["window_start", "window_end"])
    unchanged, tables = spans["window_start"].drop(list(found.changed)), {}
    for name, schema in MONITOR_TABLES.items():
        parts = [stored[name][stored[name]["window_start"].isin(unchanged)]] if name in stored else []
        if len(new := found.tables.get(name, pd.DataFrame())):
            parts.append(new.join(spans, on=WINDOW).assign(**constants))
        filled = [part.reindex(columns=schema.columns).dropna(axis="columns", how="all") for part in parts if len(part)]
        rows = (pd.concat(filled) if filled else pd.DataFrame()).reindex(columns=schema.columns)
        tables[name] = rows.sort_values([each for each in ORDER if each in rows], kind="stable", ignore_index=True)
    return tables


def publish(
    lake: Lake,
    spark: SparkSession,
    row: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    state: MonitorState,
    was: object,
) -> None:
    """Write the tables, then the state and the page with the monitor's row in `runs`.

    `was` is when the refresh that this one builds on finished, or None if there was none.
    """
    name = row["run_id"]
    page = render_monitor({**tables, "runs": pd.DataFrame([row])})
    with publishing(lake, spark, row, {}, replace=True) as files:
        if finished.finished_at(lake, name) != was:
            raise SparkevalError(f"The monitor {name!r} was deleted while it was being refreshed. Refresh it again.")
        if was is not None:
            mark_unfinished(lake.files, name)
        for_each_table(lambda table: lake.tables.put(spark, name, table, tables[table]), MONITOR_TABLES)
        state.write(files, name)
        storage.write_text(files.report_path(name), page)
