"""Resolve a user's label and score columns into the values that the engine counts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, functions as F, types as T

from sparkeval.errors import InputError, listed
from sparkeval.evaluation.arguments import Arguments
from sparkeval.evaluation.labels import MOST_CLASSES, Labels, label_text, label_value
from sparkeval.evaluation.vectors import ScoreArray, ScoreColumn, ScoreVector, as_score, elements_of, surveyed
from sparkeval.metrics.counts import Units
from sparkeval.spark.columns import find

LABEL = "label"
DOUBLE = T.DoubleType()


class LabelColumn(NamedTuple):
    """A label column. If StringIndexer made it, `indexed` holds the original label of each index, from its metadata."""

    name: str
    column: Column
    type: T.DataType
    indexed: Sequence[str]

    def value(self, written: object) -> object:
        """The column's value for a label as the user wrote it. Raises InputError if it could be a name or an index."""
        meant = label_value(written, self.type)
        number = label_value(written, DOUBLE)
        matches = [index for index, name in enumerate(self.indexed) if name == label_text(written)]
        matches += [index for index, name in enumerate(self.indexed) if label_value(name, DOUBLE) == number]
        if not matches:
            return meant
        is_index = label_text(written).lower() not in ("true", "false") and meant in range(len(self.indexed))
        if is_index and meant != matches[0]:
            raise InputError(
                f"In the indexed column {self.name!r}, {written!r} may be the label {self.indexed[matches[0]]!r}, "
                f"whose index is {matches[0]}, or the index {label_text(written)}, whose label is "
                f"{self.text(meant)!r}. Evaluate the original label column, or cast this one to int to use the indexes."
            )
        return self.at(matches[0])

    def at(self, index: int) -> object:
        """The column's value for the class with this index."""
        return label_value(index, self.type)

    def text(self, value: object) -> str:
        if isinstance(value, int | float) and value in range(len(self.indexed)):
            return self.indexed[int(value)]
        return label_text(value)

    def classes(self, values: Sequence[object]) -> Labels:
        if not 2 <= len(values) <= MOST_CLASSES:
            raise InputError(f"An evaluation takes from 2 to {MOST_CLASSES:,} classes, not {len(values):,}.")
        if len(set(values)) < len(values):
            raise InputError(f"The classes {listed(values)} name one label twice. Give each once.")
        if unexpected := [v for v in values if isinstance(v, str) and not isinstance(self.type, T.StringType)]:
            raise InputError(f"Column {self.name!r} holds numbers, so its classes cannot be {listed(unexpected)}.")
        return Labels(LABEL, [self.text(value) for value in values], values)


class GivenScores(NamedTuple):
    """A user's scores by model name: `plain` ones have one number per row, and `vectors` have one per class.

    Every vector is in the order of `classes`, which are values of the label column. `class_columns` names the user's
    columns if there was one for each class.
    """

    frame: DataFrame
    label: LabelColumn
    plain: dict[str, ScoreColumn]
    vectors: dict[str, ScoreVector]
    classes: list[object]
    class_columns: Sequence[str] = ()


class SavedScore(NamedTuple):
    """A column that a saved model scored. With over two `classes`, it is an array of their probabilities."""

    column: str
    units: Units
    threshold: float | None
    classes: Sequence[str] = ()


def label_column(frame: DataFrame, name: str) -> LabelColumn:
    values, field = find(frame, name)
    indexed = field.metadata.get("ml_attr", {}).get("vals", [])
    if isinstance(field.dataType, T.BooleanType | T.IntegralType):
        return LabelColumn(name, values, field.dataType, indexed)
    if isinstance(field.dataType, T.FractionalType):
        exact = values.cast("string") if isinstance(field.dataType, T.FloatType) else values
        return LabelColumn(name, exact.cast("double"), T.DoubleType(), indexed)
    if not isinstance(field.dataType, T.AtomicType | T.NullType):
        raise InputError(f"Column {name!r} is {field.dataType.simpleString()}. A label is one value per row.")
    return LabelColumn(name, values.cast("string"), T.StringType(), ())


def numeric_column(frame: DataFrame, name: str) -> Column:
    values, field = find(frame, name)
    if not isinstance(field.dataType, T.NumericType | T.BooleanType | T.NullType):
        raise InputError(f"Column {name!r} is {field.dataType.simpleString()}, not a number. Cast it or name another.")
    return as_score(values, field.dataType)


def read_scores(frame: DataFrame, arguments: Arguments, saved: Mapping[str, SavedScore]) -> GivenScores:
    """The label and score columns that the arguments name. Raises InputError if they do not fit each other."""
    label, margins = label_column(frame, arguments.label), arguments.margins
    if columns := arguments.class_columns:
        values = label.classes([label.value(name) for name in columns]).held
        scores = ScoreArray(F.array(*(numeric_column(frame, name) for name in columns.values())))
        (vector,) = surveyed(frame, {", ".join(columns.values()): scores}, margins).values()
        return GivenScores(frame, label, {}, {"model": vector}, list(values), list(columns.values()))
    arrays = {name: array for name in arguments.scores if (array := elements_of(frame, name))}
    units: Units = "log_odds" if margins else "unknown"
    plain = {name: ScoreColumn(numeric_column(frame, name), units) for name in arguments.scores if name not in arrays}
    vectors = surveyed(frame, arrays, margins)
    plain |= {
        name: ScoreColumn(numeric_column(frame, each.column), each.units)
        for name, each in saved.items()
        if len(each.classes) < 3
    }
    plain |= {name: vector.of_class(0) for name, vector in vectors.items() if vector.width == 1}
    given = arguments.class_order
    classes = {name: _classes_of(label, name, vector, given) for name, vector in vectors.items() if name not in plain}
    if given and not classes:
        raise InputError("A list of classes needs vector scores. For plain columns, map class to column.")
    for name, each in ((name, each) for name, each in saved.items() if name not in plain):
        vectors[name] = ScoreVector(F.col(each.column), (), len(each.classes), "probabilities", True, False, False)
        classes[name] = [label.value(written) for written in each.classes]
    first = next(iter(classes.values()), [])
    if any(set(order) != set(first) for order in classes.values()):
        sizes = "; ".join(f"{name!r} is for {listed(map(label.text, order))}" for name, order in classes.items())
        raise InputError(f"The models need scores for the same classes, but {sizes}.")
    vectors = {name: vectors[name].reordered(list(map(order.index, first))) for name, order in classes.items()}
    return GivenScores(frame, label, plain, vectors, first)


def _classes_of(label: LabelColumn, name: str, vector: ScoreVector, order: Sequence[object]) -> list[object]:
    """The label value of each element of the vector."""
    written = list(order or vector.keys)
    if len(written) not in (0, vector.width):
        raise InputError(
            f"A vector needs one element per class, but {name!r} has {vector.width} for {len(written)} classes. "
            "Check the scores and the classes."
        )
    by_index = [label.at(index) for index in range(vector.width)]
    if vector.keys and {label.value(key) for key in vector.keys} >= set(map(label.value, order)):
        return [label.value(key) for key in vector.keys]
    if written:
        as_indexed = written == list(label.indexed) or (label.indexed and written == list(range(vector.width)))
        return by_index if as_indexed else [label.value(each) for each in written]
    if isinstance(label.type, T.StringType):
        raise InputError(
            f"It is not clear which element of {name!r} is for which label in {label.name!r}. "
            "List the labels in the vector's order as classes, or use the indexed label that the model was trained on."
        )
    return by_index
