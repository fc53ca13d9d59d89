"""A lake's location, and its two stores."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from sparkeval import storage
from sparkeval.errors import InputError
from sparkeval.lake.file_store import FileStore
from sparkeval.lake.names import checked
from sparkeval.lake.table_store import TableStore
from sparkeval.spark.parallel import in_parallel
lazy from sparkeval.lake.catalog import lake_of
lazy from sparkeval.spark.session import keep_the_catalog

# Tables are read and written this many at a time.
TABLE_THREADS = 6


class Stores:
    """The base of `Lake`, which this package's functions take. `Lake` adds the methods that users call."""

    def __init__(self, path: str | Path | Stores | None = None, database: str | None = None) -> None:
        if isinstance(path, Stores):
            database, path = database or path.database, path.root
        self.database: str | None = database and checked("database name", database)
        if database:
            keep_the_catalog()
        usual = os.environ.get("SPARKEVAL_LAKE") or "lake"
        self.root: str = storage.absolute(path or (database and lake_of(database, usual)) or usual)
        self.tables, self.files = TableStore(self.root), FileStore(self.root)
        if self.files.is_local and not (nearest := self.files.nearest_existing()).is_dir():
            raise InputError(f"A lake is a folder, and {nearest} is a file. Name another lake.")


def for_each_table[Output](work: Callable[[str], Output], tables: Collection[str]) -> dict[str, Output]:
    """Call `work` on each table name in parallel, and return the results by name."""
    return dict(zip(tables, in_parallel(work, tables, threads=TABLE_THREADS), strict=True))
