"""Train a run's models, and score its rows with them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import pandas as pd
from pyspark.sql import DataFrame, functions as F

from sparkeval.dataset.rows import FOLD, LABEL, LABEL_TEXT, ROW_ID, Dataset
from sparkeval.errors import InputError
from sparkeval.evaluation.request import Scorer
from sparkeval.experiment.config import Config
from sparkeval.experiment.describing import describe, reason
from sparkeval.experiment.diagnostics.boundaries import DecisionPlane, planes
from sparkeval.experiment.plan import TrainingPlan, plan_training
from sparkeval.experiment.saved import Predictor
from sparkeval.ml.crossfit import CrossFit
from sparkeval.ml.features.packing import column_names
from sparkeval.ml.fitting import units
from sparkeval.ml.nodes import TrainingData, with_scores
from sparkeval.progress import step
from sparkeval.spark.frames import cached, outgrows_memory, release
from sparkeval.spark.settings import temporary_settings

# Every kind of model can be fitted on this many rows of each class.
FEWEST_OF_A_CLASS = 3
# About what a cached row takes without its vectors.
ROW_BYTES = 150
# The JVM never compiles a longer method, and preparing 20 features makes one. With this limit, Spark splits it instead.
SHORT_METHODS = {"spark.sql.codegen.hugeMethodLimit": "8000"}


@dataclass(frozen=True)
class Training:
    """The trained models. `scored` and `scorers` are by split: train, cv and test. Failed models are only in `tables`.

    An ensemble whose out-of-fold scores could be optimistic is not a cv scorer, but those scores are still used to
    choose its threshold. `threshold_scorers` lists every model whose threshold can be searched for. The search uses
    `scored["cv"]`, unless `threshold_rows` overrides that for the model.
    """

    dataset: Dataset
    scored: dict[str, DataFrame]
    scorers: dict[str, list[Scorer]]
    threshold_scorers: list[Scorer]
    threshold_rows: dict[str, DataFrame]
    tables: dict[str, pd.DataFrame]
    planes: dict[str, DecisionPlane]
    predictors: dict[str, Predictor]
    caches: list[DataFrame]

    def predictions(self, split: str, thresholds: Mapping[str, float | None]) -> DataFrame:
        """One split's rows of the `predictions` table. Thresholds are in each score's units."""
        task, classes = self.dataset.task, self.dataset.classes
        by_model = [
            F.struct(F.lit(name).alias("model"), *task.decisions(F.col(column), own_units, classes, thresholds[name]))
            for name, column, own_units, _ in self.scorers[split]
        ]
        about = F.lit(split).alias("split"), ROW_ID, FOLD, F.col(LABEL_TEXT).alias("label")
        rows = self.scored[split].select(*about, F.inline(F.array(*by_model)))
        return rows.select("model", "split", ROW_ID, FOLD, "label", "score", "probability", "predicted")

    def models(self, thresholds: Mapping[str, float | None]) -> dict[str, Predictor]:
        """Every trained model with its threshold, ready to be saved."""
        return {name: replace(each, threshold=thresholds.get(name)) for name, each in self.predictors.items()}

    def release(self) -> None:
        """Free the cached scores."""
        release(*self.caches)


def train(dataset: Dataset, config: Config) -> Training:
    """Cross-fit every model. Raises InputError for a setting that cannot work, or if no model can be trained."""
    plan, is_test = plan_training(dataset, config), F.col(FOLD).isNull()
    with step("Preparing features"):
        frame, data = _prepared(dataset, plan)
    fit = CrossFit(data, plan.nodes)
    try:
        _fit_waves(fit, plan)
        with step("Scoring"):
            seen, test = _finally_scored(frame, fit)
            tables = describe(fit, plan, config, dataset.classes)
            decision_planes = planes(fit, plan, frame.where(is_test))
        cv = _nested(fit) if config.split.nested else _debiased(fit)
    except BaseException:
        fit.release()
        raise
    finally:
        release(frame)
    trained = [
        Scorer(name, column, data.task.score_units(units(fit.models[column].model)))
        for name, column in plan.columns.items()
        if column in fit.models
    ]
    base = [scorer for scorer in trained if not config.models[scorer.name].inputs]
    out_of_fold = [scorer for scorer in trained if scorer.column in cv.columns]
    honest = [each for each in out_of_fold if config.is_cross_validated(each.name) and not _reads_luck(each, fit)]
    return Training(
        dataset=dataset,
        scored={"train": seen, "cv": cv, "test": test},
        scorers={"train": base, "cv": honest, "test": trained},
        threshold_scorers=out_of_fold,
        threshold_rows={
            scorer.name: fit.own_scores(result.node)
            for scorer in out_of_fold
            if (result := fit.results[scorer.column]).debiased or (dataset.forward and result.inputs)
        },
        tables=tables,
        planes=decision_planes,
        predictors={scorer.name: _predictor(scorer.column, fit, plan, dataset.classes) for scorer in trained},
        caches=[seen, test, cv, *fit.caches],
    )


def _reads_luck(scorer: Scorer, fit: CrossFit) -> bool:
    """Whether an ensemble learned from a grid's winner that won partly by luck, and so has optimistic scores too."""
    return any(fit.results[member].debiased for member in fit.results[scorer.column].node.members)


def _prepared(dataset: Dataset, plan: TrainingPlan) -> tuple[DataFrame, TrainingData]:
    """All rows, cached with prepared vectors instead of their features, and the training rows among them."""
    features = column_names(dataset.features)
    keep = [name for name in dataset.frame.columns if name not in features]
    overrides: dict[tuple[str, int | None], str]
    overrides = {(name, fold): f"{name}_fold{fold}" for name, fold in plan.fold_vectors}
    vectors = plan.vectors | {overrides[key]: each for key, each in plan.fold_vectors.items()}
    frame = dataset.frame
    for vector, preparation in vectors.items():
        frame = preparation.transform(frame, vector)
    rows = dataset.fold_counts.to_numpy().sum()
    on_disk = outgrows_memory(frame, rows * (ROW_BYTES + sum(each.row_bytes for each in vectors.values())))
    with temporary_settings(frame.sparkSession, SHORT_METHODS):
        frame = cached(frame.select(*keep, *vectors), on_disk=on_disk)
    training = frame.where(F.col(FOLD).isNotNull())
    data = TrainingData(training, dataset.train_rows, dataset.task, dataset.folds, keep, ROW_ID, LABEL, FOLD)
    if dataset.forward:
        # An ensemble starts at the first fold that has enough scored rows of each class before it, or else at the last.
        enough = (dataset.fold_counts.loc[dataset.folds].cumsum() >= FEWEST_OF_A_CLASS).all(axis="columns")
        data = replace(data, forward=True, first_ensemble_fold=min(int((~enough).sum()) + 1, max(dataset.folds)))
    return frame, replace(data, weight=dataset.weight, fold_vectors=overrides, on_disk=on_disk)


def _fit_waves(fit: CrossFit, plan: TrainingPlan) -> None:
    stacks = {each: f"{plan.names[node.name]}'s stack" for node in plan.nodes if node.members for each in node.inputs}
    while wave := fit.next_wave():
        with step(f"Training {', '.join((plan.names | stacks)[node.name] for node in wave)}"):
            fit.fit(wave)
    if not fit.models:
        errors = " ".join(f"{name}: {reason(fit.results[column].error)}" for name, column in plan.columns.items())
        raise InputError(f"No model could be trained. {errors}")


def _finally_scored(frame: DataFrame, fit: CrossFit) -> list[DataFrame]:
    """The training rows scored by the final models of the features, and the test rows scored by every final model."""
    base = {column: each for column, each in fit.models.items() if isinstance(each.reads, str)}

    def scored(is_test: bool) -> DataFrame:
        rows, models = frame.where(F.col(FOLD).isNull() == is_test), fit.models if is_test else base
        scores = with_scores(rows, models, fit.data.task).select(*fit.data.keep, *models)
        return cached(scores, on_disk=fit.data.on_disk)

    return [scored(is_test=False), scored(is_test=True)]


def _predictor(column: str, fit: CrossFit, plan: TrainingPlan, classes: list[str]) -> Predictor:
    """A model's own parts, ready to save. For a two-level ensemble they include its stack."""
    inner = [each for each in fit.results[column].inputs if each not in plan.names]
    parts = {each: fit.models[each] for each in (*inner, column)}
    vectors = {each.reads: plan.vectors[each.reads] for each in parts.values() if isinstance(each.reads, str)}
    members = [plan.names[each] for part in parts for each in fit.results[part].inputs if each in plan.names]
    return Predictor(parts, vectors, classes, None, members)


def _debiased(fit: CrossFit) -> DataFrame:
    """The out-of-fold scores, with debiased ones wherever tuning made the winner's scores optimistic."""
    overrides = {column: F.col(each.debiased) for column, each in fit.results.items() if each.debiased}
    return fit.scores.withColumns(overrides) if overrides else fit.scores


def _nested(fit: CrossFit) -> DataFrame:
    """Each fold's rows, scored by models whose grids and upper levels were cross-fitted on the other folds alone."""
    data, parts = fit.data, []
    nodes = [replace(node, out_of_fold=False) for node in fit.nodes]
    for fold in data.folds:
        with step(f"Training without fold {fold + 1} of {len(data.folds)}"):
            others = [other for other in data.folds if other != fold]
            overrides = {vector: F.col(column) for (vector, each), column in data.fold_vectors.items() if each == fold}
            frame = data.frame.select([overrides.get(name, F.col(name)).alias(name) for name in data.frame.columns])
            inner_data = replace(data, frame=frame.where(data.seen_by(fold)), folds=others, fold_vectors={})
            inner = CrossFit(inner_data, nodes).run()
            inner.release()
            parts.append(with_scores(frame.where(F.col(FOLD) == fold), inner.models, data.task))
    everywhere = [column for column in fit.models if all(column in part.columns for part in parts)]
    scores = reduce(DataFrame.union, (part.select(*data.keep, *everywhere) for part in parts))
    return cached(scores, on_disk=data.on_disk)
