"""Repair a model's probabilities with a curve that is fitted on its out-of-fold scores."""

from functools import reduce
from typing import Any, Literal

import numpy as np
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.functions import array_to_vector
from pyspark.ml.regression import IsotonicRegression
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.evaluation.tasks.binary import positive_probability
from sparkeval.metrics.counts import Units
from sparkeval.ml import fitting
from sparkeval.ml.features.udfs import in_numpy
from sparkeval.ml.stage import ClassifierModel, label_metadata

Method = Literal["isotonic", "sigmoid"]
# As it is saved: the `knots` and `heights` of an isotonic curve, or the `slope`, `intercept` and `margin` of a sigmoid.
Curve = dict[str, Any]


class RecalibratedModel(ClassifierModel):
    """`model`, with a curve in `curves` for each scored class."""

    def scored(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        model = self.learned["model"]
        score = calibrated(F.col(output), fitting.units(model), self.learned["curves"], self.task)
        return fitting.with_score(model, frame, features, output, self.task).withColumn(output, score)


def fit_curves(
    rows: DataFrame, score: Column, units: Units, label: Column, weight: Column, method: Method, task: TrainableTask
) -> list[Curve]:
    """A curve for each scored class, from its score to its share of the rows."""
    curves = []
    for index, value in zip(task.scored_classes, _by_class(score, units, task), strict=True):
        is_class = (label == index).cast("double").alias("label", metadata=label_metadata(2))
        pairs = rows.select(value.alias("value"), is_class, weight.alias("weight"))
        curves.append(_isotonic(pairs) if method == "isotonic" else _sigmoid(pairs, task.score_units(units)))
    return curves


def calibrated(score: Column, units: Units, curves: list[Curve], task: TrainableTask) -> Column:
    """The score as calibrated probabilities. With more than two classes, they are scaled to add up to 1."""
    values = zip(curves, _by_class(score, units, task), strict=True)
    shares = [_on_curve(curve, value, task.score_units(units)) for curve, value in values]
    if len(shares) > 1:
        total = reduce(Column.__add__, shares)
        shares = [F.coalesce(F.try_divide(share, total), F.lit(1 / len(shares))) for share in shares]
    return task.score_of(dict(zip(task.scored_classes, shares, strict=True)))


def _by_class(score: Column, units: Units, task: TrainableTask) -> list[Column]:
    """Log-odds are kept as they are, since probabilities that round to 0 or 1 would tie."""
    if task.score_units(units) == "log_odds":
        return [score]
    return [task.probabilities(score, units)[index] for index in task.scored_classes]


def _isotonic(pairs: DataFrame) -> Curve:
    model = IsotonicRegression(featuresCol="value", weightCol="weight").fit(pairs)
    return {"knots": model.boundaries.toArray(), "heights": model.predictions.toArray()}


def _sigmoid(pairs: DataFrame, units: Units) -> Curve:
    """Platt's method, on log-odds. A slight penalty keeps the slope finite when the classes are separated."""
    margin = 1 / max(pairs.count(), 2)
    features = array_to_vector(F.array(_log_odds(F.col("value"), units, margin)))
    estimator = LogisticRegression(regParam=margin / 100, weightCol="weight", maxIter=200)
    model = estimator.fit(pairs.withColumn("features", features))
    return {"slope": float(model.coefficients[0]), "intercept": model.intercept, "margin": margin}


def _log_odds(value: Column, units: Units, margin: float) -> Column:
    """`margin` keeps a probability of 0 or 1, as from a pure leaf, finite and in order."""
    return value if units == "log_odds" else F.log((value + margin) / (1 - value + margin))


def _on_curve(curve: Curve, value: Column, units: Units) -> Column:
    if "slope" in curve:
        log_odds = curve["slope"] * _log_odds(value, units, curve["margin"]) + curve["intercept"]
        return positive_probability(log_odds, "log_odds")
    return in_numpy(lambda values: np.interp(values[:, 0], curve["knots"], curve["heights"]), value, "double")
