"""Finished runs and their rows, read through delta-rs with no JVM."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
from deltalake import QueryBuilder

from sparkeval.errors import InputError, SparkevalError, unknown
from sparkeval.lake import storage
from sparkeval.lake.layout import Layout
from sparkeval.lake.names import checked
from sparkeval.tables import FORMAT_VERSION, TABLES


def of_runs(run_ids: Iterable[str]) -> str:
    """The SQL condition that keeps these runs' rows."""
    literals = ", ".join(f"'{checked('run id', run_id)}'" for run_id in run_ids)
    return f"run_id IN ({literals})" if literals else "false"


def runs(lake: Layout, columns: str = "*") -> pd.DataFrame:
    """The `runs` table, newest first. Raises InputError if a newer sparkeval has written to the lake."""
    rows = _select(lake, "runs", columns, "true")
    if (rows["format_version"] > FORMAT_VERSION).any():
        raise InputError(
            f"The lake {lake.root} has format version {rows['format_version'].max()}, and this sparkeval knows "
            f"only up to {FORMAT_VERSION}. Upgrade sparkeval, or name another lake."
        )
    return rows.sort_values(["finished_at", "run_id"], ascending=False, ignore_index=True)


def finish_times(lake: Layout) -> dict[str, pd.Timestamp]:
    """When each run finished, by id. The time tells a run from one that replaced it."""
    rows = runs(lake, "run_id, finished_at, format_version")
    return dict(zip(rows["run_id"], rows["finished_at"], strict=True))


def read_run(lake: Layout, run_id: str | None, tables: Iterable[str]) -> dict[str, pd.DataFrame]:
    every = runs(lake)
    if every.empty:
        raise InputError(f"The lake {lake.root} holds no runs. Make one, or name another lake.")
    run_id = every["run_id"][0] if run_id is None else run_id
    run = every[every["run_id"] == run_id].reset_index(drop=True)
    if run.empty:
        raise unknown("run", run_id, every["run_id"])
    found = {table: _select(lake, table, "*", of_runs([run_id])) for table in tables if table in run["tables"][0]}
    if finish_times(lake).get(run_id) != run["finished_at"][0]:
        raise SparkevalError(f"The run {run_id!r} was replaced or deleted while it was being read. Try again.")
    return found | {"runs": run}


def check_run_id(lake: Layout, run_id: str, replace: bool) -> None:
    if checked("run id", run_id) in finish_times(lake) and not replace:
        raise InputError(f"The run {run_id!r} already exists. Choose another id, or give --replace to overwrite it.")
    lake.require_writable()


def holds_any(lake: Layout, table: str, run_ids: Iterable[str]) -> bool:
    """Whether the table has rows of these runs, finished or not."""
    return not _select(lake, table, "run_id", f"{of_runs(run_ids)} LIMIT 1").empty


def _select(lake: Layout, name: str, columns: str, condition: str) -> pd.DataFrame:
    table = storage.delta_table(lake.table_path(name))
    if table is None:
        return pd.DataFrame(columns=TABLES[name].columns)
    with storage.reaching(lake.table_path(name), "read"):
        rows: Any = QueryBuilder().register("t", table).execute(f"SELECT {columns} FROM t WHERE {condition}").read_all()
    # The query engine gives text as string views, which pandas cannot take inside a list or a map.
    stored = pa.schema(table.schema().to_arrow())
    plain = pa.table(rows).cast(pa.schema(map(stored.field, rows.column_names)))
    frame: pd.DataFrame = plain.to_pandas(maps_as_pydicts="strict")
    return frame
