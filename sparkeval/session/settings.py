"""Session settings that hold for one piece of work."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.sql import SparkSession


@dataclass
class _Held:
    original: str | None
    holders: int = 0


_lock = threading.Lock()
_held: dict[tuple[int, str], _Held] = {}


@contextmanager
def temporary_settings(spark: SparkSession, settings: Mapping[str, str]) -> Iterator[None]:
    """Apply SQL settings, then leave them as the caller had them.

    Threads share a session's settings, so the last one out restores them.
    """
    with _lock:
        for name, value in settings.items():
            if (id(spark), name) not in _held:
                _held[id(spark), name] = _Held(spark.conf.get(name, None))
                spark.conf.set(name, value)
            _held[id(spark), name].holders += 1
    try:
        yield
    finally:
        with _lock:
            for name in settings:
                held = _held[id(spark), name]
                held.holders -= 1
                if held.holders:
                    continue
                del _held[id(spark), name]
                if held.original is None:
                    spark.conf.unset(name)
                else:
                    spark.conf.set(name, held.original)
