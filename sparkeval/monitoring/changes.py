"""What has changed in a source since the last refresh, found without Spark.

This only narrows down which windows are read again. Their fingerprints then say which of them really changed.
"""

import json
import re
from hashlib import sha256
from typing import NamedTuple

from sparkeval import storage
from sparkeval.dataset.config import SourceConfig
from sparkeval.lake import Lake, delta_log
from sparkeval.sources.locating import locate
from sparkeval.sources.source import Location

# With more commits than this, reading their logs takes longer than it can save.
MOST_COMMITS = 2_000
# Spark and the log may spell any other name differently.
PLAIN_NAME = re.compile(r"[\w.-]+", re.ASCII)
CLOCK = re.compile(
    r"(?i)\b(current_(date|time)|curdate|now\s*\(|localtimestamp|unix_timestamp\s*\(\s*\)|today|yesterday)"
)


class Position(NamedTuple):
    """Where a source stands: a Delta table's `version` with a hash of that commit, or else a hash of its files' list.

    `digest` is None where the rows can change with no file changing: in a catalog, or under a condition on the clock.
    """

    name: str
    version: int | None
    digest: str | None


def located(config: SourceConfig, lake: Lake) -> Location:
    return locate(config.source, lake, config.read.format if config.read else None)


def position(config: SourceConfig, lake: Lake) -> Position:
    location, is_moving = located(config, lake), CLOCK.search(config.where or "")
    if location.format == "delta":
        version, _ = delta_log.commits(location.folder)
        return Position(location.folder, version, None if is_moving else _commit_digest(location.folder, version))
    if is_moving or not location.files:
        return Position(location.name, None, None)
    found = storage.infos_of(location.files)
    return Position(location.name, None, _digest(sorted((each.path, each.size, each.mtime_ns) for each in found)))


def touched_files(before: Position, now: Position) -> set[str] | None:
    """The names of the data files that were added, removed or given a deletion vector, or None if that is not known."""
    if now == before and now.digest:
        return set()
    if not now.digest or now.name != before.name or now.version is None or before.version is None:
        return None
    versions = range(before.version + 1, now.version + 1)
    # A table that was made anew has another commit at the old version, and a cleaned log has none.
    if not (
        0 < len(versions) <= MOST_COMMITS
        and before.digest
        and before.digest == _commit_digest(now.name, before.version)
    ):
        return None
    names = set()
    for version in versions:
        if (actions := _actions(now.name, version)) is None or any("metaData" in action for action in actions):
            return None
        paths = (action[kind]["path"] for action in actions for kind in ("add", "remove") if kind in action)
        names |= {path.rpartition("/")[2] for path in paths}
    return names if all(map(PLAIN_NAME.fullmatch, names)) else None


def _actions(table: str, version: int) -> list[dict[str, dict[str, str]]] | None:
    is_there = storage.exists(f"{table}/{delta_log.commit_file(version)}")
    return delta_log.commit_actions(table, version) if is_there else None


def _commit_digest(table: str, version: int) -> str | None:
    return None if (actions := _actions(table, version)) is None else _digest(actions)


def _digest(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()
