"""Ensembles whose upper models learn from their members' out-of-fold probabilities."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from pyspark.ml import Estimator, Model
from pyspark.ml.param import TypeConverters
from pyspark.ml.param.shared import HasSeed
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.ml import fitting
from sparkeval.ml.bias_variance import BiasVariance
from sparkeval.ml.crossfit import CrossFit
from sparkeval.ml.ensembles.blending import Blending
from sparkeval.ml.models import defaults
from sparkeval.ml.nodes import FittedModel, Node, TrainingData, with_scores
from sparkeval.ml.stage import FEATURES, LABEL, WEIGHT, Classifier, ClassifierModel, is_weighted, param, task_of, within
from sparkeval.spark.frames import cached, release

KEY, FOLD, VECTOR, TOP = "key", "fold", "vector", "top"


def two_levels(top: Node, stack: Estimator[Any]) -> list[Node]:
    """Split a node in two: a stack over its high-bias inputs, and a top node over that stack and the other inputs."""
    lower = replace(top, name=f"{top.name}_stack", candidates=[stack], inputs=(), members=top.inputs, level="stack")
    return [replace(lower, calibrate=None), replace(top, inputs=[lower.name], members=top.inputs, level="bagging")]


class StackingModel(ClassifierModel):
    @property
    def models(self) -> list[Model]:
        """The members in the order given, then the models above them."""
        return [model for model, _ in self.learned["models"].values()]

    @property
    def estimates(self) -> list[BiasVariance]:
        """For a two-level ensemble, each member's bias, variance and level."""
        return [BiasVariance(*each) for each in self.learned["estimates"]]

    def scored(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        def scoped(name: str) -> str:
            return f"{output}_{name}"

        models = {
            scoped(name): FittedModel(model, scoped(reads) if isinstance(reads, str) else list(map(scoped, reads)))
            for name, (model, reads) in self.learned["models"].items()
        }
        scored = with_scores(frame.withColumn(scoped(VECTOR), features), models, self.task)
        return scored.withColumn(output, F.col(scoped(TOP))).drop(scoped(VECTOR), *models)


class _CrossFitted(Classifier, HasSeed):
    DEFAULTS: ClassVar = {"numFolds": 5, "seed": 0}
    estimators = param("estimators", "The member classifiers", TypeConverters.toList)
    numFolds = param("numFolds", "The folds that out-of-fold scores come from", within(2, 100, integer=True))

    @abstractmethod
    def _upper_nodes(self, inputs: Sequence[str], weight: Column | None, shape: defaults.Shape) -> list[Node]:
        """The nodes that read the members' scores. The last is named TOP."""

    def learn(self, rows: DataFrame) -> StackingModel:
        estimators, folds = self._required("estimators"), self._value("numFolds")
        weight = F.col(WEIGHT) if is_weighted(rows) else None
        keyed = rows.withColumnRenamed(FEATURES, VECTOR).withColumn(KEY, F.monotonically_increasing_id())
        frame = cached(keyed.withColumn(FOLD, F.pmod(F.xxhash64(KEY, F.lit(self.getSeed())), F.lit(folds))))
        counts = {row[LABEL]: row["count"] for row in frame.groupBy(LABEL).count().collect()}
        task = task_of(rows)
        shape = defaults.Shape([counts.get(label, 0) for label in range(task.classes)], stacked=True)
        data = TrainingData(frame, shape.rows, task, range(folds), [KEY, FOLD, LABEL, WEIGHT], KEY, LABEL, FOLD)
        base = [Node(f"m{number}", [each], VECTOR, weight=weight) for number, each in enumerate(estimators)]
        fit = CrossFit(data, base + self._upper_nodes([node.name for node in base], weight, shape))
        try:
            while wave := fit.next_wave():
                fit.fit(wave)
                for error in filter(None, (each.error for each in fit.results.values())):
                    raise error
        finally:
            fit.release()
            release(frame)
        models = [each.model for each in fit.models.values()]
        estimates = list(fit.results[TOP].estimates.values())
        units = fitting.units(models[-1])
        return StackingModel.of(shape.classes, units, fitting.notes(*models), models=fit.models, estimates=estimates)


class StackingClassifier(_CrossFitted):
    """Fits `finalEstimator` on the out-of-fold probabilities of `estimators`, which are then fitted on all rows."""

    finalEstimator = param("finalEstimator", "The classifier above the members; logistic regression if unset")

    def _upper_nodes(self, inputs: Sequence[str], weight: Column | None, shape: defaults.Shape) -> list[Node]:
        final = self._value("finalEstimator") or defaults.logistic(shape)
        return [Node(TOP, [final], inputs=inputs, weight=weight, out_of_fold=False)]


class TwoLevelEnsemble(_CrossFitted):
    """Stacks the members with high bias, then bags trees over that stack and the members with high variance."""

    stackWeight = Blending.stackWeight
    stackEstimator = param("stackEstimator", "Level 1; logistic regression if unset")
    baggingEstimator = param("baggingEstimator", "Level 2; bagged trees if unset")

    def _upper_nodes(self, inputs: Sequence[str], weight: Column | None, shape: defaults.Shape) -> list[Node]:
        bagging = self._value("baggingEstimator") or defaults.bagged_trees(shape, seed=self.getSeed())
        blended = Blending(estimator=bagging, stackWeight=self._value("stackWeight"))
        top = Node(TOP, [blended], inputs=inputs, weight=weight, out_of_fold=False)
        return two_levels(top, self._value("stackEstimator") or defaults.stack(shape))
