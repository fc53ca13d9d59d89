"""One Delta table's log and rows, including those of unfinished runs, through delta-rs wherever that can reach them."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from deltalake import DeltaTable, PostCommitHookProperties, QueryBuilder, write_deltalake
from deltalake.exceptions import DeltaError, DeltaProtocolError

from sparkeval import storage
from sparkeval.credentials import without_secrets
from sparkeval.errors import SparkevalError
from sparkeval.lake.copied_log import CopiedLog
from sparkeval.lake.names import checked

# Checkpoints are left to `append` and to Spark, which make most commits.
COMMIT_ONLY = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)
# With several partitions, delta-rs would read and write a table's batches in any order.
IN_ORDER = {"datafusion.execution.target_partitions": 1}
# A commit file, a checksum or a checkpoint. Any of them proves that its version was committed.
LOG_FILE = re.compile(r"\.?(\d{20})\.(json|crc|json\.crc|checkpoint(?:\.[\w-]+)*\.(?:parquet|json))")
# Such as Spark ML's vectors. The table is sound, but only Spark can read it.
UNKNOWN_TYPE = re.compile(r"DataType .* is not supported")


class DamagedTable(SparkevalError):
    """A Delta table has lost a file. `description` names the table and the file, and the message adds how to fix it."""

    def __init__(self, location: str, problem: str) -> None:
        self.location, self.description = location, f"The table {location} is damaged: {problem}."
        super().__init__(f"{self.description} Restore it from a backup, or remove its folder and write it again.")


class DataFile(NamedTuple):
    """A data file of a table, with the minimum and maximum run id that the log records for it."""

    path: str
    size: int
    least: str | None
    greatest: str | None


def delta_table(location: str) -> DeltaTable | None:
    """The table's latest version through delta-rs, or None if nothing was ever committed there."""
    return delta_version(location, None) if is_delta(location) else None


def delta_version(location: str, version: int | None) -> DeltaTable:
    """One version of a table through delta-rs. Raises DamagedTable if its log cannot be read that far."""
    with storage.accessing(location, "read"):
        try:
            if storage.needs_spark(location):
                return CopiedLog(location, version)
            uri, options = _address(location)
            return DeltaTable(uri, version, options)
        except DeltaProtocolError:
            raise
        except DeltaError as error:
            reason = without_secrets(str(error).strip().splitlines()[0])
            if UNKNOWN_TYPE.search(reason):
                raise DeltaProtocolError(reason) from error
            raise DamagedTable(location, f"its log cannot be read ({reason})") from error


def _address(location: str) -> tuple[str, dict[str, str] | None]:
    """The URI and the storage options that delta-rs needs."""
    if storage.is_local(location):
        return Path(location).as_uri(), None
    return location, {"allow_http": "true"} if storage.is_plain_http() else None


def can_write(location: str, table: DeltaTable | None) -> bool:
    """Whether delta-rs can write a table. Spark does it on other stores, or if its owner has changed its format."""
    # With one of these in the path, delta-rs panics as it writes. On a disk, it commits by making a hard link.
    if {*"[]|"} & {*location} or (storage.is_local(location) and not storage.has_hard_links(location)):
        return False
    if storage.needs_spark(location):
        return False
    return table is None or is_plain(table)


def is_plain(table: DeltaTable) -> bool:
    """Whether the table has the oldest protocol, and so none of Delta's later features, and no partitions."""
    return table.protocol().min_writer_version <= 2 and not table.metadata().partition_columns


def append(
    location: str, table: DeltaTable | None, rows: pa.Table, properties: Mapping[str, str], replacing: str | None = None
) -> None:
    """Add the rows, and any column that the table lacks, in one commit. If `table` is None, create it.

    The same commit removes the rows that meet the condition `replacing`.
    """
    uri, options = _address(location)
    if table is None:
        write_deltalake(
            uri, rows, mode="append", configuration=properties, storage_options=options, session_config=IN_ORDER
        )
        return
    # A column keeps the comment that it has in the table.
    stored = {field.name: field.metadata for field in pa.schema(table.schema().to_arrow())}
    fields = (field.with_metadata(stored[field.name] or {}) if field.name in stored else field for field in rows.schema)
    mode: Any = {"mode": "overwrite", "predicate": replacing} if replacing else {"mode": "append"}
    write_deltalake(table, rows.cast(pa.schema(fields)), **mode, schema_mode="merge", session_config=IN_ORDER)


def is_delta(location: str) -> bool:
    """Whether anything was committed there. Raises DamagedTable if a commit is lost."""
    latest, lost = commits(location)
    # A listing is not atomic and can miss a commit that is made meanwhile, so list again before reporting a gap.
    if lost and (lost := commits(location)[1]):
        raise DamagedTable(location, f"its log lacks {commit_file(lost[0])}")
    return latest >= 0


def commits(location: str) -> tuple[int, list[int]]:
    """A table's latest version (-1 if it has none), and the versions that are needed to read it but are missing."""
    sizes = storage.sizes_in(f"{location}/_delta_log")
    found = [(int(match[1]), match[2]) for name in sizes if (match := LOG_FILE.fullmatch(name))]
    latest = max((version for version, _ in found), default=-1)
    first = max((version for version, kind in found if kind.startswith("checkpoint")), default=0)
    return latest, [version for version in range(first, latest + 1) if not sizes.get(f"{version:020}.json")]


def commit_file(version: int) -> str:
    return f"_delta_log/{version:020}.json"


def commit_actions(location: str, version: int) -> list[dict[str, Any]]:
    # `splitlines` would also split at the Unicode line separators in a column's statistics.
    return [json.loads(line) for line in storage.read_text(f"{location}/{commit_file(version)}").split("\n") if line]


def run_filter(run_ids: Iterable[str], column: str = "run_id") -> str:
    """The SQL condition that keeps these runs' rows."""
    literals = ", ".join(f"'{checked('run id', run_id)}'" for run_id in run_ids)
    return f"{column} IN ({literals})" if literals else "false"


def select(table: DeltaTable, columns: str, condition: str = "true") -> pd.DataFrame:
    if isinstance(table, CopiedLog):
        rows: Any = table.select(columns, condition)
    else:
        with storage.accessing(table.table_uri, "read"):
            query = QueryBuilder(IN_ORDER).register("t", table)
            rows = query.execute(f"SELECT {columns} FROM t WHERE {condition}").read_all()
    # The query engine gives text as string views, which pandas cannot take inside a list or a map.
    stored = pa.schema(table.schema().to_arrow())
    plain = pa.table(rows).cast(pa.schema(map(stored.field, rows.column_names)))
    frame: pd.DataFrame = plain.to_pandas(maps_as_pydicts="strict")
    return frame


def holds_any(table: DeltaTable | None, run_ids: Iterable[str], key: str = "run_id") -> bool:
    likely = within_bounds(data_files(table), run_ids)
    return table is not None and bool(likely) and not select(table, key, f"{run_filter(likely, key)} LIMIT 1").empty


def data_files(table: DeltaTable | None) -> list[DataFile]:
    if table is None:
        return []
    added = pa.table(table.get_add_actions(flatten=True))
    paths, sizes, *bounds = (
        added[name].to_pylist() if name in added.column_names else [None] * len(added)
        for name in ("path", "size_bytes", "min.run_id", "max.run_id")
    )
    return list(map(DataFile, (unquote(str(path)) for path in paths), sizes, *bounds, strict=True))


def within_bounds(files: Iterable[DataFile], run_ids: Iterable[str]) -> set[str]:
    """The runs that these files may contain, going by each file's minimum and maximum run id."""
    ordered, found = sorted(run_ids), set()
    for file in files:
        last = len(ordered) if file.greatest is None else bisect_right(ordered, file.greatest)
        found.update(ordered[bisect_left(ordered, file.least or "") : last])
    return found


def lost_files(location: str, files: Collection[DataFile]) -> list[DataFile]:
    """The files that are missing or truncated. A shallow clone's files are in another folder, and are not checked."""
    # Where the files are all at the top, as a result table's are, the log need not be listed.
    found = storage.entries(location, recursive=any("/" in file.path for file in files))
    sizes = {name: entry.size for name, entry in found.items()}
    return [file for file in files if sizes.get(file.path) != file.size and ":/" not in file.path]


def intact(location: str) -> DeltaTable | None:
    """The table, or None if there is none. Raises DamagedTable if it has lost a log file or a data file."""
    table = delta_table(location)
    if table is not None and (lost := lost_files(location, data_files(table))):
        raise DamagedTable(location, f"its data file {lost[0].path} is missing or truncated")
    return table


def check_intact(path: str) -> bool:
    """Whether there is a table at the path. Raises SparkevalError if there is one that has lost a file."""
    try:
        found = intact(path) is not None
    except DeltaProtocolError:
        # delta-rs cannot read this protocol or a column's type, so a missing data file is left for Spark to report.
        return True
    if not found and any(name.endswith(".parquet") for name in storage.sizes_in(path)):
        raise DamagedTable(path, "it has data files but no log")
    return found
