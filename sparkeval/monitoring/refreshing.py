"""Compute the rows of the windows that have changed since the last refresh."""

from collections.abc import Collection, Sequence
from operator import call
from typing import NamedTuple

import pandas as pd
from pyspark.sql import functions as F

from sparkeval.errors import InputError
from sparkeval.monitoring import alerts
from sparkeval.monitoring.comparing import compared
from sparkeval.monitoring.config import OF_ALL_ROWS
from sparkeval.monitoring.measuring import measured
from sparkeval.monitoring.reading import Sources, WindowRows
from sparkeval.monitoring.reference import Reference
from sparkeval.monitoring.state import MonitorState
from sparkeval.monitoring.subject import WINDOW
from sparkeval.monitoring.survey import Surveyed, candidates, refuse_too_many, survey
from sparkeval.progress import step
from sparkeval.spark.parallel import in_parallel

# What `touched_files` gives for the scores, and for any labels.
type Touched = Sequence[set[str] | None]


class Refreshed(NamedTuple):
    """Every window as it is now, and the new rows of those that have `changed`. `passed` is about their checks."""

    windows: dict[int, Surveyed]
    changed: set[int]
    tables: dict[str, pd.DataFrame]
    passed: bool


def refreshed(sources: Sources, reference: Reference, before: MonitorState | None, touched: Touched) -> Refreshed:
    """With no state from `before`, every window has changed. Raises InputError for anything wrong with the rows."""
    known = before.windows if before else {}
    with step("Finding the windows that changed"):
        keys = _candidates(sources, before, touched)
        rows = sources.windows(reference.subject, keys) if keys is None or keys else None
        found = survey(rows.labelled, sources.scored, sources.calendar, sources.labels) if rows else {}
    windows = {key: each for key, each in known.items() if keys is not None and key not in keys} | found
    refuse_too_many(windows, sources.calendar)
    if not windows:
        raise InputError(f"{sources.config.data.source} has no rows to watch. Check it, and `where` under [data].")
    sources.refuse_other_labels(reference.subject, {label for each in windows.values() for label in each.labels})
    changed = {key for key, each in found.items() if key not in known or known[key].fingerprint != each.fingerprint}
    if rows is None or not changed:
        return Refreshed(windows, set(), {}, True)
    with step(f"Evaluating {len(changed):,} of {len(windows):,} windows"):
        if changed != found.keys():
            is_changed = F.col(WINDOW).isin(*changed)
            rows = rows._replace(labelled=rows.labelled.where(is_changed), wide=rows.wide.where(is_changed))
        return Refreshed(windows, changed, *_tables(rows, sources, reference))


def _candidates(sources: Sources, before: MonitorState | None, touched: Touched) -> Collection[int] | None:
    """The windows that may have changed, or None if any may have."""
    if before is None:
        return None
    files, label_files = touched[0], touched[1] if sources.config.labels else set()
    if files is None or label_files is None:
        return None
    return candidates(sources.scored, sources.calendar, sources.labels, before.windows, (files, label_files))


def _tables(rows: WindowRows, sources: Sources, reference: Reference) -> tuple[dict[str, pd.DataFrame], bool]:
    config = sources.config.evaluate
    checked = [check.condition.metric for check in config.parsed_checks if check.scope != "drift"]
    metrics = [*config.parsed_metrics, *(metric for metric in checked if metric.name not in OF_ALL_ROWS)]

    def of_labels() -> dict[str, pd.DataFrame]:
        found = measured(rows.labelled, reference.subject, rows.slices, metrics)
        return dict(zip(("window_metrics", "window_slice_metrics"), found, strict=True))

    def of_features() -> dict[str, pd.DataFrame]:
        return compared(rows.wide, reference, metrics)

    first, second = in_parallel(call, [of_labels, of_features], rows.wide.sparkSession)
    tables = first | second
    failures = alerts.on_checks(config.parsed_checks, tables)
    tables["alerts"] = pd.concat(
        [tables["alerts"], alerts.on_metrics(tables["window_metrics"], reference.metrics), failures]
    )
    return tables, failures.empty
