"""Find the windows that may have changed, and take a fingerprint of each one's rows."""

from collections.abc import Collection, Mapping
from functools import reduce
from typing import NamedTuple

from pyspark.sql import DataFrame, functions as F

from sparkeval.errors import InputError
from sparkeval.evaluation.labels import MOST_CLASSES
from sparkeval.monitoring.labels import FILE, HAS_TWO_LABELS, LABEL_CODE, LABEL_FILE, LateLabels, code_of
from sparkeval.monitoring.subject import WINDOW
from sparkeval.monitoring.windows import MOST_WINDOWS, Calendar
from sparkeval.spark.columns import find


class Surveyed(NamedTuple):
    """One window's fingerprint, and the codes of its distinct labels and of the data files that it came from."""

    fingerprint: str
    labels: list[int]
    files: list[int]
    label_files: list[int]


def candidates(
    scored: DataFrame,
    calendar: Calendar,
    labels: LateLabels | None,
    known: Mapping[int, Surveyed],
    touched: tuple[set[str], set[str]],
) -> set[int]:
    """The windows that had rows in the `touched` files of the scores and of the labels, or that have some now."""
    files, label_files = (set(map(code_of, names)) for names in touched)
    found = {
        key
        for key, each in known.items()
        if files.intersection(each.files) or label_files.intersection(each.label_files)
    }
    window = calendar.key(scored).alias(WINDOW)
    parts = [scored.where(F.col(FILE).isin(*files)).select(window)] if files else []
    if labels and label_files:
        arrived = labels.rows.where(F.col(FILE).isin(*label_files)).select(*labels.keys(labels.rows))
        parts.append(labels.matching(scored.select(window, *labels.keys(scored)), arrived).select(WINDOW))
    if parts:
        keys = [key for (key,) in reduce(DataFrame.union, parts).distinct().head(MOST_WINDOWS + 2)]
        if None in keys:
            raise _missing_time(scored, calendar)
        found.update(keys)
    return found


def survey(rows: DataFrame, scored: DataFrame, calendar: Calendar, labels: LateLabels | None) -> dict[int, Surveyed]:
    """Each window of the labelled `rows`. Raises InputError for a missing time, or an id with two labels."""
    rows = rows if labels else rows.withColumns({LABEL_FILE: F.lit(None).cast("long"), HAS_TWO_LABELS: F.lit(False)})
    unhashed = {WINDOW, FILE, LABEL_FILE, HAS_TWO_LABELS, *(labels.key_names if labels else ())}
    values = [F.col(name) for name in rows.columns if name not in unhashed]
    hashed = rows.withColumn("hash", F.xxhash64(*values, *(value.isNull() for value in values)))
    # Each half of the hash is summed apart, so as not to overflow. Sets are slow, so they are made of the sums' rows.
    halves = F.sum(F.shiftright("hash", 32)).alias("high"), F.sum(F.col("hash").bitwiseAND(2**32 - 1)).alias("low")
    sums = hashed.groupBy(WINDOW, LABEL_CODE, FILE, LABEL_FILE, HAS_TWO_LABELS).agg(F.count("*").alias("rows"), *halves)
    sets = (
        F.slice(F.array_sort(F.collect_set(LABEL_CODE)), 1, MOST_CLASSES + 1),
        F.collect_set(FILE),
        F.collect_set(LABEL_FILE),
    )
    found = (
        sums.groupBy(WINDOW)
        .agg(*map(F.sum, ("rows", "high", "low")), *sets, F.max(HAS_TWO_LABELS))
        .head(MOST_WINDOWS + 2)
    )
    if any(row[0] is None for row in found):
        raise _missing_time(scored, calendar)
    if labels and any(row[-1] for row in found):
        raise labels.conflict(rows)
    return {key: Surveyed(f"{count} {high} {low}", *own) for key, count, high, low, *own, _ in found}


def refuse_too_many(keys: Collection[int], calendar: Calendar) -> None:
    if len(keys) > MOST_WINDOWS:
        raise InputError(
            f"There are more than {MOST_WINDOWS:,} windows of one {calendar.every}, which is the limit. "
            "Make `every` longer, or leave out old rows with `where` under [data] and give [reference] a `source`."
        )


def _missing_time(scored: DataFrame, calendar: Calendar) -> InputError:
    values = find(scored, calendar.column)[0].cast("string")
    rows, example = scored.where(calendar.key(scored).isNull()).agg(F.count("*"), F.max(values)).collect()[0]
    shown = "" if example is None else f", as in {example[:80]!r}"
    return InputError(
        f"The time {calendar.column!r} is missing or unusable in {rows:,} row{'s' * (rows > 1)}{shown}. "
        "Fix them, or leave them out with `where` under [data]."
    )
