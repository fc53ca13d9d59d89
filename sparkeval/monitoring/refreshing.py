"""Compute the rows of the windows that have changed since the last refresh."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd
from pyspark.sql import DataFrame, functions as F

from sparkeval.errors import InputError
from sparkeval.evaluation.slices import Slices
from sparkeval.monitoring import alerts
from sparkeval.monitoring.changes import touched_files
from sparkeval.monitoring.comparing import compared
from sparkeval.monitoring.config import OF_ALL_ROWS
from sparkeval.monitoring.measuring import measured
from sparkeval.monitoring.reading import Sources
from sparkeval.monitoring.reference import Reference
from sparkeval.monitoring.rows import WINDOW, refuse_other_labels
from sparkeval.monitoring.state import MonitorState
from sparkeval.monitoring.survey import Surveyed, candidates, refuse_too_many, survey
from sparkeval.progress import step


class Refreshed(NamedTuple):
    """Every window as it is now, and the new rows of those that have `changed`. `passed` is about their checks."""

    windows: dict[int, Surveyed]
    changed: set[int]
    tables: dict[str, pd.DataFrame]
    passed: bool


def refreshed(sources: Sources, reference: Reference, before: MonitorState | None) -> Refreshed:
    """With no state from `before`, every window has changed. Raises InputError for anything wrong with the rows."""
    known = before.windows if before else {}
    with step("Finding the windows that changed"):
        keys = _candidates(sources, before)
        found, rows, slices = {}, None, Slices()
        if keys is None or keys:
            rows, slices = sources.windows(reference.subject, keys)
            # Several jobs read the rows. A join or a model is too slow to repeat, and only Delta stays as it was.
            is_plain = sources.positions[0].version is not None and not (sources.labels or sources.model)
            rows = rows if is_plain and keys is None else sources.kept(rows)
            found = survey(rows, sources.scored, sources.calendar, sources.labels)
    windows = {key: each for key, each in known.items() if keys is not None and key not in keys} | found
    refuse_too_many(windows, sources.calendar)
    if not windows:
        raise InputError(f"{sources.config.data.source} has no rows to watch. Check it, and `where` under [data].")
    refuse_other_labels(reference.subject, list({label for each in windows.values() for label in each.labels}))
    changed = {key for key, each in found.items() if key not in known or known[key].fingerprint != each.fingerprint}
    if rows is None or not changed:
        return Refreshed(windows, set(), {}, True)
    with step(f"Evaluating {len(changed):,} of {len(windows):,} windows"):
        own = rows if changed == found.keys() else rows.where(F.col(WINDOW).isin(*changed))
        return Refreshed(windows, changed, *_tables(own, slices, sources, reference))


def _candidates(sources: Sources, before: MonitorState | None) -> Collection[int] | None:
    """The windows that may have changed, or None if any may have."""
    if before is None:
        return None
    touched = [touched_files(*pair) for pair in zip(before.positions, sources.positions, strict=True)]
    files, label_files = touched[0], touched[1] if sources.config.labels else set()
    if files is None or label_files is None:
        return None
    return candidates(sources.scored, sources.calendar, sources.labels, before.windows, (files, label_files))


def _tables(
    rows: DataFrame, slices: Slices, sources: Sources, reference: Reference
) -> tuple[dict[str, pd.DataFrame], bool]:
    config = sources.config.evaluate
    checked = [check.condition.metric for check in config.parsed_checks if check.scope != "drift"]
    metrics = [*config.parsed_metrics, *(metric for metric in checked if metric.name not in OF_ALL_ROWS)]
    whole, sliced = measured(rows, reference.subject, slices, metrics)
    tables = compared(rows, reference, metrics) | {"window_metrics": whole, "window_slice_metrics": sliced}
    failures = alerts.on_checks(config.parsed_checks, tables)
    tables["alerts"] = pd.concat([tables["alerts"], alerts.on_metrics(whole, reference.metrics), failures])
    return tables, failures.empty
