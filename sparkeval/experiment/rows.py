"""A run's rows, labelled and split, under names that no user's column can clash with."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkeval.columns import find
from sparkeval.errors import InputError
from sparkeval.ml.preparation import Feature, FeatureSteps, Preparation, fit_preparation
from sparkeval.ml.preparation.summary import Summary

ROW_ID = "row_id"
LABEL = "label"
LABEL_TEXT = "label_text"
WEIGHT = "weight"
FOLD = "fold"

# In a time split, the fold of the earliest rows, which every model trains on and none scores.
NEVER_HELD_OUT = -1
SECONDS_A_DAY = 86_400
MOMENTS = (T.DateType, T.TimestampType, T.TimestampNTZType)


@dataclass(frozen=True)
class Rows:
    """The frame is materialised, in an order that depends on the data and the seed alone.

    Its columns are the five above, each feature's `column`, and the values of `slices`. `label` is a place in
    `classes` (negative first, if there are two), `class_counts` counts training rows, and a test row's `fold` is NULL.
    """

    frame: DataFrame
    classes: list[str]
    features: list[Feature]
    train_rows: int
    test_rows: int
    class_counts: list[int]
    folds: int
    forward: bool = False
    weighted: bool = False
    slices: dict[str, str] = field(default_factory=dict)
    summary: Summary | None = None

    @property
    def training(self) -> DataFrame:
        return self.frame.where(F.col(FOLD).isNotNull())

    @property
    def test(self) -> DataFrame:
        return self.frame.where(F.col(FOLD).isNull())

    @property
    def fold_ids(self) -> list[int]:
        return list(range(self.folds))

    def preparation(self, steps: FeatureSteps) -> Preparation:
        """The steps, learned on the training rows without scanning them again."""
        return fit_preparation(self.training, self.features, steps, self.summary)


def feature_columns(frame: DataFrame, features: Sequence[Feature]) -> list[Column]:
    """A user's columns as the features' own. Raises InputError if one is missing, or of a type that cannot serve."""
    return [_converted(feature, *find(frame, feature.name)).alias(feature.column) for feature in features]


def refuse_words(frame: DataFrame, features: Sequence[Feature], allowed: Sequence[str]) -> None:
    """Raise InputError if text that is no number stands where a model needs one, since it would pass for missing.

    The `allowed` columns were text in training too. Reads no rows unless another has turned to text.
    """
    excused = {name.casefold() for name in allowed}
    for name in dict.fromkeys(each.name for each in features if each.kind == "number"):
        value, found = find(frame, name)
        if isinstance(found.dataType, T.StringType) and name.casefold() not in excused:
            words = frame.where((F.trim(value) != "") & as_number(value, found.dataType).isNull())
            if word := words.select(value).first():
                raise InputError(
                    f"The column {name!r} held numbers or dates in training, but here it holds text such as "
                    f"{word[0]!r}. Mend it, or if that means a missing value, say so with --missing."
                )


def is_array(kind: T.DataType) -> bool:
    """Whether it is a vector or an array of numbers."""
    return isinstance(kind, VectorUDT) or (
        isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType | T.BooleanType)
    )


def as_number(value: Column, kind: T.DataType) -> Column:
    """A double. Dates and times become days since 1970, and text that is no number becomes NULL."""
    if isinstance(kind, T.DateType):
        return F.unix_date(value).cast("double")
    if isinstance(kind, MOMENTS):
        return value.cast("timestamp").cast("double") / SECONDS_A_DAY
    return value.try_cast("double")


def as_array(value: Column, kind: T.DataType) -> Column:
    """An array of numbers. Small element types are kept, so that images stay small."""
    if isinstance(kind, T.ArrayType):
        return value.cast("array<double>") if isinstance(kind.elementType, T.DecimalType | T.BooleanType) else value
    return F.when(value.isNotNull(), vector_to_array(value))


def _converted(feature: Feature, value: Column, found: T.StructField) -> Column:
    kind = found.dataType
    if feature.kind == "array" and is_array(kind):
        return as_array(value, kind)
    if feature.kind == "number" and isinstance(kind, T.AtomicType | T.NullType):
        return as_number(value, kind)
    if feature.kind == "category" and isinstance(kind, T.FractionalType):
        # A column of whole codes turns to floats as soon as pandas finds one missing.
        return F.when(~F.isnan(value), F.regexp_replace(value.cast("string"), r"\.0+$", ""))
    if feature.kind == "category" and isinstance(kind, T.AtomicType | T.NullType):
        return value.cast("string")
    raise InputError(
        f"The column {feature.name!r} holds {kind.simpleString()}, which cannot serve as a {feature.kind}."
    )
