"""Several classes. A model gives a score for each, and predicts the class whose score is highest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from pyspark.sql import Column, functions as F

from sparkeval.counts.influences import Influenced
from sparkeval.counts.plan import Ranking
from sparkeval.errors import InputError
from sparkeval.evaluation.arguments import Arguments
from sparkeval.evaluation.comparisons import Decisions, Pairing, multiclass_pairing
from sparkeval.evaluation.estimates import (
    NO_SCORES,
    NOT_PROBABILITIES,
    Measurement,
    estimate,
    metric_rows,
    needs_probability,
    withheld,
)
from sparkeval.evaluation.grouped import Decider, OneClass, mistakes
from sparkeval.evaluation.inputs import GivenScores
from sparkeval.evaluation.labels import Labels
from sparkeval.evaluation.request import Request
from sparkeval.evaluation.summaries import Summariser, Summary
from sparkeval.evaluation.tasks.base import Assessor, Task, TrainableTask, confusion_rows, distinct_metrics
from sparkeval.evaluation.tasks.binary import binary_metrics
from sparkeval.evaluation.thresholds import ThresholdRule
from sparkeval.evaluation.vectors import ScoreColumn
from sparkeval.metrics import Metric
from sparkeval.metrics.counts import Confusion, Floats, Indices, Scale, Units
from sparkeval.metrics.declarations import Estimate, ScoreMetric, ThresholdMetric
from sparkeval.metrics.design_effects import side_by_side, slopes
from sparkeval.metrics.multiclass import OVERALL, AverageMetric, ClassCounts, multiclass_metrics, of_decisions
from sparkeval.metrics.paired import BY_MCNEMAR
from sparkeval.metrics.totals import SeriesTotals

# A class index that no row has, so that a ranking counts every row as a negative.
NO_CLASS = -2


class Multiclass(TrainableTask):
    usual_metric = "roc_auc_macro"
    slice_metrics = ("error_rate",)
    score_type = "array<double>"

    @classmethod
    def of_scores(cls, given: GivenScores, arguments: Arguments) -> tuple[Task, Labels, dict[str, ScoreColumn]] | None:
        if not (given.class_columns or (len(given.classes) > 2 and arguments.positive is None and not given.plain)):
            return None
        scores = {name: vector.of_all() for name, vector in given.vectors.items()}
        return cls(len(given.classes)), given.label.classes(given.classes), scores

    @staticmethod
    def trains_on(classes: int) -> bool:
        return classes > 2

    def assessor(self, request: Request, usual: bool, **model: Any) -> Assessor:
        if request.rule not in (None, ThresholdRule()) or request.thresholds.get(model["name"]) is not None:
            raise InputError("With several classes the most probable is predicted, so there is no threshold to set.")
        asked = request.asked_metrics
        for metric in asked:
            if not isinstance(metric, AverageMetric) and metric.name not in OVERALL:
                raise InputError(
                    f"With several classes, {metric.name} needs an average: add _macro, _weighted or _micro."
                )
        by_class = binary_metrics([metric.of for metric in asked if isinstance(metric, AverageMetric)], usual)
        return MulticlassAssessor(
            **model,
            metrics=distinct_metrics([*(multiclass_metrics() if usual else ()), *asked]),
            class_metrics=[metric for metric in by_class if metric.name != "threshold"],
            values=request.labels.held,
        )

    @property
    def scored_classes(self) -> Sequence[int]:
        return range(self.classes)

    def score_units(self, native: Units) -> Units:
        return "probability"

    def score_of(self, by_class: Column | Mapping[int, Column]) -> Column:
        return F.array(*by_class.values()) if isinstance(by_class, Mapping) else by_class

    def scores_of(self, by_class: Floats, units: Units) -> Floats:
        if units == "log_odds":
            by_class = np.exp(by_class - by_class.max(axis=1, keepdims=True))
        return by_class / by_class.sum(axis=1, keepdims=True)

    def probabilities(self, score: Column, units: Units) -> Column:
        return score

    def feature_names(self, model: str, names: Sequence[str]) -> list[str]:
        return [f"{model}={name}" for name in names]

    def decisions(self, score: Column, units: Units, names: Sequence[str], threshold: float | None) -> list[Column]:
        highest = F.array_max(score)
        predicted = F.element_at(F.lit(list(names)), F.array_position(score, highest).cast("int"))
        return [highest.alias("score"), highest.alias("probability"), predicted.alias("predicted")]

    def outcome(self, names: Sequence[str]) -> tuple[Column, Column]:
        return F.when(F.col("label") == F.col("predicted"), "right").otherwise("wrong"), F.col("score")


@dataclass(frozen=True, kw_only=True)
class MulticlassAssessor(Assessor):
    """Its rankings are each class against the rest, then the confusion matrix, then all classes pooled.

    The engine counts the confusion matrix like any other ranking, with the index of each row's cell as the score.
    `values` are the label column's values for the classes.
    """

    class_metrics: Sequence[Metric]
    values: Sequence[object]

    @property
    def _cell_column(self) -> str:
        return f"{self.column}_cell"

    @property
    def _scores(self) -> list[str]:
        return [f"{self.column}_{index}" for index in range(len(self.values))]

    @property
    def _pooled_metrics(self) -> list[ScoreMetric]:
        micro = (each.of for each in self.metrics if isinstance(each, AverageMetric) and each.average == "micro")
        return [metric for metric in micro if isinstance(metric, ScoreMetric) and self.units != "label"]

    def columns(self, label: Column) -> dict[str, Column]:
        scores = F.col(self.column)
        actual = F.array_position(F.array(*map(F.lit, self.values)), label) - 1
        cell = actual * len(self.values) + F.array_position(scores, F.array_max(scores)) - 1
        each = {name: F.get(scores, index).cast("double") for index, name in enumerate(self._scores)}
        return each | {self._cell_column: F.coalesce(cell.cast("double"), F.lit(0.0))}

    def rankings(self) -> list[Ranking]:
        parts = tuple((name, index) for index, name in enumerate(self._scores))
        pooled = [Ranking(parts)] if self._pooled_metrics else []
        return [*(Ranking((part,)) for part in parts), Ranking(((self._cell_column, NO_CLASS),)), *pooled]

    def summarisers(self, whole: bool = False) -> list[Summariser]:
        wanted = (metric.of if isinstance(metric, AverageMetric) else metric for metric in self.metrics)
        on_scores = {
            m.name: m for m in (*wanted, *self.class_metrics) if isinstance(m, ScoreMetric) and self.units != "label"
        }
        scale = Scale(self.units, self.epsilon)
        # Only `class_metrics` has intervals that depend on the scores, and it is for the whole.
        returning = [metric for metric in on_scores.values() if metric.effects and self.grouped and whole]
        each = [Summariser(scale, metrics=list(on_scores.values()), returning=returning)] * len(self.values)
        pooled = [Summariser(scale, metrics=self._pooled_metrics)] if self._pooled_metrics else []
        return [*each, Summariser(scale, listing=True), *pooled]

    def measurements(self, summaries: Sequence[Summary]) -> list[Measurement]:
        classes, series = self._classes(summaries), len(summaries[0].keys)
        return [self._unless_withheld(m, partial(self._overall, m, classes, summaries), series) for m in self.metrics]

    def tables(self, overall: Sequence[Summary], names: list[str], request: Request) -> dict[str, pd.DataFrame]:
        classes = self._classes(overall)
        measurements = [
            self._unless_withheld(m, partial(self._by_class, m, classes, overall), len(names))
            for m in self.class_metrics
        ]
        _, actual, predicted, weights, _ = self._cells(overall)
        matrix = np.zeros((len(names), len(names)))
        matrix[actual, predicted] = weights
        class_metrics = metric_rows(measurements, pd.DataFrame({"class": names}), request.why_no_interval)
        return {"confusion": confusion_rows(matrix, names), "class_metrics": class_metrics}

    @property
    def decider(self) -> Decider:
        return Decider(self._cell_column, partial(_predicted, len(self.values)))

    def influenced(self, summaries: Sequence[Summary], grouping: int) -> dict[int, Influenced]:
        summariser, found = self.summarisers(whole=not grouping)[0], {}
        summariser = replace(summariser, metrics=()) if grouping else summariser
        for index, column in enumerate(self._scores):
            series = self.first + index, grouping
            found[index] = OneClass.of(series, column, index, self.decider, summariser, summaries[index]).influenced()
        return found | {len(found): mistakes(self.decider, grouping, summaries[0])}

    def pairing(self, summaries: Sequence[Summary], baseline: Self, of_baseline: Sequence[Summary]) -> Pairing:
        weighted = not summaries[0].totals(None).unweighted[0]
        return multiclass_pairing(baseline._decisions(of_baseline), self._decisions(summaries), weighted)

    def class_totals(self, summaries: Sequence[Summary]) -> dict[int, SeriesTotals]:
        classes = self._classes(summaries)
        return {index: self._totals(classes, summaries, slice(index, index + 1)) for index in range(len(self.values))}

    def _decisions(self, overall: Sequence[Summary]) -> Decisions:
        counts = self._classes(overall).counts
        cells, values, found = np.concatenate([counts.tp, counts.fn, counts.fp]), {}, []
        for metric in self.metrics:
            of = metric.of if isinstance(metric, AverageMetric) else metric
            if isinstance(of, ThresholdMetric) and metric.name not in BY_MCNEMAR:
                values[metric.name] = float(of_decisions(metric, cells)[0])
                own = np.where(cells > 0, slopes(partial(of_decisions, metric), cells), 0)
                tp, fn, fp = np.split(own[:, 0], 3)
                mean = (own * cells).sum() / (counts.tp + counts.fn).sum()
                found.append([tp - mean, fn - mean, fp])
        return Decisions(self.decider, values, np.array(found))

    def _unless_withheld(self, metric: Metric, find: Callable[[], Estimate], series: int) -> Measurement:
        if self.units == "label" and isinstance(
            metric.of if isinstance(metric, AverageMetric) else metric, ScoreMetric
        ):
            return withheld(metric, series, NO_SCORES)
        if self.units == "margin" and needs_probability(metric):
            return withheld(metric, series, NOT_PROBABILITIES)
        return Measurement(metric, find(), caution=self.caution if needs_probability(metric) else None)

    def _overall(self, metric: Metric, classes: ClassCounts, summaries: Sequence[Summary]) -> Estimate:
        if not isinstance(metric, AverageMetric):
            return OVERALL[metric.name](classes)
        if metric.average != "micro":
            return Estimate(
                metric.mean(self._by_class(metric.of, classes, ()).value.reshape(classes.rows.shape), classes)
            )
        counts, squares = (Confusion(*np.sum(cells, axis=1)) for cells in (classes.counts, classes.squares))
        rows = classes.rows.sum(axis=0)
        pooled = SeriesTotals(counts, squares, rows, rows * (len(self.values) - 1), np.nan, classes.balanced)
        return Estimate(estimate(metric.of, pooled, summaries[-1].sums).value)

    def _by_class(self, metric: Metric, classes: ClassCounts, summaries: Sequence[Summary]) -> Estimate:
        """The binary metric of each class against the rest. Only its interval needs the `summaries`."""
        totals = self._totals(classes, summaries, slice(len(self.values)))
        return estimate(metric, totals, {name: np.concatenate(sums) for name, sums in classes.partials.items()})

    def _totals(self, classes: ClassCounts, summaries: Sequence[Summary], some: slice) -> SeriesTotals:
        """Some classes against the rest, with classes and series along one axis."""
        counts, squares = (
            Confusion(*(cell[some].ravel() for cell in each)) for each in (classes.counts, classes.squares)
        )
        rows, grouped = classes.rows[some], [summary.grouped for summary in summaries[some] if summary.grouped]
        others, balanced = classes.rows.sum(axis=0) - rows, np.tile(classes.balanced, len(rows))
        totals = SeriesTotals(counts, squares, rows.ravel(), others.ravel(), np.nan, balanced)
        return replace(totals, grouped=side_by_side(grouped)) if grouped else totals

    def _cells(self, summaries: Sequence[Summary]) -> tuple[Indices, Indices, Indices, Floats, Floats]:
        """The occupied cells of every series' matrix: series, actual, predicted, weight and squared weight."""
        listings = [np.concatenate(ranges) for ranges in summaries[len(self.values)].points]
        cells, weights, squares = np.concatenate(listings).T
        series = np.arange(len(listings)).repeat([len(listing) for listing in listings])
        actual, predicted = np.divmod(cells.astype(np.intp), len(self.values))
        return series, actual, predicted, weights, squares

    def _classes(self, summaries: Sequence[Summary]) -> ClassCounts:
        each = summaries[: len(self.values)]
        series, actual, predicted, *amounts = self._cells(summaries)
        right = actual == predicted
        confusions = []
        for amount in amounts:
            tp, fp, fn = np.zeros((3, len(each), len(each[0].keys)))
            np.add.at(tp, (actual, series), amount * right)
            np.add.at(fp, (predicted, series), amount * ~right)
            np.add.at(fn, (actual, series), amount * ~right)
            confusions.append(Confusion(tp, fp, fn, np.maximum((tp + fn).sum(axis=0) - (tp + fn) - fp, 0)))
        names = [metric.name for metric in self.summarisers()[0].metrics]
        partials = {name: np.stack([summary.sums[name] for summary in each]) for name in names}
        rows, grouped = np.stack([summary.sums["rows"][:, 0] for summary in each]), summaries[len(each)].grouped
        return ClassCounts(confusions[0], confusions[1], rows, partials, grouped.effect_of_share() if grouped else 1.0)


def _predicted(classes: int, cells: Floats) -> Indices:
    return cells.astype(np.intp) % classes
