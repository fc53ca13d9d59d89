"""Find the runs that a damaged result table has lost, and repair the table once those runs are deleted."""

import json
import re
import time
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq

from sparkeval import storage
from sparkeval.errors import SparkevalError
from sparkeval.lake import delta_log
from sparkeval.lake.delta_log import DataFile
from sparkeval.lake.table_store import default_definition

LONGEST_WRITE = timedelta(days=1)


class DamagedResults(SparkevalError):
    """A result table has lost a file, and with it the rows of `run_ids`."""

    def __init__(self, description: str, root: str, run_ids: Collection[str]) -> None:
        self.run_ids = sorted(run_ids)
        command = " ".join(["delete", *self.run_ids]) if run_ids else "compact"
        fix = "delete the runs that it has lost" if run_ids else "repair it, which loses no run,"
        advice = f"Restore it from a backup, or {fix} with `sparkeval {command}` on the lake {root}."
        super().__init__(f"{description} {advice}")


def affected_runs(location: str, run_ids: Collection[str]) -> set[str]:
    """Of the runs that should have rows in a damaged table, those whose surviving rows may be incomplete."""
    latest, lost = delta_log.commits(location)
    if latest < 0 or len(lost) > 1:
        return set(run_ids)
    try:
        earlier, later = _surviving_files(location)
    except delta_log.DamagedTable:
        return set(run_ids)
    gone = delta_log.lost_files(location, [*earlier, *later])
    before, after = (_rows_by_run(location, set(files) - set(gone)) for files in (earlier, later))
    # A run's rows arrive in one commit, so rows on both sides of a lost one may be stale or duplicated.
    return delta_log.within_bounds(gone, run_ids) | {run for run in run_ids if (run in before) == (run in after)}


def surviving_rows(location: str) -> Counter[str]:
    """How many rows of each run are left in a damaged table."""
    try:
        files = [file for side in _surviving_files(location) for file in side]
    except delta_log.DamagedTable:
        return Counter()
    return _rows_by_run(location, set(files) - set(delta_log.lost_files(location, files)))


def orphaned_runs(location: str) -> set[str]:
    """The runs in data files that no commit refers to. A lost last commit leaves such files; a DELETE does not."""
    files, log = (storage.entries(each, recursive=False).values() for each in (location, f"{location}/_delta_log"))
    commits = [each for each in log if each.extension == "json"]
    texts = (storage.read_text(f"{location}/_delta_log/{each.base_name}") for each in commits)
    named = {name for text in texts for name in re.findall(r'([^"/]+\.parquet)"', text)}
    # Delta removes old commits, and with them the names of old files.
    oldest = min(each.mtime for each in commits)
    found: set[str] = set()
    for file in files:
        if file.extension == "parquet" and file.base_name not in named and file.mtime >= oldest - LONGEST_WRITE:
            # A killed job may have left a partly written file.
            with suppress(pa.ArrowInvalid):
                found.update(_rows_by_run(location, [DataFile(file.base_name, file.size, None, None)]))
    return found


def _rows_by_run(location: str, files: Iterable[DataFile]) -> Counter[str]:
    open_file = storage.opener(location)
    found: Counter[str] = Counter()
    for file in files:
        with open_file(f"{location}/{file.path}") as opened:
            for batch in pq.ParquetFile(opened).iter_batches(columns=["run_id"]):
                found.update({each["values"]: each["counts"] for each in batch["run_id"].value_counts().to_pylist()})
    return found


def _surviving_files(location: str) -> tuple[list[DataFile], list[DataFile]]:
    """The data files that the remaining commits list: those added before the first lost commit, and those after it."""
    latest, lost = delta_log.commits(location)
    gap = lost[0] if lost else latest + 1
    before_gap = delta_log.delta_version(location, gap - 1) if gap else None
    earlier = {file.path: file for file in delta_log.data_files(before_gap)}
    later: dict[str, DataFile] = {}
    for version in sorted(set(range(gap, latest + 1)) - set(lost)):
        for action in delta_log.commit_actions(location, version):
            if file := action.get("add") or action.get("remove"):
                path = unquote(file["path"])
                earlier.pop(path, None)
                later.pop(path, None)
                if "add" in action:
                    stats = json.loads(file.get("stats") or "{}")
                    bounds = (stats.get(end, {}).get("run_id") for end in ("minValues", "maxValues"))
                    later[path] = DataFile(path, file["size"], *bounds)
    return list(earlier.values()), list(later.values())


def repair(location: str) -> None:
    """Make what is left of a table readable. The affected runs must already have been removed from `runs`."""
    _, lost = delta_log.commits(location)
    definition = _protocol_and_metadata(location)
    try:
        _surviving_files(location)
    except delta_log.DamagedTable:
        storage.remove(f"{location}/_delta_log")
        return
    # These checksums describe a state that the table can no longer reach.
    for name in storage.names_in(f"{location}/_delta_log") if lost else []:
        if match := delta_log.LOG_FILE.fullmatch(name):
            version, kind = int(match[1]), match[2]
            if (kind == "json.crc" and version in lost) or (kind == "crc" and version >= lost[0]):
                storage.remove(f"{location}/_delta_log/{name}")
    for version in lost:
        _write_commit(location, version, "LOST", definition if version == 0 else [])
    table = delta_log.delta_table(location)
    if table and (gone := delta_log.lost_files(location, delta_log.data_files(table))):
        for file in gone:
            storage.remove(f"{location}/{file.path}")
        if not storage.needs_spark(location):
            table.repair(post_commithook_properties=delta_log.COMMIT_ONLY)
            return
        removals = [{"remove": {"path": quote(file.path, "/="), "dataChange": True}} for file in gone]
        _write_commit(location, table.version() + 1, "FSCK", removals)


def _write_commit(location: str, version: int, operation: str, actions: list[dict[str, Any]]) -> None:
    about = {"commitInfo": {"operation": operation, "timestamp": time.time_ns() // 10**6}}
    lines = (f"{json.dumps(action)}\n" for action in (about, *actions))
    storage.write_text(f"{location}/{delta_log.commit_file(version)}", "".join(lines))


def _protocol_and_metadata(location: str) -> list[dict[str, Any]]:
    """The log actions that define the table. Spark keeps a copy in each commit's checksum. Others keep none."""
    for name in storage.names_in(f"{location}/_delta_log"):
        if name.endswith(".crc") and not name.startswith("."):
            with suppress(ValueError, KeyError):
                state = json.loads(storage.read_text(f"{location}/_delta_log/{name}"))
                return [{"protocol": state["protocol"]}, {"metaData": state["metadata"]}]
    return default_definition(location.rpartition("/")[2])
