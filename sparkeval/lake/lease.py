"""A lock on S3: one object that changes only by conditional writes, and that its holder keeps rewriting."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from secrets import token_hex
from typing import Self

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store

from sparkeval import storage
from sparkeval.credentials import s3_region
from sparkeval.errors import SparkevalError
from sparkeval.progress import step

WAITING = "Waiting for another job to finish writing"
FREE = "free"
# In seconds. A waiting job measures the time since the last renewal on its own clock, so clocks need not agree.
POLL_EVERY = 0.5
RENEW_EVERY = 3.0
DEAD_AFTER = 60.0


class Lease:
    """Held within a `with` block. Leaving the block raises SparkevalError if another job took the lease meanwhile."""

    def __init__(self, location: str) -> None:
        bucket, _, self._key = location.removeprefix(storage.S3).partition("/")
        region = s3_region() or "us-east-1"
        self._store = S3Store(bucket, region=region, client_options={"allow_http": storage.is_plain_http()})
        self._location, self._holder = location, token_hex(16)
        self._tag: str | None = None
        self._renewing, self._released = threading.Lock(), threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        holder, tag = self._read()
        if holder != FREE or not self._write(self._holder, tag):
            with step(WAITING):
                self._wait_and_take()
        self._renewer.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        if failure is None:
            self.renew()
        # A lease that cannot be released expires by itself.
        with suppress(OSError):
            self._write(FREE, self._tag)

    def renew(self) -> None:
        """Extend the lease by `DEAD_AFTER` seconds. Raises SparkevalError if another job has taken it."""
        with self._renewing:
            if not self._write(self._holder, self._tag):
                raise SparkevalError(
                    f"This job was paused or cut off for over {DEAD_AFTER:.0f} s, so another took its turn to write "
                    f"({self._location}). Run the command again."
                )

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEW_EVERY):
            # A lost lease is reported by the job's own next call to `renew`.
            with suppress(SparkevalError, OSError):
                self.renew()

    def _wait_and_take(self) -> None:
        seen, since = None, time.monotonic()
        while True:
            asked = time.monotonic()
            holder, tag = self._read()
            if tag != seen:
                seen, since = tag, time.monotonic()
            if (holder == FREE or asked - since > DEAD_AFTER) and self._write(self._holder, tag):
                return
            time.sleep(POLL_EVERY)

    def _read(self) -> tuple[str, str | None]:
        """The lease's holder, and the object's ETag."""
        with _as_os_error(), suppress(FileNotFoundError):
            found = self._store.get(self._key)
            tag = found.meta["e_tag"]
            return bytes(found.bytes()).decode().partition(" ")[0], tag
        return FREE, None

    def _write(self, holder: str, tag: str | None) -> bool:
        """Write the holder if the object still has this ETag. Returns whether that succeeded."""
        # An ETag is a hash of the content, which must therefore never repeat.
        content = f"{holder} {token_hex(16)}".encode()
        with _as_os_error(), suppress(AlreadyExistsError, PreconditionError):
            self._tag = self._store.put(self._key, content, mode={"e_tag": tag} if tag else "create")["e_tag"]
            return True
        # An earlier write of ours may have succeeded although its response was lost.
        found, newer = self._read()
        return found == self._holder and newer != tag and self._write(holder, newer)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(str(error).partition("\n")[0]) from error
