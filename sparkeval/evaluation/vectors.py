"""Scores that have an element per class: vectors, arrays, maps, structs, or a column for each class.

The elements may be probabilities, votes or logits, and one aggregation over the column infers which. Votes are then
divided by their sum, and logits go through a softmax.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from pyspark.sql import Column, DataFrame, functions as F, types as T
lazy from pyspark.ml.functions import vector_to_array

from sparkeval.errors import InputError
from sparkeval.evaluation.labels import MOST_CLASSES
from sparkeval.metrics.counts import Units
from sparkeval.spark.columns import find

# Probabilities that were rounded for printing still sum to 1 within this tolerance.
ROUNDING = 2e-3
NOT_SUMMING = "the classes' probabilities do not sum to 1 in every row"

Form = Literal["probabilities", "votes", "logits", "labels"]


class ScoreColumn(NamedTuple):
    """One model's scores in the form that the engine takes. `caution` is a note for the probability metrics."""

    column: Column
    units: Units
    caution: str | None = None


class ScoreArray(NamedTuple):
    """A column as an array of numbers. `keys` are the labels of its elements, where it names them."""

    values: Column
    keys: Sequence[object] = ()


@dataclass(frozen=True)
class ScoreVector:
    """A `ScoreArray` of known form. `mirrored` means rows of `[-m, m]` with log-odds `m`, as in logistic regression."""

    values: Column
    keys: Sequence[object]
    width: int
    form: Form
    sums_to_1: bool
    mirrored: bool
    margins: bool

    def reordered(self, order: Sequence[int]) -> ScoreVector:
        if list(order) == sorted(order):
            return self
        return replace(self, values=F.array(*(F.get(self.values, index) for index in order)))

    def of_class(self, at: int) -> ScoreColumn:
        """The score of one class against the others."""
        score = F.get(self.values, at)
        if self.form == "logits" and self.width > 1 and not self.mirrored:
            others = F.filter(self._doubles, lambda _, index: index != at)
            score = score - (F.get(self._doubles, 1 - at) if self.width == 2 else _let(others, _log_sum_exp))
        elif self.width > 1 and (self.form == "votes" or (self._caution and self.width == 2)):
            score = F.try_divide(score, _sum(self.values))
        return ScoreColumn(score, "log_odds" if self.margins else "unknown", self._caution)

    def of_all(self) -> ScoreColumn:
        """An array with each class's score."""
        if self.form == "probabilities":
            return ScoreColumn(self.values, "probability", self._caution)
        if self.form == "labels":
            return ScoreColumn(self.values, "label")
        if self.form == "votes":
            return ScoreColumn(_let(self._doubles, _shares), "probability")
        softmax = _let(self._doubles, lambda logits: _let(_scaled_exp(logits), _shares))
        return ScoreColumn(softmax, "probability" if self.margins else "margin")

    @property
    def _doubles(self) -> Column:
        return self.values.cast("array<double>")

    @property
    def _caution(self) -> str | None:
        return NOT_SUMMING if self.form == "probabilities" and self.width > 1 and not self.sums_to_1 else None


def as_score(values: Column, kind: T.DataType) -> Column:
    """Cast to double, but leave a float as it is, because its precision decides where log loss is clipped."""
    return values if isinstance(kind, T.FloatType) else values.cast("double")


def elements_of(frame: DataFrame, name: str) -> ScoreArray | None:
    """The column as an array, or None if it does not hold several numbers per row."""
    values, field = find(frame, name)
    match field.dataType:
        case T.UserDefinedType():
            return ScoreArray(F.when(values.isNotNull(), vector_to_array(values)))
        case T.ArrayType(elementType=T.NumericType() as kind):
            return ScoreArray(values if isinstance(kind, T.FloatType) else values.cast("array<double>"))
        case T.MapType(valueType=T.NumericType() as kind):
            found = frame.select(F.explode(F.map_keys(values))).distinct().limit(MOST_CLASSES + 1).collect()
            keys = sorted(key for (key,) in found)
            elements = (F.try_element_at(values, F.lit(key).cast(field.dataType.keyType)) for key in keys)
            return ScoreArray(F.array(*(as_score(each, kind) for each in elements)), keys)
        case T.StructType(fields=parts) if parts and all(isinstance(part.dataType, T.NumericType) for part in parts):
            elements = (as_score(values[part.name], part.dataType) for part in parts)
            return ScoreArray(F.array(*elements), field.dataType.names)
    return None


def surveyed(frame: DataFrame, columns: Mapping[str, ScoreArray], margins: bool) -> dict[str, ScoreVector]:
    """Infer each column's width and form, in one scan. Raises InputError if its rows differ in length or are empty."""
    if not columns:
        return {}
    probability = _sparks_probability(frame) if margins else F.lit(None).cast("double")
    arrays = frame.select(
        *(each.values.alias(f"v{n}") for n, each in enumerate(columns.values())), probability.alias("p")
    )
    sums = arrays.select("*", *(_sum(F.col(f"v{n}")).alias(f"sum{n}") for n in range(len(columns))))
    (row,) = sums.agg(*(_statistics(F.col(f"v{n}"), F.col(f"sum{n}")) for n in range(len(columns)))).collect()
    vectors = {}
    for (name, (values, keys)), stats in zip(columns.items(), row, strict=True):
        if not stats.widest:
            raise InputError(f"There are no rows with a score in {name!r}. Check the source and its filter.")
        if stats.narrowest != stats.widest:
            raise InputError(
                f"The rows of {name!r} hold from {stats.narrowest} to {stats.widest} scores. "
                "Give every row one score for each class."
            )
        is_logits, is_votes = margins or (stats.least or 0) < 0, (stats.greatest or 0) > 1
        mirrored = stats.widest == 2 and stats.greatest_sum == 0 and not stats.halved
        form: Form = "logits" if is_logits else "votes" if is_votes else "probabilities"
        sums_to_1 = (stats.off_1 or 0) <= ROUNDING
        vectors[name] = ScoreVector(values, keys, stats.widest, form, sums_to_1, mirrored, margins)
    return vectors


def _statistics(values: Column, total: Column) -> Column:
    """The aggregates that `surveyed` needs. They skip rows with a missing element, which the engine reports later."""

    def if_complete(value: Column) -> Column:
        return F.when(~F.isnan(total) & total.isNotNull(), value)

    # Spark's boosted trees also give [-m, m], but there the log-odds are 2m. Only their probabilities show it.
    halved = F.abs(F.col("p") - 1 / (1 + F.exp(-2 * F.get(values, 1)))) < 1e-9
    return F.struct(
        F.min(F.array_size(values)).alias("narrowest"),
        F.max(F.array_size(values)).alias("widest"),
        F.min(if_complete(F.array_min(values))).alias("least"),
        F.max(if_complete(F.array_max(values))).alias("greatest"),
        F.max(if_complete(F.abs(total))).alias("greatest_sum"),
        F.max(if_complete(F.abs(total - 1))).alias("off_1"),
        F.bool_and(if_complete(halved)).alias("halved"),
    )


def _sparks_probability(frame: DataFrame) -> Column:
    """The second class's probability, where a Spark ML model has left one beside its `rawPrediction`."""
    is_vector = any(f.name == "probability" and isinstance(f.dataType, T.UserDefinedType) for f in frame.schema)
    found = elements_of(frame, "probability") if is_vector else None
    return F.get(found.values, 1) if found else F.lit(None).cast("double")


def _let(value: Column, use: Callable[[Column], Column]) -> Column:
    """`use(value)`, computing `value` once per row. Spark would otherwise recompute it for every array element."""
    return F.get(F.transform(F.array(value), use), 0)


def _sum(values: Column) -> Column:
    return F.aggregate(values, F.lit(0.0), lambda total, value: total + value)


def _shares(values: Column) -> Column:
    return _let(_sum(values), lambda total: F.transform(values, lambda value: F.try_divide(value, total)))


def _scaled_exp(logits: Column) -> Column:
    """The exponentials, scaled so that the greatest is 1 and none overflows."""
    return _let(F.array_max(logits), lambda greatest: F.transform(logits, lambda value: F.exp(value - greatest)))


def _log_sum_exp(logits: Column) -> Column:
    return F.array_max(logits) + F.log(_sum(_scaled_exp(logits)))
