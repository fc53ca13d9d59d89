"""A run's labelled and split rows, under internal column names that cannot clash with a user's."""

from dataclasses import dataclass

import pandas as pd
from pyspark.sql import DataFrame, functions as F

from sparkeval.dataset.config import DatasetConfig
from sparkeval.evaluation.slices import Slices
from sparkeval.evaluation.tasks import task_for
from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.ml.features.learning import fit_preparation
from sparkeval.ml.features.preparation import Preparation
from sparkeval.ml.features.statistics import FeatureStats
from sparkeval.ml.features.steps import NUMBERS_ONLY, Feature, FeatureSteps, NativeInputs

ROW_ID = "row_id"
LABEL = "label"
LABEL_TEXT = "label_text"
WEIGHT = "weight"
FOLD = "fold"

# In a time split, the fold of the earliest rows, which every model trains on and none scores.
NEVER_HELD_OUT = -1


@dataclass(frozen=True)
class Dataset:
    """The rows that a run trains and tests on, cached in an order that depends only on the data and the seed.

    The frame has the five columns named above, each feature's `column`, and those of the slices and any group.
    `label` is an index into `classes`. With two classes, the negative one is first. A test row's `fold` is NULL.

    `config` includes the split's group if one was inferred. `fold_counts` has a column for each class, and a row for
    each fold from NEVER_HELD_OUT up and then the test. `stats` describes the training rows. `notes` says, by column,
    why it was left out or what to beware of. `unlabelled` counts the rows that were dropped for having no label.
    """

    frame: DataFrame
    config: DatasetConfig
    classes: list[str]
    features: list[Feature]
    slices: Slices
    fold_counts: pd.DataFrame
    stats: FeatureStats
    notes: dict[str, str]
    unlabelled: int
    image: Feature | None = None

    @property
    def task(self) -> TrainableTask:
        return task_for(len(self.classes))

    @property
    def training(self) -> DataFrame:
        return self.frame.where(F.col(FOLD).isNotNull())

    @property
    def test(self) -> DataFrame:
        return self.frame.where(F.col(FOLD).isNull())

    @property
    def train_rows(self) -> int:
        return sum(self.split_counts["train"])

    @property
    def split_counts(self) -> dict[str, list[int]]:
        return {"train": self.fold_counts.iloc[:-1].sum().tolist(), "test": self.fold_counts.iloc[-1].tolist()}

    @property
    def folds(self) -> list[int]:
        return list(range(self.config.split.folds))

    @property
    def forward(self) -> bool:
        """Whether the split is by time, so that a fold's models see only earlier folds."""
        return self.config.split.time is not None

    @property
    def weight(self) -> str | None:
        """The name of the weight column, or None if the rows are not weighted."""
        return None if self.config.data.weight is None else WEIGHT

    def preparation(self, steps: FeatureSteps, native: NativeInputs = NUMBERS_ONLY) -> Preparation:
        """Learn the feature steps on the training rows. Only PCA scans them again."""
        return fit_preparation(self.training, self.features, steps, self.stats, native)
