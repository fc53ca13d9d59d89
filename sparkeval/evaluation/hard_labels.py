"""Predicted labels in place of scores. Each becomes a score of 1 for its class and 0 for the others."""

from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame, functions as F
from pyspark.sql.types import DoubleType

from sparkeval.errors import InputError, listed
from sparkeval.evaluation.arguments import Arguments
from sparkeval.evaluation.inputs import GivenScores, LabelColumn, label_column
from sparkeval.evaluation.labels import MOST_CLASSES, evident_positive, refuse_quantity
from sparkeval.evaluation.vectors import ScoreColumn, ScoreVector


def read_predicted(frame: DataFrame, arguments: Arguments) -> tuple[GivenScores, object]:
    """The predictions as scores, and the positive label if there is one. One scan finds the classes."""
    label, guesses = label_column(frame, arguments.label), [label_column(frame, name) for name in arguments.predicted]
    actual, *predicted = _distinct(frame, [label, *guesses])
    if not actual:
        raise InputError(f"There are no rows with a label in {label.name!r}. Check the source and its filter.")
    refuse_quantity(actual, [value for value in actual if isinstance(value, float) and value % 1], label.name)
    # A prediction may be of another type than the label, as in the text that `predict` writes.
    meanings = [{value: label.value(value) for value in found} for found in predicted]
    for guess, meaning in zip(guesses, meanings, strict=True):
        unseen = set(meaning.values()) - set(actual)
        if len(actual) > 1 and unseen and (len(actual) == 2 or len(unseen) == len(meaning)):
            raise InputError(
                f"Column {guess.name!r} predicts {listed(sorted(unseen, key=str))}, but {label.name!r} holds "
                f"{listed(actual)}. Spell the labels alike. If these are scores, give them as scores."
            )
    classes = list(dict.fromkeys([*actual, *(value for meaning in meanings for value in meaning.values())]))

    def scores(wanted: object) -> list[Column]:
        alike = ([value for value, meant in meaning.items() if meant == wanted] for meaning in meanings)
        return [_one_if(guess, own) for guess, own in zip(guesses, alike, strict=True)]

    if len(classes) > 2 and arguments.positive is None:
        arrays = (F.array(*by_class) for by_class in zip(*map(scores, label.classes(classes).held), strict=True))
        vectors = [ScoreVector(each, (), len(classes), "labels", True, False, False) for each in arrays]
        return GivenScores(frame, label, {}, dict(zip(arguments.predicted, vectors, strict=True)), classes), None
    positive = evident_positive(classes, label.name) if arguments.positive is None else arguments.positive
    plain = [ScoreColumn(each, "label") for each in scores(label.value(positive))]
    return GivenScores(frame, label, dict(zip(arguments.predicted, plain, strict=True)), {}, []), positive


def _distinct(frame: DataFrame, columns: Sequence[LabelColumn]) -> list[list[object]]:
    """Each column's distinct values in order, without NULL and NaN. A few over the limit on classes may be listed."""
    found = frame.select(*(each.column.alias(f"column{at}") for at, each in enumerate(columns)))
    alone = [
        [F.col(name) if name == own else F.lit(None).alias(name) for name in found.columns] for own in found.columns
    ]
    stacked = found.select(F.inline(F.array(*(F.struct(*each) for each in alone))))
    rows = stacked.distinct().head((MOST_CLASSES + 2) * len(columns))
    return [sorted({row[at] for row in rows if pd.notna(row[at])}) for at in range(len(columns))]


def _one_if(guess: LabelColumn, wanted: Sequence[object]) -> Column:
    """1 for the wanted values, 0 for others, and NULL for a missing one."""
    values = guess.column
    is_known = values.isNotNull() & ~F.isnan(values) if isinstance(guess.type, DoubleType) else values.isNotNull()
    return F.when(is_known, (values.isin(*wanted) if wanted else F.lit(False)).cast("double"))
