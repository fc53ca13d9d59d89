"""Copy a source into the lake as a Delta table."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sparkeval.errors import InputError
from sparkeval.lake import Lake
from sparkeval.lake.datasets import storable
from sparkeval.progress import step
from sparkeval.sources.options import ReadOptions
from sparkeval.sources.reading import read_source
from sparkeval.spark.errors import as_input_error


@dataclass(frozen=True)
class Ingested:
    """What was written: `rows` counts the new rows, and `columns` holds each name with its Spark type."""

    table: str
    path: str
    rows: int
    columns: list[tuple[str, str]]
    notes: list[str]


def ingest(
    source: str | Path,
    table: str,
    lake: Lake | str | Path | None = None,
    *,
    database: str | None = None,
    mode: str = "create",
    version: int | None = None,
    timestamp: str | datetime | None = None,
    where: str | None = None,
    options: ReadOptions | None = None,
) -> Ingested:
    """Read `source` and write it to `datasets/TABLE`. `mode` is `create`, `append` or `overwrite`.

    Raises InputError, leaving the lake as it was, if the source cannot be read or has no rows, if the table exists
    and `mode` is `create`, or if appended rows do not fit it.
    """
    lake = Lake(lake, database)
    lake.check_dataset(table, mode)
    loaded = read_source(source, lake, version=version, timestamp=timestamp, where=where, options=options)
    with step(f"Writing {table}"):
        with as_input_error(f"Cannot read {loaded.name}"):
            rows = loaded.rows or loaded.frame.count()
        if not rows:
            raise InputError(f"{loaded.name} has no rows, so there is nothing to ingest.")
        frame, notes = storable(loaded.frame)
        lake.write_dataset(frame, table, mode)
    return Ingested(table, lake.tables.dataset_path(table), rows, frame.dtypes, loaded.notes + notes)
