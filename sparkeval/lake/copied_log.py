"""A Delta table on a store that only Spark reaches. delta-rs reads a local copy of its log, and Spark its rows."""

import re
import shutil
import tempfile
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable

from sparkeval import storage
lazy from sparkeval.lake.writing import in_sql, planned
lazy from sparkeval.spark.session import spark_session

COMMIT_OR_CHECKPOINT = re.compile(r"(\d{20})\.(?:json|(checkpoint)\..+)")
LARGEST_REMEMBERED = 64 << 10


class CopiedLog(DeltaTable):
    """One version of the table at `location`, by default the latest. Nothing may be written through it."""

    def __init__(self, location: str, version: int | None) -> None:
        self.location, self._copy = location, tempfile.TemporaryDirectory(prefix="sparkeval-log-")
        log = f"{location}/_delta_log"
        files = {name: each for name, each in storage.entries(log, recursive=True).items() if each.is_file}
        matches = [match for name in files if (match := COMMIT_OR_CHECKPOINT.fullmatch(name))]
        matches = [match for match in matches if version is None or int(match[1]) <= version]
        # The last checkpoint may be half written, so the one before it is copied too.
        checkpoints = sorted({match[1] for match in matches if match[2]})
        first = checkpoints[-2] if len(checkpoints) > 1 else ""
        sidecars = [name for name in files if name.startswith("_sidecars/")]
        for name in [*(match[0] for match in matches if match[1] >= first), *sidecars]:
            (copy := Path(self._copy.name, "_delta_log", name)).parent.mkdir(parents=True, exist_ok=True)
            if files[name].size <= LARGEST_REMEMBERED:
                copy.write_bytes(_content(f"{log}/{name}", files[name].size, files[name].mtime_ns))
            else:
                with storage.opener(log)(f"{log}/{name}") as source, copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
        super().__init__(self._copy.name, version)

    def select(self, columns: str, condition: str) -> pa.Table:
        query = f"SELECT {columns} FROM {in_sql(self.location)} VERSION AS OF {self.version()} WHERE {condition}"
        with storage.accessing(self.location, "read"):
            return planned(spark_session(self.location), query).toArrow()


@lru_cache(maxsize=2_000)
def _content(file: str, size: int, time: int) -> bytes:
    """A command opens each table several times, and most of its log has not changed."""
    with storage.opener(file)(file) as opened:
        return bytes(opened.read())
