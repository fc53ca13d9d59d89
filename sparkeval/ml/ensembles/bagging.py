"""Ensembles of one kind of model: fitted on bootstrap samples, or one for each class."""

from functools import reduce
from typing import ClassVar

from pyspark.ml import Model
from pyspark.ml.param.shared import HasSeed
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.evaluation.tasks import task_for
from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.ml import fitting
from sparkeval.ml.stage import LABEL, Classifier, ClassifierModel, class_count, label_metadata, one_of, param, within
from sparkeval.spark.frames import cached, release
from sparkeval.spark.parallel import in_parallel


def _with_member_scores(
    models: list[Model], frame: DataFrame, features: Column, output: str, task: TrainableTask
) -> tuple[DataFrame, dict[str, Column]]:
    """The frame with a score column for each model, and for each such column its array of class by_model."""
    by_model = {}
    for number, model in enumerate(models):
        name = f"{output}_{number}"
        frame = fitting.with_score(model, frame, features, name, task)
        by_model[name] = task.probabilities(F.col(name), fitting.units(model))
    return frame, by_model


class BaggingModel(ClassifierModel):
    @property
    def models(self) -> list[Model]:
        return list(self.learned["models"])

    def scored(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        frame, by_model = _with_member_scores(self.models, frame, features, output, self.task)

        def share(label: int) -> Column:
            if self.learned["vote"] == "majority":
                votes = [(F.array_position(p, F.array_max(p)) == label + 1).cast("double") for p in by_model.values()]
            else:
                votes = [p[label] for p in by_model.values()]
            return reduce(Column.__add__, votes) / len(votes)

        score = self.task.score_of({label: share(label) for label in self.task.scored_classes})
        return frame.withColumn(output, score).drop(*by_model)


class BaggingClassifier(Classifier, HasSeed):
    """Fits any classifier on bootstrap samples, and takes the mean of their by_model or the share of votes."""

    DEFAULTS: ClassVar = {"numEstimators": 10, "subsamplingRate": 1.0, "vote": "mean", "seed": 0}
    estimator = param("estimator", "The classifier to fit on each sample")
    numEstimators = param("numEstimators", "The number of samples", within(1, 200, integer=True))
    subsamplingRate = param("subsamplingRate", "A sample's size, as a share of the rows", within(1e-9, 1))
    vote = param("vote", "mean or majority", one_of("mean", "majority"))

    def learn(self, rows: DataFrame) -> BaggingModel:
        estimator, rows = self._required("estimator"), cached(rows)

        def fit(number: int) -> Model:
            # Spark adds the partition's number to the seed, so consecutive seeds would give overlapping samples.
            seed = self.getSeed() + (number << 20)
            seeded = estimator.copy({estimator.seed: seed}) if estimator.hasParam("seed") else estimator
            return fitting.fit(seeded, rows.sample(True, self._value("subsamplingRate"), seed))

        try:
            models = in_parallel(fit, range(self._value("numEstimators")), rows.sparkSession)
        finally:
            release(rows)
        return BaggingModel.of(class_count(rows), notes=fitting.notes(*models), models=models, vote=self._value("vote"))


class EachAgainstRestModel(ClassifierModel):
    def scored(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        frame, by_model = _with_member_scores(self.learned["models"], frame, features, output, task_for(2))
        positives = [pair[1] for pair in by_model.values()]
        total = reduce(Column.__add__, positives)
        return frame.withColumn(output, F.array(*(positive / total for positive in positives))).drop(*by_model)


class EachAgainstRest(Classifier):
    """Extends a binary classifier to more classes. Unlike Spark's `OneVsRest`, it gives by_model, in the JVM."""

    estimator = param("estimator", "The binary classifier")

    def learn(self, rows: DataFrame) -> EachAgainstRestModel:
        models = []
        for label in range(class_count(rows)):
            binary = (F.col(LABEL) == label).cast("double").alias(LABEL, metadata=label_metadata(2))
            models.append(fitting.fit(self._required("estimator"), rows.withColumn(LABEL, binary)))
        return EachAgainstRestModel.of(len(models), notes=fitting.notes(*models), models=models)
