"""A lock on a remote store, which needs only that a file cannot be created twice.

The lock is a folder of numbered files, and the highest number is its state: held if odd, and free if even. Taking,
renewing and releasing it each create a higher number, so that of two jobs that saw the same state only one succeeds.
"""

import threading
import time
from contextlib import suppress
from secrets import token_hex
from typing import Self

from sparkeval import storage
from sparkeval.errors import SparkevalError
from sparkeval.progress import step

WAITING = "Waiting for another job to finish writing"
# In seconds. A waiting job measures the time since the last renewal on its own clock, so clocks need not agree.
POLL_EVERY = 0.5
RENEW_EVERY = 3.0
DEAD_AFTER = 60.0


class Lease:
    """Held within a `with` block. Leaving the block raises SparkevalError if another job took the lease meanwhile."""

    def __init__(self, location: str) -> None:
        self._location, self._holder, self._number = location, token_hex(16), 0
        self._renewing, self._released = threading.Lock(), threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        state = max(self._numbers())
        if state % 2 or not self._advance(state + 1):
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
        with suppress(Exception):
            storage.create(f"{self._location}/{self._number + 1}", "free")

    def renew(self) -> None:
        """Extend the lease by `DEAD_AFTER` seconds. Raises SparkevalError if another job has taken it."""
        with self._renewing:
            if not self._advance(self._number + 2):
                raise SparkevalError(
                    f"This job was paused or cut off for over {DEAD_AFTER:.0f} s, so another took its turn to write "
                    f"({self._location}). Run the command again."
                )

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEW_EVERY):
            # A lost lease is reported by the job's own next call to `renew`.
            with suppress(Exception):
                self.renew()

    def _wait_and_take(self) -> None:
        seen, since = None, time.monotonic()
        while True:
            asked, state = time.monotonic(), max(self._numbers())
            if state != seen:
                seen, since = state, time.monotonic()
            if (state % 2 == 0 or asked - since > DEAD_AFTER) and self._advance(state + 1 + state % 2):
                return
            time.sleep(POLL_EVERY)

    def _numbers(self) -> list[int]:
        return [0, *(int(name) for name in storage.names_in(self._location) if name.isdecimal())]

    def _advance(self, number: int) -> bool:
        """Try to make this number the state. Returns whether it now is, and this job was the one that created it."""
        file = f"{self._location}/{number}"
        try:
            storage.create(file, self._holder)
            # The content decides, since a write may succeed although its response is lost.
            if storage.read_text(file) != self._holder:
                return False
        except SparkevalError:
            if max(self._numbers()) > number:
                return False
            raise
        # A job that was paused may have created a number that has been used and removed since.
        if max(numbers := self._numbers()) > number:
            return False
        self._number = number
        for old in numbers[1:]:
            if old < number:
                storage.remove(f"{self._location}/{old}")
        return True
