"""Two classes. A model gives one score per row, and predicts positive if the score is at or above a threshold."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pyspark.sql import Column, functions as F
from pyspark.sql.types import StringType

from sparkeval.counts.influences import Influenced
from sparkeval.counts.plan import Ranking
from sparkeval.counts.tally import MOST_OTHER_LABELS
from sparkeval.errors import InputError, listed
from sparkeval.evaluation.arguments import Arguments
from sparkeval.evaluation.comparisons import Pairing, binary_pairing
from sparkeval.evaluation.curves import probabilities
from sparkeval.evaluation.estimates import (
    NO_SCORES,
    NOT_PROBABILITIES,
    Measurement,
    estimate,
    needs_probability,
    withheld,
)
from sparkeval.evaluation.grouped import Decider, OneClass
from sparkeval.evaluation.inputs import LABEL, GivenScores
from sparkeval.evaluation.labels import Labels, evident_positive
from sparkeval.evaluation.request import Request
from sparkeval.evaluation.summaries import Summariser, Summary, curve_points
from sparkeval.evaluation.tasks.base import Assessor, Task, TrainableTask, confusion_rows, distinct_metrics
from sparkeval.evaluation.thresholds import (
    ThresholdCandidate,
    ThresholdRule,
    ThresholdSearch,
    met_in_single_precision,
    optimism,
)
from sparkeval.evaluation.vectors import ScoreColumn
from sparkeval.metrics.counts import Floats, Scale, Units, logit
from sparkeval.metrics.declarations import METRICS, Metric, ScoreMetric, ThresholdMetric
from sparkeval.metrics.multiclass import AverageMetric
from sparkeval.metrics.totals import SeriesTotals
from sparkeval.progress import log

POSITIVE = 1
# The one ranking metric that has a paired test.
AREA = "roc_auc"
NO_THRESHOLD = "the scores are not within [0, 1], so there is no default threshold; give one, or say margins"
HARD = "the scores are only 0 and 1, so this judges one threshold and not a ranking"

type Origin = Literal["given", "saved", "assumed", "searched"]


class Binary(TrainableTask):
    usual_metric = "roc_auc"
    # Unlike the error rate, these do not change with a slice's prevalence.
    slice_metrics = ("roc_auc", "recall", "specificity")
    has_threshold = True
    score_type = "double"

    @classmethod
    def of_scores(cls, given: GivenScores, arguments: Arguments) -> tuple[Task, Labels, dict[str, ScoreColumn]]:
        label, classes = given.label, given.classes
        if not classes and arguments.positive is None:
            label.value(1)  # Raises if 1 could be a name or an index, since a plain score does not say which it is for.
        labels = _labels(given, arguments.positive, arguments.one_vs_rest)
        if not classes:
            return cls(2), labels, given.plain
        if labels.held[1] not in classes:
            known, positive = listed(map(label.text, classes)), labels.names[1]
            raise InputError(f"The vector's elements are for {known}, and none is for {positive!r}. Give classes.")
        at = classes.index(labels.held[1])
        if len(classes) == 2:
            labels = label.classes([classes[1 - at], classes[at]])
        return cls(2), labels, given.plain | {name: vector.of_class(at) for name, vector in given.vectors.items()}

    @staticmethod
    def trains_on(classes: int) -> bool:
        return classes == 2

    def assessor(self, request: Request, usual: bool, **model: Any) -> Assessor:
        if is_given := model["name"] in request.thresholds:
            threshold = request.thresholds[model["name"]]
        else:
            probability = 0.5 if request.rule is None or request.rule.value is None else request.rule.value
            threshold = float(logit(np.array(probability))) if model["units"] == "log_odds" else probability
        if threshold is not None and model["epsilon"] > sys.float_info.epsilon:
            threshold = met_in_single_precision(threshold)
        metrics = binary_metrics(request.asked_metrics, usual)
        origin: Origin = "saved" if model["name"] in request.saved else "given" if is_given else "assumed"
        return BinaryAssessor(**model, metrics=metrics, threshold=threshold, origin=origin)

    @property
    def scored_classes(self) -> Sequence[int]:
        return [POSITIVE]

    def positive(self, names: Sequence[str | None]) -> str | None:
        return names[POSITIVE]

    def score_units(self, native: Units) -> Units:
        return native

    def score_of(self, by_class: Column | Mapping[int, Column]) -> Column:
        return by_class[POSITIVE]

    def scores_of(self, by_class: Floats, units: Units) -> Floats:
        return by_class[:, 1] - by_class[:, 0] if units == "log_odds" else by_class[:, 1]

    def probabilities(self, score: Column, units: Units) -> Column:
        probability = positive_probability(score, units)
        return F.array(1 - probability, probability)

    def feature_names(self, model: str, names: Sequence[str]) -> list[str]:
        return [model]

    def decisions(self, score: Column, units: Units, names: Sequence[str], threshold: float | None) -> list[Column]:
        predicted = F.when(score >= F.lit(threshold), names[1]).when(score < F.lit(threshold), names[0])
        probability = positive_probability(score, units)
        return [score.alias("score"), probability.alias("probability"), predicted.alias("predicted")]

    def outcome(self, names: Sequence[str]) -> tuple[Column, Column]:
        score, flagged = F.col("score"), F.col("predicted") == names[1]
        truth = F.when((F.col("label") == names[1]) == flagged, "true_").otherwise("false_")
        outcome = F.concat(truth, F.when(flagged, "positive").otherwise("negative"))
        return outcome, F.when(flagged, score).otherwise(-score)


@dataclass(frozen=True, kw_only=True)
class BinaryAssessor(Assessor):
    """`origin` says where the threshold came from, and `no_threshold` why it is None.

    `hard` means that every score is 0 or 1. `optimism` is set if the threshold was chosen on the rows being evaluated.
    """

    origin: Origin
    no_threshold: str = "the model has no threshold"
    hard: bool = False
    optimism: tuple[float, float] | None = None

    def columns(self, label: Column) -> dict[str, Column]:
        return {self.column: F.col(self.column).cast("double")}

    def rankings(self) -> list[Ranking]:
        return [Ranking(((self.column, POSITIVE),))]

    def summarisers(self, whole: bool = False) -> list[Summariser]:
        on_scores = [metric for metric in self.metrics if isinstance(metric, ScoreMetric) and self.units != "label"]
        usable = [metric for metric in on_scores if self.units != "margin" or not metric.needs_probability]
        returning = [each for each in usable if self.grouped or (self.paired and whole and each.name == AREA)]
        scale, with_effects = Scale(self.units, self.epsilon), [metric for metric in returning if metric.effects]
        return [Summariser(scale, self.threshold, usable, returning=with_effects)]

    def with_searched_threshold(self, search: ThresholdSearch, candidates: Iterable[ThresholdCandidate | None]) -> Self:
        if self.origin != "assumed":
            return self
        threshold, note = search.choose(candidates, self.units)
        if note:
            log.warning("%s has no threshold: %s.", self.name, note)
        return replace(self, threshold=threshold, origin="searched", no_threshold=note or self.no_threshold)

    def with_observed(self, overall: Sequence[Summary], request: Request) -> Self:
        model, (summary,) = self, overall
        if self.units == "unknown":
            units: Units = "probability" if summary.within_0_and_1 else "margin"
            model = replace(model, units=units, hard=summary.only_0_and_1)
            if units == "margin" and self.origin == "assumed":
                model = replace(model, threshold=None, no_threshold=NO_THRESHOLD)
        if (search := request.search) and self.origin == "searched" and self.threshold is not None and not request.fold:
            curve = curve_points(summary.points[0], self.threshold)
            model = replace(model, optimism=optimism(search, *curve, summary.totals(self.threshold)))
        return model

    def measurements(self, summaries: Sequence[Summary]) -> list[Measurement]:
        (summary,) = summaries
        totals = summary.totals(self.threshold, self.optimism)
        measurements = []
        for metric in self.metrics:
            if self.units == "label" and (isinstance(metric, ScoreMetric) or metric.name == "threshold"):
                measurements.append(withheld(metric, len(summary.keys), NO_SCORES))
            elif self.threshold is None and (isinstance(metric, ThresholdMetric) or metric.name == "threshold"):
                measurements.append(withheld(metric, len(summary.keys), self.no_threshold))
            elif self.units == "margin" and needs_probability(metric):
                measurements.append(withheld(metric, len(summary.keys), NOT_PROBABILITIES))
            else:
                caution = HARD if self.hard and isinstance(metric, ScoreMetric) else None
                caution = caution or (self.caution if needs_probability(metric) else None)
                measurements.append(Measurement(metric, estimate(metric, totals, summary.sums), caution=caution))
        return measurements

    def tables(self, overall: Sequence[Summary], names: list[str], request: Request) -> dict[str, pd.DataFrame]:
        is_fixed = self.origin in ("given", "saved")
        rule = self.origin if is_fixed else (request.rule or ThresholdRule()).describe(request.metrics)
        threshold = np.array([self.threshold], np.float64)
        chosen = {"rule": rule, "threshold": threshold, "probability": probabilities(threshold, self.units)}
        if self.threshold is None:
            return {"thresholds": pd.DataFrame(chosen | {"note": self.no_threshold})}
        tp, fp, fn, tn = overall[0].sums["counts"][0]
        confusion = confusion_rows(np.array([[tn, fp], [fn, tp]]), names)
        thresholds = {} if self.units == "label" else {"thresholds": pd.DataFrame(chosen | {"note": None})}
        return {"confusion": confusion} | thresholds

    @property
    def decider(self) -> Decider:
        return Decider(self.column, partial(np.less_equal, np.inf if self.threshold is None else self.threshold))

    @property
    def decides(self) -> bool:
        return self.threshold is not None

    def influenced(self, summaries: Sequence[Summary], grouping: int) -> dict[int, Influenced]:
        return {0: self._one_class(summaries, grouping).influenced()}

    def pairing(self, summaries: Sequence[Summary], baseline: Self, of_baseline: Sequence[Summary]) -> Pairing:
        base, own = baseline._one_class(of_baseline, 0, [AREA]), self._one_class(summaries, 0, [AREA])
        metrics = [metric for metric in self.metrics if isinstance(metric, ThresholdMetric)]
        decided, one_sided = (
            self.decides and baseline.decides,
            (self.origin == "searched") != (baseline.origin == "searched"),
        )
        return binary_pairing(base, own, summaries[0].totals(None), metrics, decided=decided, one_sided=one_sided)

    def class_totals(self, summaries: Sequence[Summary]) -> dict[int, SeriesTotals]:
        return {POSITIVE: summaries[0].totals(self.threshold)}

    def _one_class(self, summaries: Sequence[Summary], grouping: int, only: Collection[str] | None = None) -> OneClass:
        (summariser,) = self.summarisers(whole=not grouping)
        wanted = replace(summariser, metrics=[each for each in summariser.metrics if only is None or each.name in only])
        return OneClass.of((self.first, grouping), self.column, POSITIVE, self.decider, wanted, summaries[0])


def binary_metrics(asked: Sequence[Metric], usual: bool) -> list[Metric]:
    for metric in asked:
        if isinstance(metric, AverageMetric):
            raise InputError(f"{metric.name} averages over several classes. With two, use {metric.of.name}.")
    return distinct_metrics([*(metric for metric in METRICS.values() if usual and metric.always_reported), *asked])


def positive_probability(score: Column, units: Units) -> Column:
    return 1 / (1 + F.exp(-score)) if units == "log_odds" else score


def _labels(given: GivenScores, positive: object, one_vs_rest: bool) -> Labels:
    label = given.label
    if positive is None and one_vs_rest:
        raise InputError("Say which label is positive, to compare it with the rest.")
    if positive is None and isinstance(label.type, StringType):
        found = [text for (text,) in given.frame.select(label.column).dropna().distinct().head(MOST_OTHER_LABELS)]
        if not found:
            raise InputError(f"There are no rows with a label in {label.name!r}. Check the source and its filter.")
        positive = evident_positive(found, label.name)
    value = label.at(1) if positive is None else label.value(positive)
    if len(label.indexed) == 2 and value in (0, 1):
        return label.classes([label.at(int(value == 0)), value])
    return Labels(LABEL, [None, label.text(value)], [None, value], one_vs_rest, assumed=positive is None)
