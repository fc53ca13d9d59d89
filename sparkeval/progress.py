"""Progress and notices, as records on the `sparkeval` logger. The command line draws them."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("sparkeval")


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Announce a piece of long work, and how long it took."""
    started = time.perf_counter()
    log.info("%s", doing, extra={"step": "started"})
    try:
        yield
    except BaseException:
        log.info("%s failed", doing, extra={"step": "failed"})
        raise
    log.info("%s (%.1f s)", doing, time.perf_counter() - started, extra={"step": "finished"})
