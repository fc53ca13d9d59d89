"""Replace a run with a new one, so that a job that is killed at any moment leaves one of the two complete.

The new run is first published to a draft, which is a temporary lake under `replacing/`, and then marked ready. Until
then the old run is untouched. After that, any process that finds the marker swaps the new run in. Every step of the
swap is idempotent, and it needs no JVM, since it only moves the data files and commits them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from secrets import token_hex

from deltalake import DeltaTable
from deltalake.transaction import AddAction

from sparkeval import storage
from sparkeval.errors import SparkevalError
from sparkeval.lake import delta_log
from sparkeval.lake.stores import Stores, for_each_table
from sparkeval.progress import log
from sparkeval.tables import TABLES
lazy from sparkeval.spark.session import spark_session

READY = "ready"


def draft(lake: Stores, run_id: str) -> Stores:
    """A temporary lake for a replacement. Its path is new each time, since a killed job's JVM may still be writing."""
    return Stores(f"{lake.root}/replacing/{token_hex(4)}-{run_id}")


def mark_ready(draft: Stores) -> None:
    storage.write_text(f"{draft.root}/{READY}", "")


@contextmanager
def write_lock(lake: Stores) -> Iterator[Callable[[], None]]:
    """Hold `FileStore.lock` on the result tables, first finishing or discarding any replacement by a killed job."""
    with lake.files.lock() as confirm:
        finish(lake, confirm)
        yield confirm


def wait_for_swap(lake: Stores) -> bool:
    """For a reader: wait for a swap that is under way, or finish a killed job's. Returns whether there was one."""
    if not _ready_drafts(lake):
        return False
    try:
        with write_lock(lake):
            return True
    except SparkevalError as error:
        # A reader without write access cannot finish the swap, but still sees only complete runs.
        log.warning("A replaced run may be missing until its swap is finished. %s", error)
        return False


def finish(lake: Stores, confirm: Callable[[], None]) -> None:
    """Swap in the replacement that is ready, and discard any that is not. The caller holds the lock."""
    for each in _ready_drafts(lake):
        try:
            _swap(lake, each, confirm)
        except delta_log.DamagedTable as damage:
            raise SparkevalError(
                f"{damage.description} Restore it from a backup, or abandon the replacement by removing {each.root}."
            ) from damage
        storage.remove(f"{each.root}/{READY}")
    storage.remove(f"{lake.root}/replacing")


def _ready_drafts(lake: Stores) -> list[Stores]:
    drafts = [f"{lake.root}/replacing/{name}" for name in storage.names_in(f"{lake.root}/replacing")]
    return [Stores(root) for root in drafts if READY in storage.names_in(root)]


def _swap(lake: Stores, draft: Stores, confirm: Callable[[], None]) -> None:
    run_id = draft.root.rpartition("/")[2].partition("-")[2]
    tables = for_each_table(lambda name: delta_log.intact(lake.tables.path(name)), TABLES)
    added = for_each_table(lambda name: _move_files(lake, draft, name, tables[name]), TABLES)

    def exchange(name: str, delete_old: bool = True, add_new: bool = True) -> None:
        if (table := tables[name]) is None:
            return
        if delete_old and delta_log.holds_any(table, [run_id]):
            _delete(lake, name, table, run_id)
        if add_new and added[name]:
            _add(lake, draft, name, table, added[name])

    # While the run has no row in `runs`, no engine shows its other rows.
    confirm()
    lake.files.mark_pending(run_id)
    exchange("runs", add_new=False)
    for_each_table(exchange, [name for name in TABLES if name != "runs"])
    lake.files.remove_run(run_id)
    files = [f"{part}/{file}" for part in ("models", "reports") for file in storage.sizes_in(f"{draft.root}/{part}")]
    for_each_table(lambda file: storage.copy(f"{draft.root}/{file}", f"{lake.root}/{file}"), files)
    confirm()
    exchange("runs", delete_old=False)
    lake.files.unmark_pending(run_id)


def _move_files(lake: Stores, draft: Stores, name: str, table: DeltaTable | None) -> list[AddAction]:
    """The draft's data files for one table. They are moved into the lake's table if delta-rs can write it."""
    source, target = draft.tables.path(name), lake.tables.path(name)
    if not delta_log.is_delta(source):
        return []
    if table is None:
        raise delta_log.DamagedTable(target, "it has no log")
    added = [
        AddAction(add["path"], add["size"], {}, add["modificationTime"], True, add.get("stats", "{}"))
        for action in delta_log.commit_actions(source, 0)
        if (add := action.get("add"))
    ]
    waiting, arrived = storage.names_in(source), storage.names_in(target) if added else []
    for file in added:
        if file.path not in waiting and file.path not in arrived:
            raise delta_log.DamagedTable(source, f"its data file {file.path} is missing")
        if file.path in waiting and delta_log.can_write(lake.tables.path(name), table):
            storage.move(f"{source}/{file.path}", f"{target}/{file.path}")
    return added


def _delete(lake: Stores, name: str, table: DeltaTable, run_id: str) -> None:
    if delta_log.can_write(lake.tables.path(name), table):
        table.delete(delta_log.run_filter([run_id]), post_commithook_properties=delta_log.COMMIT_ONLY)
    else:
        lake.tables.delete(spark_session(lake.root), name, delta_log.run_filter([run_id]))


def _add(lake: Stores, draft: Stores, name: str, table: DeltaTable, files: list[AddAction]) -> None:
    if delta_log.can_write(lake.tables.path(name), table):
        schema = table.schema()
        table.create_write_transaction([*files], "append", schema, post_commithook_properties=delta_log.COMMIT_ONLY)
    else:
        rows = draft.tables.read(spark_session(lake.root), name)
        rows.write.format("delta").mode("append").save(storage.for_spark(lake.tables.path(name)))
