"""What a kind of prediction must provide: a `Task`, and an `Assessor` for each model that it evaluates."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pyspark.sql import Column, functions as F

from sparkeval.counts.influences import Influenced
from sparkeval.counts.plan import Ranking
from sparkeval.errors import InputError
from sparkeval.evaluation.arguments import Arguments
from sparkeval.evaluation.comparisons import Pairing
from sparkeval.evaluation.estimates import Measurement
from sparkeval.evaluation.grouped import Decider
from sparkeval.evaluation.inputs import GivenScores
from sparkeval.evaluation.labels import Labels
from sparkeval.evaluation.request import Request
from sparkeval.evaluation.summaries import Summariser, Summary
from sparkeval.evaluation.thresholds import ThresholdCandidate, ThresholdSearch
from sparkeval.evaluation.vectors import ScoreColumn
from sparkeval.metrics.counts import Floats, Units
from sparkeval.metrics.declarations import Metric
from sparkeval.metrics.totals import SeriesTotals


@dataclass(frozen=True, kw_only=True)
class Assessor(ABC):
    """Says what to count for one model, and turns the counts into its metrics and tables.

    `first` is the index of its first ranking in the plan. `epsilon` is the machine epsilon of the scores' stored type.
    `paired` says that it is compared with another model, and `grouped` that the rows are in groups.
    """

    name: str
    column: str
    units: Units
    caution: str | None
    epsilon: float
    first: int
    metrics: Sequence[Metric]
    threshold: float | None = None
    paired: bool = False
    grouped: bool = False

    @abstractmethod
    def columns(self, label: Column) -> dict[str, Column]:
        """The double columns that its rankings sort, by name."""

    @abstractmethod
    def rankings(self) -> list[Ranking]:
        """What the engine counts for it. The rankings of the task's `scored_classes` come first."""

    @abstractmethod
    def summarisers(self, whole: bool = False) -> list[Summariser]:
        """What to compute from each ranking's counts: for the `whole` of the rows, or else for folds and slices."""

    @abstractmethod
    def measurements(self, summaries: Sequence[Summary]) -> list[Measurement]:
        """Its metrics, from one summary for each ranking."""

    def with_searched_threshold(self, search: ThresholdSearch, candidates: Iterable[ThresholdCandidate | None]) -> Self:
        """A copy with the best of the candidate thresholds, of which each range gives one."""
        return self

    def with_observed(self, overall: Sequence[Summary], request: Request) -> Self:
        """A copy updated with what the summaries of all rows show, such as whether the scores are probabilities."""
        return self

    def tables(self, overall: Sequence[Summary], names: list[str], request: Request) -> dict[str, pd.DataFrame]:
        """The result tables that only this task has. `names` are the class names."""
        return {}

    @property
    def decider(self) -> Decider:
        """How it predicts a class. Paired tests, groups and `discover` need that."""
        raise InputError(f"{self.name} predicts no class. Leave out the baseline, group and discover.")

    @property
    def decides(self) -> bool:
        """False if it lacks a threshold that it needs."""
        return True

    def influenced(self, summaries: Sequence[Summary], grouping: int) -> dict[int, Influenced]:
        """What to add up within groups for the intervals of one grouping, by the index of the summary that gets it."""
        raise InputError(f"{self.name} has no intervals for grouped rows. Leave out the group.")

    def pairing(self, summaries: Sequence[Summary], baseline: Self, of_baseline: Sequence[Summary]) -> Pairing:
        """Its paired tests against the baseline, given both models' summaries of all rows."""
        raise InputError(f"There is no paired test for {self.name}. Leave out the baseline.")

    def class_totals(self, summaries: Sequence[Summary]) -> dict[int, SeriesTotals]:
        """The counts of its decisions for each scored class against the rest, by the class's index."""
        raise InputError(f"{self.name} has no rates to compare between groups. Leave out fair.")


@dataclass(frozen=True)
class Task(ABC):
    """A kind of prediction, for a label with this many classes. Override the optional methods that apply to it."""

    classes: int

    # The default metric for ranking and tuning models.
    usual_metric: ClassVar[str]
    # The metrics that are used to find weak slices.
    slice_metrics: ClassVar[Sequence[str]]
    has_threshold: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def of_scores(cls, given: GivenScores, arguments: Arguments) -> tuple[Task, Labels, dict[str, ScoreColumn]] | None:
        """The task, its classes and each model's score column, or None if this task does not accept these scores."""

    @abstractmethod
    def assessor(self, request: Request, usual: bool, **model: Any) -> Assessor:
        """Create a model's assessor, with the request's metrics and, if `usual`, the task's default metrics.

        `model` holds the assessor's other fields. Raises InputError for a metric or a threshold that cannot apply.
        """

    @property
    def scored_classes(self) -> Sequence[int]:
        """The classes that have a score of their own, and so a curve."""
        return []

    def class_names(self, labels: Labels, found: Collection[object], column: str) -> list[str]:
        """Return the class names. Raises InputError if the labels `found` in `column` do not suit the task."""
        return labels.confirm(found, column)

    def positive(self, names: Sequence[str | None]) -> str | None:
        """The name of the positive class, if there is one."""
        return None


class TrainableTask(Task):
    """A task that models can be trained for. It also defines the form of a trained model's score column."""

    # The SQL type of a score.
    score_type: ClassVar[str]

    @staticmethod
    @abstractmethod
    def trains_on(classes: int) -> bool:
        """Whether this task handles a label with this many classes."""

    @abstractmethod
    def score_units(self, native: Units) -> Units:
        """The units of the score column, for a model whose raw output is in `native` units."""

    @abstractmethod
    def score_of(self, by_class: Column | Mapping[int, Column]) -> Column:
        """The score, from the probabilities of at least the `scored_classes`: an array, or a column for each."""

    @abstractmethod
    def scores_of(self, by_class: Floats, units: Units) -> Floats:
        """The scores, from each class's probability or, if `units` is log-odds, its unnormalised log probability."""

    @abstractmethod
    def probabilities(self, score: Column, units: Units) -> Column:
        """An array with every class's probability."""

    def as_features(self, scores: Mapping[str, Units]) -> Column:
        """Several models' score columns as one array, with each model's probability of each of the `scored_classes`."""
        each = (self.probabilities(F.col(name), units) for name, units in scores.items())
        return F.array(*(by_class[label] for by_class in each for label in self.scored_classes))

    @abstractmethod
    def feature_names(self, model: str, names: Sequence[str]) -> list[str]:
        """The names of one model's elements in `as_features`."""

    @abstractmethod
    def decisions(self, score: Column, units: Units, names: Sequence[str], threshold: float | None) -> list[Column]:
        """The columns `score`, `probability` and `predicted`."""

    @abstractmethod
    def outcome(self, names: Sequence[str]) -> tuple[Column, Column]:
        """For a row of `predictions`: its outcome in `examples`, and how confident the model was."""

    def can_decide(self, threshold: float | None) -> bool:
        """Whether a model with this threshold predicts a class."""
        return threshold is not None or not self.has_threshold


def distinct_metrics(metrics: Iterable[Metric]) -> list[Metric]:
    return list({metric.name: metric for metric in metrics}.values())


def confusion_rows(matrix: Floats, names: list[str]) -> pd.DataFrame:
    """The rows of `confusion`, from a matrix with a row for each actual class."""
    classes = np.array(names, dtype=object)
    actual, predicted = classes.repeat(len(names)), np.tile(classes, len(names))
    return pd.DataFrame({"actual": actual, "predicted": predicted, "count": matrix.ravel()})
