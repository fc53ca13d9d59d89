"""A user's label and score columns, resolved from the schema into what the engine counts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkeval.columns import find
from sparkeval.errors import MOST_LISTED, InputError, listed
from sparkeval.evaluation.labels import Labels, as_text, evident_positive, label_value

LABEL = "label"
MOST_CLASSES = 1_000


class Target(NamedTuple):
    """A label column. `indexed` holds the names that its metadata gives to 0, 1, ..., as StringIndexer leaves them."""

    name: str
    column: Column
    type: T.DataType
    indexed: Sequence[str]

    def value(self, written: object) -> object:
        if isinstance(written, str) and written in self.indexed:
            written = self.indexed.index(written)
        return label_value(written, self.type)

    def text(self, value: object) -> str:
        if isinstance(value, int | float) and value in range(len(self.indexed)):
            return self.indexed[int(value)]
        return as_text(value)

    def classes(self, values: Sequence[object]) -> Labels:
        if not 2 <= len(values) <= MOST_CLASSES:
            raise InputError(f"An evaluation takes from 2 to {MOST_CLASSES:,} classes, not {len(values):,}.")
        if len(set(values)) < len(values):
            raise InputError(f"The classes {listed(values)} name one label twice. Give each once.")
        if strangers := [v for v in values if isinstance(v, str) and not isinstance(self.type, T.StringType)]:
            raise InputError(f"Column {self.name!r} holds numbers, so its classes cannot be {listed(strangers)}.")
        return Labels(LABEL, [self.text(value) for value in values], values)


class Inputs(NamedTuple):
    """`scores` has each model's column. `shown_as` names the columns behind a multiclass model's elements."""

    labels: Labels
    scores: dict[str, Column]
    shown_as: Sequence[str] = ()


def target_of(frame: DataFrame, name: str) -> Target:
    values, field = find(frame, name)
    indexed = field.metadata.get("ml_attr", {}).get("vals", [])
    if isinstance(field.dataType, T.BooleanType | T.IntegralType):
        return Target(name, values, field.dataType, indexed)
    if isinstance(field.dataType, T.FractionalType):
        exact = values.cast("string") if isinstance(field.dataType, T.FloatType) else values
        return Target(name, exact.cast("double"), T.DoubleType(), indexed)
    if not isinstance(field.dataType, T.AtomicType | T.NullType):
        raise InputError(f"Column {name!r} is {field.dataType.simpleString()}. A label is one value per row.")
    return Target(name, values.cast("string"), T.StringType(), ())


def number(frame: DataFrame, name: str) -> Column:
    values, field = find(frame, name)
    if not isinstance(field.dataType, T.NumericType | T.BooleanType | T.NullType):
        raise InputError(f"Column {name!r} is {field.dataType.simpleString()}, not a number. Cast it or name another.")
    return values.cast("double")


def class_columns(frame: DataFrame, target: Target, classes: Mapping[object, str]) -> Inputs:
    """One multiclass model, from a score column per class."""
    scores = F.array(*(number(frame, name) for name in classes.values()))
    return Inputs(target.classes([target.value(name) for name in classes]), {"model": scores}, list(classes.values()))


def score_columns(
    frame: DataFrame, target: Target, scores: Sequence[str], positive: object, order: Sequence[object], rest: bool
) -> Inputs:
    """A model per column. `order` says which class each element of a vector is for; `rest` allows any other labels."""
    vectors = {name: vector for name in scores if (vector := _vector(frame, name)) is not None}
    if not vectors:
        if order:
            raise InputError("A list of classes orders a vector's elements. For plain columns, map class to column.")
        return Inputs(_binary(frame, target, positive, rest), {name: number(frame, name) for name in scores})
    elements = _elements(target, {name: width for name, (_, width) in vectors.items()}, order)
    if len(elements) > 2 and positive is None and len(vectors) == len(scores):
        return Inputs(target.classes(elements), {name: values for name, (values, _) in vectors.items()})
    labels = _binary(frame, target, positive, rest)
    if labels.held[1] not in elements:
        known = listed(map(target.text, elements))
        raise InputError(f"The vector's elements are for {known}, and none is for {labels.names[1]!r}. Give classes.")
    at = elements.index(labels.held[1])
    if len(elements) == 2:
        labels = target.classes([elements[1 - at], elements[at]])
    picked = {name: F.get(values, at).cast("double") for name, (values, _) in vectors.items()}
    return Inputs(labels, {name: picked[name] if name in picked else number(frame, name) for name in scores})


def _vector(frame: DataFrame, name: str) -> tuple[Column, int] | None:
    """The column as an array, and its width, if it is a Spark ML vector or an array of numbers."""
    values, field = find(frame, name)
    if isinstance(field.dataType, T.UserDefinedType):
        from pyspark.ml.functions import vector_to_array

        values = F.when(values.isNotNull(), vector_to_array(values))
    elif not (isinstance(field.dataType, T.ArrayType) and isinstance(field.dataType.elementType, T.NumericType)):
        return None
    if width := field.metadata.get("ml_attr", {}).get("num_attrs"):
        return values, width
    first = frame.where(values.isNotNull()).select(F.size(values)).first()
    if first is None:
        raise InputError(f"There are no rows with a score in {name!r}. Check the source and its filter.")
    return values, first[0]


def _elements(target: Target, widths: Mapping[str, int], order: Sequence[object]) -> list[object]:
    """The label that each element of the vectors is for."""
    name, width = next(iter(widths.items()))
    if set(widths.values()) != {len(order) or width} or width < 2:
        sizes = ", ".join(f"{name!r} has {width}" for name, width in widths.items())
        raise InputError(f"A vector needs one element per class, but {sizes}. Check the scores and the classes.")
    if not order and isinstance(target.type, T.StringType):
        raise InputError(
            f"Nothing says which element of {name!r} is for which label in {target.name!r}. "
            "List the labels in the vector's order as classes, or use the indexed label that the model was trained on."
        )
    return [target.value(written) for written in order or range(width)]


def _binary(frame: DataFrame, target: Target, positive: object, rest: bool) -> Labels:
    if positive is None and rest:
        raise InputError("Say which label is positive, to set it against the rest.")
    if positive is None and isinstance(target.type, T.StringType):
        positive = _evident_text(frame, target)
    value = target.value(1 if positive is None else positive)
    if len(target.indexed) == 2 and value in (0, 1):
        return target.classes([target.value(int(value == 0)), value])
    return Labels(LABEL, [None, target.text(value)], [None, value], rest, assumed=positive is None)


def _evident_text(frame: DataFrame, target: Target) -> str:
    rows = frame.select(target.column).dropna().distinct().limit(MOST_LISTED).collect()
    found = sorted(text for (text,) in rows)
    if not found:
        raise InputError(f"There are no rows with a label in {target.name!r}. Check the source and its filter.")
    if (positive := evident_positive(found)) is None:
        holds = listed(found) + " and more" * (len(rows) == MOST_LISTED)
        raise InputError(f"Column {target.name!r} holds {holds}. Say which of them is positive.")
    return positive
