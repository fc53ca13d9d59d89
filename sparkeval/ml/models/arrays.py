"""Base classes for models that score with NumPy on the executors, and for those that train on the driver."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from pyspark.ml import Model
from pyspark.ml.functions import vector_to_array
from pyspark.ml.param.shared import HasSeed
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.errors import InputError
from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.metrics.counts import Floats, Units
from sparkeval.ml.features.moments import matrix
from sparkeval.ml.features.udfs import in_numpy
from sparkeval.ml.stage import FEATURES, LABEL, WEIGHT, Classifier, ClassifierModel, param, width, within

MOST_VALUES = 50_000_000


class NumpyModel(ClassifierModel):
    @staticmethod
    @abstractmethod
    def scores(rows: Floats, learned: dict[str, Any]) -> Floats:
        """A column per class: probabilities, or their logarithms up to a constant if the units are log-odds."""

    def scored(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        # A JVM model cannot be pickled with the UDF.
        learned = {name: value for name, value in self.learned.items() if not isinstance(value, Model)}
        scores = partial(self.scores, learned=learned)
        return with_numpy_score(scores, learned["units"], frame, features, output, self.task)


def with_numpy_score(
    by_class: Callable[[Floats], Floats],
    units: Units,
    frame: DataFrame,
    features: Column,
    output: str,
    task: TrainableTask,
) -> DataFrame:
    """The frame with `output` added. `by_class` turns a matrix of features into a column for each class, in `units`."""

    def score(rows: Floats) -> Floats:
        return task.scores_of(by_class(rows), units)

    return frame.withColumn(output, in_numpy(score, vector_to_array(features), task.score_type))


class DriverClassifier(Classifier, HasSeed):
    """A classifier whose training is not distributed, so its rows must fit on the driver."""

    MOST_ROWS: ClassVar[int]
    maxRows = param("maxRows", "Train on a random sample of at most this many rows", within(2, integer=True))

    def check_size(self, rows: int, features: int) -> None:
        """Raise InputError if the training data, after any `maxRows` sampling, is too large for the driver."""
        limit = min(self.MOST_ROWS, MOST_VALUES // features)
        if min(rows, self._value("maxRows") or rows) > limit:
            raise InputError(
                f"{type(self).__name__} trains on at most {limit:,} rows of {features:,} features, and there are "
                f"{rows:,}. Set maxRows = {limit} or less to train on a sample, or choose another kind."
            )

    def collected(self, rows: DataFrame) -> tuple[Floats, Floats, Floats, list[str]]:
        """Collect the rows with a positive weight. Returns features, labels, weights (scaled to mean 1) and notes."""
        rows = rows.where(F.col(WEIGHT) > 0)
        count, size, notes = rows.count(), width(rows), []
        self.check_size(count, size)
        if count > (cap := self._value("maxRows") or count):
            rows = rows.orderBy(F.rand(self.getSeed())).limit(cap)
            notes.append(f"It was trained on a sample of {cap:,} rows, as maxRows asks.")
        table = rows.select(vector_to_array(F.col(FEATURES)), LABEL, WEIGHT).toArrow()
        weights = table[2].to_numpy()
        return matrix(table[0], size), table[1].to_numpy(), weights / weights.mean(), notes
