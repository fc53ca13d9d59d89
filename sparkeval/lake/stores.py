"""A lake's location, and its two stores."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from sparkeval import storage
from sparkeval.errors import InputError
from sparkeval.lake.file_store import FileStore
from sparkeval.lake.table_store import TableStore
from sparkeval.spark.parallel import in_parallel

# Tables are read and written this many at a time.
TABLE_THREADS = 6


class Stores:
    """The base of `Lake`, which this package's functions take. `Lake` adds the methods that users call."""

    def __init__(self, path: str | Path | Stores | None = None) -> None:
        given = path.root if isinstance(path, Stores) else path
        self.root: str = storage.absolute(given or os.environ.get("SPARKEVAL_LAKE") or "lake")
        self.tables, self.files = TableStore(self.root), FileStore(self.root)
        if self.files.is_local and not (nearest := self.files.nearest_existing()).is_dir():
            raise InputError(f"A lake is a folder, and {nearest} is a file. Name another lake.")


def for_each_table[Output](work: Callable[[str], Output], tables: Collection[str]) -> dict[str, Output]:
    """Call `work` on each table name in parallel, and return the results by name."""
    return dict(zip(tables, in_parallel(work, tables, threads=TABLE_THREADS), strict=True))
