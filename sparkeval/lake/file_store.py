"""A lake's plain files: saved models, reports, the markers of unfinished runs, and the writers' locks."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from secrets import token_hex

from filelock import FileLock, Timeout

from sparkeval import storage
from sparkeval.errors import SparkevalError
from sparkeval.lake.lease import WAITING, Lease
from sparkeval.lake.names import checked
from sparkeval.progress import step


@dataclass(frozen=True)
class FileStore:
    """Run ids and model names are validated before they become part of a path."""

    root: str

    @property
    def is_local(self) -> bool:
        return storage.is_local(self.root)

    def models_path(self, run_id: str) -> str:
        return f"{self.root}/models/{checked('run id', run_id)}"

    def model_path(self, run_id: str, model: str) -> str:
        return f"{self.models_path(run_id)}/{checked('model name', model)}"

    def report_path(self, run_id: str) -> str:
        return f"{self.root}/reports/{checked('run id', run_id)}.html"

    def pending(self) -> list[str]:
        """The runs that may be incomplete, because they are being written or removed."""
        return [name for name in storage.names_in(f"{self.root}/pending") if not name.startswith(".")]

    def mark_pending(self, run_id: str) -> None:
        storage.write_text(f"{self.root}/pending/{checked('run id', run_id)}", "")

    def unmark_pending(self, run_id: str) -> None:
        storage.remove(f"{self.root}/pending/{checked('run id', run_id)}")

    def run_ids(self) -> set[str]:
        """The runs that have models or a report."""
        reports = storage.names_in(f"{self.root}/reports")
        return {*storage.names_in(f"{self.root}/models"), *(name.removesuffix(".html") for name in reports)}

    def remove_run(self, run_id: str) -> None:
        storage.remove(self.models_path(run_id))
        storage.remove(self.report_path(run_id))

    def require_writable(self) -> None:
        """Raise SparkevalError now, rather than after the work is done."""
        if not self.is_local:
            # Only a write shows that the store is there and that these credentials may write to it.
            with self.trial_file():
                pass
        elif not os.access(self.nearest_existing(), os.W_OK):
            raise SparkevalError(f"Cannot write to {self.root}: it is read-only. Fix that, or name another lake.")

    @contextmanager
    def trial_file(self) -> Iterator[str]:
        """A small file in the lake, for the length of the block. Jobs at the same time each have their own."""
        storage.write_text(file := f"{self.root}/.locks/trial-{token_hex(8)}", "trial")
        try:
            yield file
        finally:
            storage.remove(file)

    @contextmanager
    def lock(self, part: str = "results") -> Iterator[Callable[[], None]]:
        """Hold the write lock on a part of the lake. Delta alone does not exclude other writers.

        The OS releases the file lock if its process dies. On a remote store, a lease covers the other machines.
        Yields a function that raises if the lease was lost. Call it before any step that cannot be undone.
        """
        if self.is_local:
            lock = FileLock(f"{self.root}/.locks/{part}")
        else:
            key = sha256(f"{Path.home()} {self.root} {part}".encode()).hexdigest()
            lock = FileLock(Path(tempfile.gettempdir()) / f"sparkeval-{key}.lock")
        with storage.accessing(self.root, "write to"), ExitStack() as held:
            try:
                lock.acquire(timeout=0)
            except Timeout:
                with step(WAITING):
                    lock.acquire()
            held.callback(lock.release)
            yield (lambda: None) if self.is_local else held.enter_context(Lease(f"{self.root}/.leases/{part}")).renew

    def nearest_existing(self) -> Path:
        root = Path(self.root)
        return next(path for path in (root, *root.parents) if path.exists())
