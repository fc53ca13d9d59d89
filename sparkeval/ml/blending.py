"""The top of a two-level ensemble: its trees, averaged with the stack that they read.

Trees alone rank in steps, and between steps they follow the noise of out-of-fold scores. The stack keeps the order.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkeval.ml import members
from sparkeval.ml.stage import Classifier, ClassifierModel, class_count, param, positive_probability, within

STACK_WEIGHT = 0.5


class BlendingModel(ClassifierModel):
    def scored(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        model, weight = self.learned["model"], self.learned["weight"]
        stack, own = vector_to_array(features), F.col(output)

        def blended(lower: Column, upper: Column) -> Column:
            score: Column = weight * lower + (1 - weight) * upper
            return score

        if self.numClasses == 2:
            score = blended(stack[0], positive_probability(own, members.units(model)))
        else:
            score = F.array(*(blended(stack[label], own[label]) for label in range(self.numClasses)))
        return members.with_score(model, frame, features, output, self.numClasses).withColumn(output, score)


class Blending(Classifier):
    """The features start with the stack's probabilities."""

    DEFAULTS: ClassVar[Mapping[str, Any]] = {"stackWeight": STACK_WEIGHT}
    estimator = param("estimator", "Level 2")
    stackWeight = param("stackWeight", "The stack's share of the ensemble's probability", within(0, 1))

    def learn(self, rows: DataFrame) -> BlendingModel:
        model = members.fit(self._value("estimator"), rows)
        notes, weight = members.notes(model), self._value("stackWeight")
        return BlendingModel.of(class_count(rows), notes=notes, model=model, weight=weight)
