"""Fit any `pyspark.ml` classifier and read its score, through one interface."""

from typing import Any, cast

from pyspark.ml import Estimator, Model, Transformer
from pyspark.ml.classification import (
    GBTClassificationModel,
    LogisticRegression,
    LogisticRegressionModel,
    NaiveBayesModel,
)
from pyspark.ml.functions import vector_to_array
from pyspark.ml.param import Param, Params
from pyspark.ml.regression import DecisionTreeRegressionModel, RandomForestRegressionModel
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.errors import InputError
from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.metrics.counts import Units
from sparkeval.ml.models.arrays import with_numpy_score
from sparkeval.ml.models.forest_arrays import ForestArrays, is_worthwhile
from sparkeval.ml.stage import FEATURES, LABEL, WEIGHT, Classifier, ClassifierModel, class_count, is_weighted

RAW, PROBABILITY, PREDICTION = "_sparkeval_raw", "_sparkeval_probability", "_sparkeval_prediction"
COLUMNS = {
    "featuresCol": FEATURES,
    "labelCol": LABEL,
    "weightCol": WEIGHT,
    "rawPredictionCol": RAW,
    "probabilityCol": PROBABILITY,
    "predictionCol": PREDICTION,
}
REPEATED = "It takes no weights, so rows were repeated in proportion to theirs."
# These models are ranked on log-odds, because their probabilities round to exactly 0 or 1 and then tie.
RANK_ON_RAW = (LogisticRegressionModel, NaiveBayesModel, GBTClassificationModel)
# Fitted on a label of 0 or 1, these predict the share of ones.
PREDICT_A_SHARE = (DecisionTreeRegressionModel, RandomForestRegressionModel)


def fit(estimator: Estimator[Any], rows: DataFrame) -> Model:
    """Fit on a frame of FEATURES, LABEL and WEIGHT. The model has probabilities, even if the estimator gives none."""
    if isinstance(estimator, Classifier):
        return estimator.learn(rows)
    if not estimator.hasParam("featuresCol"):
        raise InputError(f"{type(estimator).__name__} is not a classifier of feature vectors.")
    columns: dict[Param[Any], Any]
    columns = {estimator.getParam(name): value for name, value in COLUMNS.items() if estimator.hasParam(name)}
    needs_no_repeats = estimator.hasParam("weightCol") or not is_weighted(rows)
    classes = class_count(rows)
    model: Model = estimator.fit(rows if needs_no_repeats else _repeated_by_weight(rows), columns | unpruned(estimator))
    if getattr(model, "numClasses", classes) != classes:
        raise InputError(f"{type(estimator).__name__} needs rows of each of the {classes} classes in every fold.")
    if model.hasParam("probabilityCol") or (isinstance(model, PREDICT_A_SHARE) and classes == 2):
        return model
    if not model.hasParam("rawPredictionCol"):
        raise InputError(f"{type(estimator).__name__} gives no score for each class, so it cannot be used.")
    margins = with_features(model.transform(rows), RAW)
    scale = fit(LogisticRegression(regParam=1 / rows.count()), margins)
    return CalibratedModel.of(classes, units(scale), model=model, scale=scale)


def unpruned(estimator: Params) -> dict[Param[Any], Any]:
    """Unless asked to, no tree merges sibling leaves that predict the same class, which loses their class shares."""
    is_unset = estimator.hasParam("pruneTree") and not estimator.isSet("pruneTree")
    return {estimator.getParam("pruneTree"): False} if is_unset else {}


def with_features(rows: DataFrame, vector: str) -> DataFrame:
    """The three columns that `fit` takes, with the column `vector` as the features."""
    return rows.select(F.col(vector).alias(FEATURES), LABEL, WEIGHT)


def _repeated_by_weight(rows: DataFrame) -> DataFrame:
    """Repeat each row weight / mean weight times, rounded up or down at random."""
    mean = rows.agg(F.mean(WEIGHT)).collect()[0][0]
    times = rows.withColumn("times", F.floor(F.col(WEIGHT) / mean + F.rand(0)).cast("int"))
    return times.withColumn("times", F.explode(F.array_repeat(F.lit(0), F.col("times")))).drop("times")


def units(model: Model) -> Units:
    """The units that the model ranks on. The task's `score_units` says whether its scores keep them."""
    if isinstance(model, ClassifierModel):
        return cast(Units, model.learned["units"])
    return "log_odds" if isinstance(model, RANK_ON_RAW) else "probability"


def notes(*models: Model) -> list[str]:
    """The distinct warnings for the user about these fits, such as a failure to converge."""
    return list(dict.fromkeys(note for model in models for note in _notes(model)))


def _notes(model: Model) -> list[str]:
    if isinstance(model, ClassifierModel):
        return list(model.learned["notes"])
    if not (isinstance(model, LogisticRegressionModel) and model.hasSummary):
        return []
    if model.summary.totalIterations >= model.getMaxIter():
        return [f"It did not converge in {model.getMaxIter()} iterations. Raise maxIter or regParam."]
    return []


def with_score(model: Model, frame: DataFrame, features: Column, output: str, task: TrainableTask) -> DataFrame:
    """The frame with the model's score added as `output`, in the task's form for scores."""
    if isinstance(model, ClassifierModel):
        return model.scored(frame, features, output)
    if is_worthwhile(model, frame):
        return with_numpy_score(ForestArrays(model).probabilities, "probability", frame, features, output, task)
    if isinstance(model, PREDICT_A_SHARE):
        score = F.col(PREDICTION)
    elif task.score_units(units(model)) == "log_odds":
        raw = vector_to_array(F.col(RAW))
        is_margin = isinstance(model, LogisticRegressionModel) and model.getFamily() != "multinomial"
        score = raw[1] if is_margin else raw[1] - raw[0]
    else:
        score = task.score_of(vector_to_array(F.col(PROBABILITY)))
    return transformed(model, frame, features, output, score)


def transformed(model: Transformer, frame: DataFrame, features: Column, output: str, value: Column) -> DataFrame:
    """The frame with only `output` added. `value` computes it from the columns that the Spark model adds."""
    added = model.transform(frame.withColumn(FEATURES, features)).withColumn(output, value)
    return added.drop(*(set(added.columns) - {*frame.columns, output}))


class CalibratedModel(ClassifierModel):
    """A model's margins, turned into probabilities by a logistic regression."""

    def scored(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        margins = transformed(self.learned["model"], frame, features, output, F.col(RAW))
        return with_score(self.learned["scale"], margins, F.col(output), output, self.task)
