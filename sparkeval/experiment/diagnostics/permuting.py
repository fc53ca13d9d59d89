"""Permutation importance: how much worse a model of any kind does when one feature's values are shuffled."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, functions as F

from sparkeval.dataset.rows import LABEL, WEIGHT, Dataset
from sparkeval.experiment.saved import Predictor
from sparkeval.experiment.training import Training
from sparkeval.ml.features.moments import matrix
from sparkeval.ml.features.packing import PACKED, column_names
from sparkeval.ml.features.steps import Feature
from sparkeval.spark.frames import from_arrow

MOST_SHUFFLED = 50
# Each shuffled feature needs a copy of the rows, so there are fewer rows where that would make too many values.
MOST_ROWS, FEWEST_ROWS, MOST_VALUES = 2_000, 100, 5_000_000
UNSHUFFLED = -1


def permutation_importances(training: Training, feature_stats: pd.DataFrame) -> pd.DataFrame:
    """The table, for the models that have no importances of the features. It is measured on some test rows."""
    dataset, own = training.dataset, training.tables.get("importances", pd.DataFrame())
    explained = {name for name in own.get("model", ()) if not training.predictors[name].members}
    lacking = {name: each for name, each in training.predictors.items() if name not in explained}
    if not lacking:
        return pd.DataFrame()
    features = _most_telling(dataset.features, feature_stats)
    width = (len(features) + 1) * sum(feature.size for feature in dataset.features)
    # The test rows are in the order of a hash.
    sample = dataset.test.select(LABEL, WEIGHT, *column_names(dataset.features))
    rows = sample.limit(int(np.clip(MOST_VALUES // width, FEWEST_ROWS, MOST_ROWS))).toArrow()
    losses = _brier_scores(_scored(_copies(dataset, rows, features), training, lacking), dataset, lacking)
    rises = (losses.drop(index=UNSHUFFLED) - losses.loc[UNSHUFFLED]).assign(feature=[each.name for each in features])
    return rises.melt("feature", var_name="model", value_name="importance").assign(split="test", rows=len(rows))


def _most_telling(features: Sequence[Feature], stats: pd.DataFrame) -> list[Feature]:
    """Of too many features, the categories and arrays, and then the numbers that go most closely with the label."""
    closeness = stats.set_index("feature")["label_correlation"].astype(float).abs().dropna().to_dict()
    return sorted(features, key=lambda each: -closeness.get(each.name, float(each.kind != "number")))[:MOST_SHUFFLED]


def _copies(dataset: Dataset, rows: pa.Table, features: Sequence[Feature]) -> DataFrame:
    """The rows as they are, and again with each feature shuffled. `shuffled` is that feature's index."""
    order, copies = np.random.default_rng(dataset.config.seed).permutation(len(rows)), [rows]
    for feature in features:
        if feature.slot is None:
            name, values = feature.column, rows[feature.column].take(order)
        else:
            numbers = matrix(rows[PACKED]).copy()
            numbers[:, feature.slot] = numbers[order, feature.slot]
            name, values = PACKED, pa.FixedSizeListArray.from_arrays(numbers.ravel(), numbers.shape[1])
        field = rows.schema.field(name)
        copies.append(rows.set_column(rows.column_names.index(name), field, values.cast(field.type)))
    shuffled = np.arange(UNSHUFFLED, len(features)).repeat(len(rows))
    return from_arrow(dataset.frame.sparkSession, pa.concat_tables(copies).append_column("shuffled", [shuffled]))


def _scored(rows: DataFrame, training: Training, wanted: dict[str, Predictor]) -> DataFrame:
    """The rows with the scores of the wanted models, and of every model that those read."""
    needed: dict[str, Predictor] = {}

    def add(name: str) -> None:
        for member in training.predictors[name].members:
            add(member)
        needed.setdefault(name, training.predictors[name])

    for name in wanted:
        add(name)
    models = {column: model for each in needed.values() for column, model in each.models.items()}
    vectors = {column: vector for each in needed.values() for column, vector in each.vectors.items()}
    return Predictor(models, vectors, training.dataset.classes, None).scored(rows)


def _brier_scores(scored: DataFrame, dataset: Dataset, models: dict[str, Predictor]) -> pd.DataFrame:
    """Each model's Brier score, with a row for each value of `shuffled`."""
    scores = [dataset.task.probabilities(F.col(list(each.models)[-1]), each.units) for each in models.values()]
    rows = scored.select(
        "shuffled", LABEL, WEIGHT, *(each.alias(f"model{n}") for n, each in enumerate(scores))
    ).toArrow()
    shuffled, weights = rows["shuffled"].to_numpy() - UNSHUFFLED, rows[WEIGHT].to_numpy()
    truth, losses = np.eye(len(dataset.classes))[rows[LABEL].to_numpy().astype(int)], {}
    for number, name in enumerate(models):
        errors = ((matrix(rows[f"model{number}"]) - truth)[:, dataset.task.scored_classes] ** 2).sum(axis=1)
        losses[name] = np.bincount(shuffled, errors * weights) / np.maximum(np.bincount(shuffled, weights), 1e-300)
    return pd.DataFrame(losses).rename(index=lambda at: at + UNSHUFFLED)
