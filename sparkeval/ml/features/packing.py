"""Hold a wide table's numbers in one array column. Spark's planning time grows faster than the number of columns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.metrics.counts import Floats
from sparkeval.ml.features.moments import matrix
from sparkeval.ml.features.steps import Feature

PACKED = "numbers"
MOST_UNPACKED = 200


def with_slots(features: Sequence[Feature]) -> list[Feature]:
    """The features as they are or, if there are many numbers, with those first and each given a slot in PACKED."""
    numbers = [each for each in features if each.kind == "number"]
    if len(numbers) <= MOST_UNPACKED:
        return list(features)
    return [*_numbered(numbers), *(each for each in features if each.kind != "number")]


def as_columns(values: Mapping[Feature, Column]) -> dict[str, Column]:
    """The frame's columns that hold these values, by name. In PACKED, a missing number is NaN."""
    missing = F.lit(math.nan)
    in_slots = [F.coalesce(value, missing) for feature, value in values.items() if feature.slot is not None]
    own = {feature.column: value for feature, value in values.items() if feature.slot is None}
    return ({PACKED: F.array(*in_slots)} if in_slots else {}) | own


def column_names(features: Iterable[Feature]) -> list[str]:
    """The frame's columns that hold these features."""
    return list(dict.fromkeys(each.column if each.slot is None else PACKED for each in features))


def value_of(feature: Feature) -> Column:
    """The feature's value, under its own `column` name."""
    return F.col(feature.column) if feature.slot is None else F.col(PACKED)[feature.slot].alias(feature.column)


def numbers_in(rows: pa.Table, features: Sequence[Feature]) -> dict[str, Floats]:
    """The values of each number or array in collected rows, as a matrix, by the feature's `column` name."""
    found = {each.column: matrix(rows[each.column], each.size) for each in features if each.slot is None}
    if slots := {each.column: each.slot for each in features if each.slot is not None}:
        by_slot = matrix(rows[PACKED]).T.copy()
        found |= {name: by_slot[slot, :, None] for name, slot in slots.items()}
    return {each.column: found[each.column] for each in features}


def keeping(frame: DataFrame, features: Sequence[Feature], kept: Sequence[Feature]) -> tuple[DataFrame, list[Feature]]:
    """The frame with only the `kept` ones of its features, and those features with their new slots."""
    frame = frame.drop(*set(column_names(features)) - set(column_names(kept)))
    packed = [each for each in kept if each.slot is not None]
    if packed and len(packed) < sum(each.slot is not None for each in features):
        slots = F.split(F.lit(" ".join(str(each.slot) for each in packed)), " ").cast("array<int>")
        frame = frame.withColumn(PACKED, F.transform(slots, lambda slot: F.col(PACKED)[slot]))
    return frame, [*_numbered(packed), *(each for each in kept if each.slot is None)]


def _numbered(numbers: Sequence[Feature]) -> list[Feature]:
    return [replace(each, slot=slot) for slot, each in enumerate(numbers)]
