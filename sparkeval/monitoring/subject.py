"""What a monitor watches, and its columns under fixed names."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame, functions as F, types as T

from sparkeval.dataset.values import as_feature
from sparkeval.errors import InputError
from sparkeval.evaluation.arguments import DECISIONS
from sparkeval.evaluation.inputs import numeric_column
from sparkeval.evaluation.tasks import task_for
from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.evaluation.vectors import elements_of
from sparkeval.metrics.counts import Units
from sparkeval.ml.features.steps import Feature
from sparkeval.monitoring.labels import LABEL_CODE, code_of_label
from sparkeval.spark.columns import find, has_column

WINDOW, SCORE, LABEL, FEATURES_HASH = "sparkeval_window", "score", "label", "features_hash"
# This is added to a user's own columns, so it has a name that they will not.
MODEL_SCORE = "sparkeval_score"


class Subject(NamedTuple):
    """What is watched. It is settled when the reference is frozen, so that every window is read alike.

    `scores` names one column, or one for each class. With two `classes`, the negative one is None. `threshold` is in
    the scores' `units`.
    """

    label: str
    classes: list[str | None]
    one_vs_rest: bool
    scores: list[str]
    units: Units
    threshold: float | None
    features: list[Feature]

    @property
    def task(self) -> TrainableTask:
        return task_for(len(self.classes))

    def score(self, frame: DataFrame) -> Column:
        """The score in the task's form. It is NULL if any part of it is missing."""
        if None in self.classes:
            score = numeric_column(frame, self.scores[0])
            return F.when(~F.isnan(score), score)
        if len(self.scores) > 1:
            scores = F.array(*(numeric_column(frame, name).cast("double") for name in self.scores))
        elif array := elements_of(frame, self.scores[0]):
            scores = array.values.cast("array<double>")
        else:
            raise InputError(f"With several classes, {self.scores[0]!r} must hold a probability for each of them.")
        is_whole = (F.size(F.array_compact(scores)) == len(self.classes)) & ~F.isnan(F.array_max(scores))
        return F.when(is_whole, scores if len(self.classes) > 2 else F.get(scores, 1))

    def feature_columns(self, frame: DataFrame) -> list[Column]:
        return [as_feature(each, *find_feature(frame, each.name)).alias(each.column) for each in self.features]

    def class_index(self) -> Column:
        """The index of a row's class, from LABEL_CODE. With several classes it is -1 for any other label."""
        codes = [F.lit(code_of_label(each)).cast("long") for each in self.classes if each is not None]
        if None in self.classes:
            return (F.col(LABEL_CODE) == codes[0]).cast("int")
        return (F.array_position(F.array(*codes), F.col(LABEL_CODE)) - 1).cast("int")


def find_feature(frame: DataFrame, name: str) -> tuple[Column, T.StructField]:
    """Like `find`, but a feature that `predict` renamed to make room for its own column is still found."""
    is_renamed = name.casefold() in DECISIONS and has_column(frame, f"input_{name}")
    return find(frame, f"input_{name}" if is_renamed else name)
