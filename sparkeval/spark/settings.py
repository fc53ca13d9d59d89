"""Temporary SQL settings that are safe to nest and to use from several threads."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from pyspark.errors import AnalysisException, UnsupportedOperationException
from pyspark.sql import SparkSession

from sparkeval.spark import private

# Seconds to wait for another thread's `with` block. That thread may be waiting for this one, hence the timeout.
PATIENCE = 5


@dataclass
class _Setting:
    """A setting's original value (None if unset), and the thread and value of each active override, oldest first."""

    original: str | None
    overrides: dict[object, tuple[int, str]] = field(default_factory=dict)

    @property
    def value(self) -> str | None:
        return next(reversed(self.overrides.values()))[1] if self.overrides else self.original


_changes = threading.Condition()
_overridden: dict[tuple[str, str], _Setting] = {}


def unless_refused() -> suppress:
    """Go on without a setting or a cache where the host refuses it, as serverless hosts do."""
    return suppress(AnalysisException, UnsupportedOperationException)


def setting(spark: SparkSession, name: str) -> str | None:
    """A setting's value, or None if it has none or the host does not tell."""
    with unless_refused():
        return spark.conf.get(name, None)
    return None


def is_one_jvm(master: str | None) -> bool:
    """Whether a session with this `spark.master` runs its tasks in the driver's JVM."""
    return (master or "").partition("[")[0] == "local"


@contextmanager
def temporary_settings(spark: SparkSession, settings: Mapping[str, str], *, required: bool = False) -> Iterator[None]:
    """Apply SQL settings for the length of a `with` block, then restore their previous values.

    A setting that the host refuses is left out, unless they are `required`.
    In nested blocks the innermost value applies. Threads share a session's settings, so a thread that needs a different
    value waits for its turn. After `PATIENCE` seconds it goes ahead as if it were nested in the other thread's block.
    """
    session, thread = private.session_id(spark), threading.get_ident()

    def no_conflict() -> bool:
        return all(
            holder == thread or settings.get(name, value) == value
            for (owner, name), each in _overridden.items()
            if owner == session
            for holder, value in each.overrides.values()
        )

    with ExitStack() as applied:
        with _changes:
            _changes.wait_for(no_conflict, PATIENCE)
            for name, value in settings.items():
                with nullcontext() if required else unless_refused():
                    applied.enter_context(_override(spark, session, name, value))
        yield


@contextmanager
def _override(spark: SparkSession, session: str, name: str, value: str) -> Iterator[None]:
    if (session, name) not in _overridden:
        # `get` also returns a value for an unset setting that falls back on another, so check `getAll` too.
        found = spark.conf.get(name, None)
        _overridden[session, name] = _Setting(found if found is not None and name in spark.conf.getAll else None)
    own, token = _overridden[session, name], object()
    before = own.value
    try:
        if value != before:
            spark.conf.set(name, value)
        own.overrides[token] = threading.get_ident(), value
        yield
    finally:
        with _changes:
            before = own.value
            own.overrides.pop(token, None)
            if not own.overrides:
                del _overridden[session, name]
            _changes.notify_all()
            if own.value != before:
                spark.conf.unset(name) if own.value is None else spark.conf.set(name, own.value)
