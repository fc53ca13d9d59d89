"""Finished runs and their rows, read through delta-rs with no JVM."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import pandas as pd
from deltalake import DeltaTable

from sparkeval.errors import InputError, SparkevalError, unknown
from sparkeval.lake import damage, delta_log, replacing
from sparkeval.lake.names import checked
from sparkeval.lake.stores import Stores, for_each_table
from sparkeval.tables import FORMAT_VERSION, TABLES

DEFAULT_COLUMNS = "run_id, kind, finished_at, tables, format_version"


class Snapshot(NamedTuple):
    """The finished runs, newest first, and a version of each table in which all of those runs are complete."""

    runs: pd.DataFrame
    tables: dict[str, DeltaTable | None]

    @property
    def run_ids(self) -> list[str]:
        return list(self.runs["run_id"])


def snapshot(lake: Stores, tables: Iterable[str] = (), columns: str = DEFAULT_COLUMNS) -> Snapshot:
    """Open `runs` and these tables. Raises DamagedResults if one is damaged, and InputError as `listed_runs` does."""
    names = [name for name in tables if name != "runs"]
    while True:
        before = delta_log.commits(lake.tables.path("runs"))
        found: Snapshot | delta_log.DamagedTable
        try:
            found = _open_snapshot(lake, names, columns)
        except delta_log.DamagedTable as error:
            found = error
        # A run's rows change only while it has no row in `runs`. So if `runs` has changed, read again.
        if not replacing.wait_for_swap(lake) and delta_log.commits(lake.tables.path("runs")) == before:
            if isinstance(found, Snapshot):
                return found
            if found.location.rpartition("/")[2] not in TABLES:
                raise found  # A monitor's table is made again by its next refresh.
            raise _damage_error(lake, found) from found


def listed_runs(lake: Stores, table: DeltaTable | None, columns: str = DEFAULT_COLUMNS) -> pd.DataFrame:
    """The rows of `runs`, newest first. Raises InputError if a newer sparkeval has written to the lake."""
    rows = pd.DataFrame(columns=TABLES["runs"].columns) if table is None else delta_log.select(table, columns)
    if (rows["format_version"] > FORMAT_VERSION).any():
        raise InputError(
            f"The lake {lake.root} has format version {rows['format_version'].max()}, and this sparkeval knows "
            f"only up to {FORMAT_VERSION}. Upgrade sparkeval, or name another lake."
        )
    return rows.sort_values(["finished_at", "run_id"], ascending=False, ignore_index=True)


@contextmanager
def unchanged(lake: Stores, run: pd.DataFrame) -> Iterator[None]:
    """Raise SparkevalError if the run with this row of `runs` is replaced or deleted before the block ends."""
    try:
        yield
    finally:
        now, (run_id, finished_at) = snapshot(lake).runs, run[["run_id", "finished_at"]].iloc[0]
        if not ((now["run_id"] == run_id) & (now["finished_at"] == finished_at)).any():
            raise SparkevalError(f"The run {run_id!r} was replaced or deleted while it was being read. Try again.")


def check_run_id(lake: Stores, run_id: str, replace: bool, kind: str | None = None) -> Snapshot:
    """A snapshot of every table. Raises InputError if the id is unsafe, or is taken and `replace` is not set."""
    checked("run id", run_id)
    found = snapshot(lake, TABLES)
    if kind != "monitor" and (found.runs["kind"][found.runs["run_id"] == run_id] == "monitor").any():
        raise InputError(f"A monitor is called {run_id!r}. Choose another id.")
    if run_id in found.run_ids and not replace:
        raise InputError(f"The run {run_id!r} already exists. Choose another id, or give --replace to overwrite it.")
    lake.files.require_writable()
    return found


def finished_at(lake: Stores, run_id: str) -> object:
    """When the run was published, or None if there is none with this id."""
    runs = snapshot(lake).runs
    return next(iter(runs["finished_at"][runs["run_id"] == run_id]), None)


def check_deletable(lake: Stores, run_ids: Collection[str]) -> None:
    try:
        known = set(snapshot(lake).run_ids)
    except damage.DamagedResults as error:
        known = {*error.run_ids, *_surviving_runs(lake, "runs")}
    known.update(lake.files.pending())
    if not known:
        raise no_runs(lake)
    for run_id in run_ids:
        if run_id not in known:
            raise unknown("run", run_id, sorted(known))


def runs_with_rows(runs: pd.DataFrame, table: str) -> set[str]:
    return {run_id for run_id, tables in zip(runs["run_id"], runs["tables"], strict=True) if table in tables}


def checked_table(lake: Stores, name: str, runs: pd.DataFrame) -> DeltaTable | None:
    """A result table. Raises DamagedTable if it has lost a file, or the rows of one of these runs."""
    path, expected = lake.tables.path(name), runs_with_rows(runs, name)
    table = delta_log.intact(path)
    if not (absent := expected - delta_log.within_bounds(delta_log.data_files(table), expected)):
        return table
    if table is None:
        raise delta_log.DamagedTable(path, "it has no log")
    # Rows that the table's owner has deleted, for example to free space, do not count as damage.
    last_commit = pd.Timestamp(next(iter(table.history(1)))["timestamp"], unit="ms", tz="UTC")
    if lost := absent & {*runs["run_id"][runs["finished_at"] > last_commit], *damage.orphaned_runs(path)}:
        raise delta_log.DamagedTable(path, f"it lacks the rows of the run {min(lost)!r}")
    return table


def no_runs(lake: Stores) -> InputError:
    return InputError(f"The lake {lake.root} holds no runs. Make one, or name another lake.")


def _open_snapshot(lake: Stores, names: list[str], columns: str) -> Snapshot:
    path = lake.tables.path("runs")
    table = delta_log.intact(path)
    runs = listed_runs(lake, table, columns)
    if runs["run_id"].duplicated().any():
        raise delta_log.DamagedTable(path, "it lists a run twice")
    # A lost last commit may leave no trace in its table, but the run's files and other rows are still there.
    strays = lake.files.run_ids() - {*runs["run_id"], *lake.files.pending()}
    may_lack_rows = table is None or (strays and strays & damage.orphaned_runs(path))
    if may_lack_rows and (unlisted := _unlisted_runs(lake, runs["run_id"])):
        raise delta_log.DamagedTable(path, f"it lacks the row of the run {min(unlisted)!r}")
    return Snapshot(runs, for_each_table(lambda name: checked_table(lake, name, runs), names) | {"runs": table})


def _unlisted_runs(lake: Stores, listed: Iterable[str]) -> set[str]:
    """The runs that have metrics but are neither finished nor being written or removed."""
    # A job marks a run before writing its rows and unmarks it after removing them, so read the marks before and after.
    marked = lake.files.pending()
    return _surviving_runs(lake, "metrics") - {*listed, *marked, *lake.files.pending()}


def _surviving_runs(lake: Stores, name: str) -> set[str]:
    path = lake.tables.path(name)
    with suppress(delta_log.DamagedTable):
        table = delta_log.intact(path)
        return set() if table is None else set(delta_log.select(table, "DISTINCT run_id")["run_id"])
    return set(damage.surviving_rows(path))


def _damage_error(lake: Stores, error: delta_log.DamagedTable) -> damage.DamagedResults:
    """The error that names every run to delete, so that one command repairs the table."""
    path, name = lake.tables.path("runs"), error.location.rpartition("/")[2]
    if name != "runs":
        runs = listed_runs(lake, delta_log.delta_table(path))
        lost = damage.affected_runs(error.location, runs_with_rows(runs, name))
    else:
        rows = damage.surviving_rows(path)
        lost = _unlisted_runs(lake, rows) | {run_id for run_id, count in rows.items() if count > 1}
    return damage.DamagedResults(error.description, lake.root, lost)
