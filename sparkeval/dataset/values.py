"""Convert a user's columns to feature values: doubles, text, or arrays of numbers."""

from collections.abc import Sequence

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, functions as F, types as T

from sparkeval.errors import InputError
from sparkeval.lake.datasets import EXACT_SECONDS, is_duration
from sparkeval.ml.features.steps import Feature, StoredAs
from sparkeval.spark.columns import as_text, find

SECONDS_A_DAY = 86_400
TIME_TYPES = (T.DateType, T.TimestampType, T.TimestampNTZType)
TEXT_TYPES = (T.StringType, T.CharType, T.VarcharType)
STORED_AS: dict[StoredAs, tuple[type[T.DataType], ...]] = {
    "text": TEXT_TYPES,
    "time": TIME_TYPES,
    "boolean": (T.BooleanType,),
    "float": (T.FloatType,),
}


def malformed_numbers(frame: DataFrame, features: Sequence[Feature]) -> dict[Feature, Column]:
    """For each text column that is read as numbers, any cell like `1,5`, which would silently become missing."""
    found = {each: find(frame, each.name) for each in features if each.kind == "number" and each.was_text}
    return {
        feature: F.when(value.rlike(r"\d") & as_number(value, field.dataType).isNull(), value)
        for feature, (value, field) in found.items()
        if isinstance(field.dataType, TEXT_TYPES)
    }


def reject_malformed_numbers(frame: DataFrame, features: Sequence[Feature]) -> None:
    """Raise InputError if there are any `malformed_numbers`."""
    for feature, cell in malformed_numbers(frame, features).items():
        if bad := frame.where(cell.isNotNull()).select(cell).first():
            raise InputError(
                f"The column {feature.name!r} holds {bad[0]!r}, which is not a number and would count as missing. "
                "Fix it, or list the column's other words with --missing (in a config, `missing` under [data.read]), "
                "so that the file's numbers are read as they are written."
            )


def stored_as(field: T.StructField) -> StoredAs:
    """The kind of value that a column holds, or that its arrays' elements are."""
    if is_duration(field):
        return "duration"
    kind = field.dataType.elementType if isinstance(field.dataType, T.ArrayType) else field.dataType
    return next((name for name, kinds in STORED_AS.items() if isinstance(kind, kinds)), "number")


def is_array(kind: T.DataType) -> bool:
    """Whether the type is a vector or an array of numbers."""
    return isinstance(kind, VectorUDT) or (
        isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType | T.BooleanType)
    )


def as_number(value: Column, kind: T.DataType) -> Column:
    """The value as a double. Dates and times become days since 1970, durations seconds, and unparsable text NULL."""
    if isinstance(kind, T.DateType):
        return F.unix_date(value).cast("double")
    if isinstance(kind, T.TimestampType):
        return value.cast("double") / SECONDS_A_DAY
    if isinstance(kind, T.TimestampNTZType):
        # A cast would use the session's time zone, which may be different when the model predicts.
        return as_number(value - F.expr("TIMESTAMP_NTZ '1970-01-01'"), T.DayTimeIntervalType()) / SECONDS_A_DAY
    if isinstance(kind, T.DayTimeIntervalType):
        return value.cast(T.DayTimeIntervalType()).cast(EXACT_SECONDS).cast("double")
    return value.try_cast("double")


def as_feature(feature: Feature, value: Column, field: T.StructField) -> Column:
    """A column converted to the feature's kind. Raises InputError if its type cannot be converted."""
    kind = field.dataType
    if feature.kind == "category" and isinstance(kind, T.DayTimeIntervalType):
        value, kind = as_number(value, kind), T.DoubleType()
    if feature.kind == "array" and isinstance(kind, VectorUDT):
        return F.when(value.isNotNull(), vector_to_array(value))
    if feature.kind == "array" and isinstance(kind, T.ArrayType) and is_array(kind):
        # Small element types are kept, so that images stay small.
        return value.cast("array<double>") if isinstance(kind.elementType, T.DecimalType | T.BooleanType) else value
    if feature.kind == "number" and isinstance(kind, T.AtomicType | T.NullType):
        return as_number(value, kind)
    if feature.kind == "category" and isinstance(kind, T.FractionalType):
        # pandas turns a column of integer codes into floats as soon as one is missing.
        return F.regexp_replace(as_text(value, kind), r"\.0+$", "")
    if feature.kind == "category" and isinstance(kind, T.AtomicType | T.NullType):
        return value.cast("string")
    raise InputError(f"The column {feature.name!r} holds {kind.simpleString()}, which cannot be a {feature.kind}.")
