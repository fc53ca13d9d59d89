"""Cross-fitting: fit each model once per fold and once on all rows, and fit ensembles on the out-of-fold scores."""

import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import reduce
from typing import NamedTuple

from pyspark.ml import Model
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.evaluation.request import Scorer
from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.metrics.counts import Units
from sparkeval.ml import fitting
from sparkeval.ml.bias_variance import PROBE_ROWS, BiasVariance, bias_and_variance
from sparkeval.ml.calibration import Curve, Method, RecalibratedModel, calibrated, fit_curves
from sparkeval.ml.models.boosting import XGBoost
from sparkeval.ml.models.merging import merged, part_of
from sparkeval.ml.models.selecting import Selecting
from sparkeval.ml.nodes import FittedModel, Node, NodeResult, TrainingData, feature_vector, with_scores
from sparkeval.ml.stage import LABEL, UNWEIGHTED, WEIGHT, label_metadata
from sparkeval.ml.tuning import Tuning, tune
from sparkeval.progress import Countdown
from sparkeval.spark.errors import raise_unless_input_fault
from sparkeval.spark.frames import cached, release, without_plan
from sparkeval.spark.parallel import THREADS, in_parallel

SCORED_BY = "_sparkeval_scored_by"
SCORES_PER_PARTITION = 250_000


class _Fit(NamedTuple):
    """A candidate's model for a fold, or its final model if `fold` is None."""

    result: NodeResult
    candidate: int
    fold: int | None

    @property
    def column(self) -> str:
        return f"{self.result.node.name}_{self.candidate}"


class CrossFit:
    """Fits nodes in waves, each after those that it reads. A failed node is recorded, and ensembles leave it out."""

    def __init__(self, data: TrainingData, nodes: Sequence[Node]) -> None:
        self.data, self.nodes = data, nodes
        self.results: dict[str, NodeResult] = {}
        self.scores = data.frame.select(*data.keep)
        self._units: dict[str, Units] = {}
        self._probes: dict[str, tuple[DataFrame, Scorer]] = {}
        self._estimates: dict[tuple[str, ...], dict[str, BiasVariance]] = {}
        self.caches: list[DataFrame] = []

    @property
    def models(self) -> dict[str, FittedModel]:
        """The models fitted on all rows, each after the models that it reads."""
        return {name: FittedModel(each.model, self._reads(each)) for name, each in self.results.items() if each.model}

    def own_scores(self, node: Node) -> DataFrame:
        """The rows of `scores` in the folds that the node has models for."""
        return self._in_folds_of(self.scores, node)

    def next_wave(self) -> list[Node]:
        """The nodes whose inputs are all fitted. The list is empty when every node is done."""
        waiting = [node for node in self.nodes if node.name not in self.results]
        return [node for node in waiting if self.results.keys() >= {*node.inputs, *node.members}]

    def run(self) -> CrossFit:
        while wave := self.next_wave():
            self.fit(wave)
        return self

    def release(self) -> None:
        release(*self.caches)

    def fit(self, wave: Sequence[Node]) -> None:
        """Fit a wave, and add its out-of-fold scores to `scores`."""
        frame = self.scores if self.results else self.data.frame
        started = [self._start(node) for node in wave]
        self.results |= {each.node.name: each for each in started}
        live = [each for each in started if not each.error]
        folded = [each for each in live if self._needs_folds(each.node)]
        # Taking turns between the models makes the time of the first fits a fair guide to the time of the rest.
        fits = [
            _Fit(each, candidate, fold)
            for fold in self.data.folds
            for each in folded
            for candidate in range(len(each.node.candidates))
            if fold in self._folds_of(each.node)
        ]
        refitted = [each for each in live if not each.node.folds_per_part]
        at_once = 1 if any(map(self._takes_turns, wave)) else THREADS
        countdown = Countdown(len(refitted) + len(fits), "fits", at_once)
        finals = [_Fit(each, 0, None) for each in refitted if len(each.node.candidates) == 1]
        models = self._with_parts_merged(self._fit_all([*finals, *fits], countdown))
        by_fold = [(fit, model) for fit, model in models if fit.fold is not None]
        if by_fold:
            self._score(frame, by_fold, folded)
        tuned = [each for each in refitted if len(each.node.candidates) > 1 and each.chosen not in each.failures]
        models += self._fit_all([_Fit(each, each.chosen, None) for each in tuned], countdown)
        for fit, model in models:
            if fit.candidate == fit.result.chosen and fit.candidate not in fit.result.failures:
                fit.result.notes += [note for note in fitting.notes(model) if note not in fit.result.notes]
                fit.result.model = model if fit.fold is None else fit.result.model
        for each in live:
            each.error = each.failures.get(each.chosen)
            if each.model and each.node.calibrate:
                self._calibrate(each, each.node.calibrate)

    def training_rows(self, result: NodeResult, fold: int | None = None) -> DataFrame:
        """The rows to fit a node's model on: for one fold or part, or for the final model if `fold` is None."""
        data, node = self.data, result.node
        rows = data.frame if node.features else self.scores
        weight = node.fold_weights.get(fold, node.weight)
        if fold is not None:
            count = node.folds_per_part
            rows = rows.where(F.col(data.fold).isin(data.drawn_by(fold, count)) if count else data.seen_by(fold))
        return rows.select(
            feature_vector(self._reads(result, fold), self._units, data.task),
            F.col(data.label).alias(LABEL, metadata=label_metadata(data.task.classes)),
            F.lit(1.0).alias(WEIGHT, metadata=UNWEIGHTED) if weight is None else weight.alias(WEIGHT),
        )

    def _reads(self, result: NodeResult, fold: int | None = None) -> str | list[str]:
        vector = result.node.features
        return self.data.fold_vectors.get((vector, fold), vector) if vector else result.inputs

    def _folds_of(self, node: Node) -> Sequence[int]:
        """The folds that a node has models for."""
        return [fold for fold in self.data.folds if node.features or fold >= self.data.first_ensemble_fold]

    def _in_folds_of(self, scores: DataFrame, node: Node) -> DataFrame:
        folds = list(self._folds_of(node))
        return scores if len(folds) == len(self.data.folds) else scores.where(F.col(self.data.fold).isin(folds))

    def _needs_folds(self, node: Node) -> bool:
        is_read = any(node.name in (*other.inputs, *other.members) for other in self.nodes)
        return bool(node.out_of_fold or is_read or len(node.candidates) > 1 or node.calibrate or node.folds_per_part)

    def _start(self, node: Node) -> NodeResult:
        result = NodeResult(node, [name for name in node.inputs if self.results[name].model])
        if trained := tuple(name for name in node.members if self.results[name].model):
            if trained not in self._estimates:
                self._estimates[trained] = self._estimate(trained)
            result.estimates = self._estimates[trained]
            result.inputs += [name for name in trained if result.estimates[name].level == node.level]
        if not (node.features or result.inputs):
            result.error = ValueError("None of its inputs could be trained.")
        return result

    def _estimate(self, names: Sequence[str]) -> dict[str, BiasVariance]:
        data, probes = self.data, {}
        fold, scored_by, usable = F.col(data.fold), F.col(SCORED_BY), self._is_probe()
        if data.forward:
            # All of the ensemble's fold models share these levels, so use only the rows that the earliest may see.
            usable &= (fold < data.first_ensemble_fold) & (scored_by <= data.first_ensemble_fold)
        for name in names:
            frame, scorer = self._probes[name]
            probes[name] = frame.where(usable), data.task.as_features({scorer.column: scorer.units})
        held_out = fold == scored_by
        return bias_and_variance(probes, F.col(data.key), F.col(data.label), held_out, data.task.scored_classes)

    def _is_probe(self) -> Column:
        # In a time split, the first fold may have to supply all of the probe rows.
        rows = self.data.rows // (len(self.data.folds) + 1) if self.data.forward else self.data.rows
        return F.pmod(F.hash(self.data.key), F.lit(max(-(-rows // PROBE_ROWS), 1))) == 0

    def _takes_turns(self, node: Node) -> bool:
        """Each of Spark ML's fits caches a copy of its rows, so several large ones would evict each other's."""
        estimator = node.candidates[0]
        fitted = estimator.getOrDefault("estimator") if isinstance(estimator, Selecting) else estimator
        return bool(self.data.on_disk and node.features and not isinstance(fitted, XGBoost))

    def _fit_all(self, fits: Sequence[_Fit], countdown: Countdown) -> list[tuple[_Fit, Model]]:
        """Run the fits in parallel and record their failures. Returns the models of the candidates that succeeded."""

        def attempt(fit: _Fit) -> tuple[Model | None, float]:
            started, model = time.perf_counter(), None
            rows, estimator = self.training_rows(fit.result, fit.fold), fit.result.node.candidates[fit.candidate]
            if fit.fold is not None and fit.result.node.folds_per_part:
                estimator = part_of(estimator, list(self.data.folds).index(fit.fold), len(self.data.folds))
            try:
                if fit.candidate not in fit.result.failures:
                    model = fitting.fit(estimator, rows)
            except Exception as error:
                raise_unless_input_fault(error)
                fit.result.failures.setdefault(fit.candidate, error)
            countdown.advance()
            return model, time.perf_counter() - started

        def in_turn(fit: _Fit) -> tuple[Model | None, float]:
            with heap if self._takes_turns(fit.result.node) else nullcontext():
                return attempt(fit)

        models, heap = [], threading.Lock()
        for fit, (model, seconds) in zip(fits, in_parallel(in_turn, fits, self.scores.sparkSession), strict=True):
            fit.result.seconds += seconds
            if model and fit.candidate not in fit.result.failures:
                models.append((fit, model))
        return models

    def _with_parts_merged(self, models: Sequence[tuple[_Fit, Model]]) -> list[tuple[_Fit, Model]]:
        """Replace the parts of each merged forest with its model for each fold, and its final model."""
        whole = []
        for fit, model in models:
            if not (count := fit.result.node.folds_per_part) or fit.fold is None:
                whole.append((fit, model))
                continue
            parts = {other.fold or 0: part for other, part in models if other.column == fit.column}
            unseen = [part for fold, part in parts.items() if fit.fold not in self.data.drawn_by(fold, count)]
            whole.append((fit, merged(unseen)))
            if fit.fold == min(parts):
                whole.append((fit._replace(fold=None), merged(list(parts.values()))))
        return whole

    def _calibrate(self, result: NodeResult, method: Method) -> None:
        """Calibrate the final model on all out-of-fold scores, and each fold on the scores that its model may see."""
        data, node, started = self.data, result.node, time.perf_counter()
        units, rows = self._units[node.name], self.own_scores(node)
        score, label, weight = F.col(node.name), F.col(data.label), F.col(data.weight) if data.weight else F.lit(1.0)

        def curves(fold: int | None) -> list[Curve]:
            seen = rows if fold is None else rows.where(data.seen_by(fold))
            return fit_curves(seen, score, units, label, weight, method, data.task)

        # In a time split, the first scored fold has no earlier scores, so its probabilities stay as they are.
        folds = self._folds_of(node)[data.forward :]
        final, *by_fold = in_parallel(curves, [None, *folds], rows.sparkSession)

        def repaired(raw: Column) -> Column:
            each = zip(folds, by_fold, strict=True)
            cases = (F.when(F.col(data.fold) == fold, calibrated(raw, units, own, data.task)) for fold, own in each)
            return F.coalesce(*cases, data.task.score_of(data.task.probabilities(raw, units)))

        columns = {name: repaired(F.col(name)) for name in (node.name, result.debiased) if name}
        self.scores = cached(self.scores.withColumns(columns), on_disk=data.on_disk)
        self._units[node.name] = "probability"
        self.caches.append(self.scores)
        result.model = RecalibratedModel.of(data.task.classes, notes=result.notes, model=result.model, curves=final)
        result.seconds += time.perf_counter() - started

    def _score(self, frame: DataFrame, models: Sequence[tuple[_Fit, Model]], folded: Sequence[NodeResult]) -> None:
        """Score every candidate out of fold, and keep the best of each node under the node's name."""
        task = self.data.task
        units = {fit.column: task.score_units(fitting.units(model)) for fit, model in models}
        keep = [*self.scores.columns, *units]
        probed = any(each.node.name in node.members for each in folded for node in self.nodes)

        def scored_by(fold: int) -> DataFrame:
            held_out = F.col(self.data.fold) == fold
            rows = frame.where(held_out | self._is_probe() if probed else held_out)
            in_fold = [(fit, model) for fit, model in models if fit.fold == fold]
            fitted = {fit.column: FittedModel(model, self._reads(fit.result, fold)) for fit, model in in_fold}
            rows = with_scores(rows, fitted, task, self._units)
            # An ensemble has no model for the earliest folds of a time split. The mean of its inputs stands in.
            for column, result in {fit.column: fit.result for fit, _ in models if fit.column not in fitted}.items():
                inputs = {name: self._units[name] for name in result.inputs}
                rows = rows.withColumn(column, _mean_score(inputs, units[column], task))
            return rows.select(*keep, F.lit(fold).alias(SCORED_BY))

        union = reduce(DataFrame.union, in_parallel(scored_by, self.data.folds, frame.sparkSession))
        # Without this shuffle, every later job would carry the fold models and have a task for each fold.
        gathered = without_plan(union.repartition(-(-self.data.rows // SCORES_PER_PARTITION), self.data.key))
        all_scores = cached(gathered.sortWithinPartitions(self.data.key), on_disk=self.data.on_disk)
        self.caches.append(all_scores)
        held_out = all_scores.where(F.col(self.data.fold) == F.col(SCORED_BY))
        broken = _not_finite(held_out, list(units), task)
        chosen = []
        for each in folded:
            columns = {fit.candidate: fit.column for fit, _ in models if fit.result is each}
            for candidate in (candidate for candidate, column in columns.items() if column in broken):
                each.failures[candidate] = ValueError("Its scores are not finite. Does every fold hold each class?")
            usable = {number: Scorer(name, name, units[name]) for number, name in columns.items() if name not in broken}
            if usable:
                chosen += self._choose(each, held_out, usable)
                self._probes[each.node.name] = all_scores, usable[each.chosen]
        self.scores = held_out.select(*self.scores.columns, *chosen)

    def _choose(self, result: NodeResult, scores: DataFrame, usable: Mapping[int, Scorer]) -> list[Column]:
        """Choose a candidate. Returns its scores under the node's name, and the debiased scores if they differ."""
        node, tuning = result.node, Tuning(min(usable), {}, {})
        if node.tune_on and len(node.candidates) > 1:
            tuning = tune(self._in_folds_of(scores, node), usable, node.tune_on, self.data)
        result.chosen, result.tuning = tuning.chosen, tuning.values
        winner, self._units[node.name] = F.col(usable[result.chosen].column), usable[result.chosen].units
        if not (node.debias and tuning.substitutes):
            return [winner.alias(node.name)]
        result.debiased, fold = f"{node.name}_debiased", F.col(self.data.fold)
        others = (F.when(fold == each, F.col(usable[other].column)) for each, other in tuning.substitutes.items())
        return [winner.alias(node.name), F.coalesce(*others, winner).alias(result.debiased)]


def _mean_score(scores: Mapping[str, Units], wanted: Units, task: TrainableTask) -> Column:
    """The mean of some score columns' probabilities, as a score in the `wanted` units."""
    arrays = [task.probabilities(F.col(name), units) for name, units in scores.items()]
    means = {label: reduce(Column.__add__, (p[label] for p in arrays)) / len(arrays) for label in range(task.classes)}
    if wanted == "log_odds":
        return F.log(means[1] + sys.float_info.epsilon) - F.log(means[0] + sys.float_info.epsilon)
    return task.score_of(means)


def _not_finite(frame: DataFrame, columns: Sequence[str], task: TrainableTask) -> set[str]:
    values = (F.array_max(task.probabilities(F.col(name), "probability")) for name in columns)
    largest = frame.agg(*map(F.max, values)).collect()[0]
    return {name for name, value in zip(columns, largest, strict=True) if not (value or 0) < float("inf")}
