"""The inputs and results of cross-fitting, and scoring with models that read other models' scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pyspark.ml import Estimator, Model
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.metrics.counts import Units
from sparkeval.metrics.declarations import Metric
from sparkeval.ml import fitting
from sparkeval.ml.bias_variance import BiasVariance, Level
from sparkeval.ml.calibration import Method
from sparkeval.ml.stage import FEATURES, vector_metadata


@dataclass(frozen=True)
class TrainingData:
    """Cached training rows, and the names of their columns.

    `keep` lists the columns that stay beside the scores: the key, the label, the fold, and any that weights depend on.
    With `forward` (a time split), a fold's model trains only on earlier folds, and an ensemble has no model for the
    folds before `first_ensemble_fold`. `weight` is the row weight for tuning.
    `fold_vectors` maps a vector column and a fold to the column that overrides it, prepared without that fold.
    `on_disk` says that the rows outgrow the executors' memory.
    """

    frame: DataFrame
    rows: int
    task: TrainableTask
    folds: Sequence[int]
    keep: Sequence[str]
    key: str
    label: str
    fold: str
    forward: bool = False
    first_ensemble_fold: int = 0
    weight: str | None = None
    fold_vectors: Mapping[tuple[str, int | None], str] = field(default_factory=dict)
    on_disk: bool = False

    def seen_by(self, fold: int) -> Column:
        """Whether a fold's model may learn from a row."""
        return F.col(self.fold) < fold if self.forward else F.col(self.fold) != fold

    def drawn_by(self, part: int, count: int) -> list[int]:
        """The `count` folds that a merged forest's part learns from. Each fold has a part that starts with it."""
        start = list(self.folds).index(part)
        return [self.folds[(start + step) % len(self.folds)] for step in range(count)]


@dataclass(frozen=True)
class Node:
    """A model to fit, on the vector column `features` or on the scores of `inputs`. Its score goes in column `name`.

    The best of the `candidates` on `tune_on` is kept. `debias` removes the optimism of that choice from its out-of-fold
    scores. A level of a two-level ensemble reads only those `members` that are assigned to its `level`. `fold_weights`
    overrides `weight` for the models of the folds that it lists. With `folds_per_part`, the candidates are forests that
    are fitted in parts and merged. `calibrate` repairs the chosen model's probabilities.
    """

    name: str
    candidates: Sequence[Estimator[Any]]
    features: str | None = None
    inputs: Sequence[str] = ()
    weight: Column | None = None
    out_of_fold: bool = True
    tune_on: Metric | None = None
    debias: bool = False
    members: Sequence[str] = ()
    level: Level | None = None
    fold_weights: Mapping[int | None, Column | None] = field(default_factory=dict)
    folds_per_part: int | None = None
    calibrate: Method | None = None


@dataclass
class NodeResult:
    """The outcome for a node: a model fitted on all rows, or the error that stopped it.

    `tuning` has each candidate's metric on the folds where it is defined, and `failures` the failed ones' errors.
    `debiased` names the score column to report instead of the winner's, if the choice made those scores optimistic.
    """

    node: Node
    inputs: list[str]
    model: Model | None = None
    error: Exception | None = None
    chosen: int = 0
    tuning: dict[int, list[float]] = field(default_factory=dict)
    debiased: str | None = None
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    failures: dict[int, Exception] = field(default_factory=dict)
    estimates: dict[str, BiasVariance] = field(default_factory=dict)


class FittedModel(NamedTuple):
    """A model, with the vector column or the score columns that it reads."""

    model: Model
    reads: str | Sequence[str]


def with_scores(
    frame: DataFrame, models: Mapping[str, FittedModel], task: TrainableTask, earlier: Mapping[str, Units] | None = None
) -> DataFrame:
    """The frame with a score column for each model.

    Each model must come after those that it reads, unless the frame already has their scores, in the `earlier` units.
    """
    units = {**(earlier or {}), **{name: fitting.units(each.model) for name, each in models.items()}}
    for name, (model, reads) in models.items():
        frame = fitting.with_score(model, frame, feature_vector(reads, units, task), name, task)
    return frame


def feature_vector(reads: str | Sequence[str], units: Mapping[str, Units], task: TrainableTask) -> Column:
    """A model's FEATURES column: the named vector, or a vector made from the named score columns."""
    if isinstance(reads, str):
        return F.col(reads).alias(FEATURES)
    vector = array_to_vector(task.as_features({name: units[name] for name in reads}))
    return vector.alias(FEATURES, metadata=vector_metadata(len(reads) * len(task.scored_classes)))
