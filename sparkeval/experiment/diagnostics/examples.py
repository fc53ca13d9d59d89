"""The example rows that a report shows: each model's most confident right and wrong predictions."""

import re
from collections.abc import Sequence

import pandas as pd
from pyspark.sql import DataFrame, Window, functions as F

from sparkeval.dataset.entities import is_named_as_id
from sparkeval.dataset.rows import ROW_ID, Dataset
from sparkeval.errors import unknown
from sparkeval.experiment.config import EvaluateConfig
from sparkeval.ml.features.packing import value_of
from sparkeval.ml.features.steps import Feature

PER_OUTCOME = 5
FEATURES_SHOWN = 6


def require_shown(dataset: Dataset, show: Sequence[str]) -> None:
    """Raise InputError unless each name is the id or a feature."""
    known = [*filter(None, [dataset.config.data.id]), *(feature.name for feature in dataset.features)]
    for name in (name for name in show if name.casefold() not in map(str.casefold, known)):
        raise unknown("id or feature to show", name, known)


def examples(predictions: DataFrame, dataset: Dataset, asked: EvaluateConfig) -> pd.DataFrame:
    """The `examples` table, from the test rows of `predictions`."""
    (outcome, confidence), image = dataset.task.outcome(dataset.classes), dataset.image
    surest_first = Window.partitionBy("model", "outcome").orderBy(confidence.desc(), ROW_ID)
    decided = predictions.where(F.col("predicted").isNotNull())
    ranked = decided.withColumn("outcome", outcome).withColumn("rank", F.row_number().over(surest_first))
    chosen = ranked.where(F.col("rank") <= PER_OUTCOME).drop("fold")
    shown = _shown(dataset, asked)
    columns = {feature.column: value_of(feature) for feature in [*shown, *([image] if image else [])]}
    details = dataset.test.select(ROW_ID, *columns.values()).join(F.broadcast(chosen), ROW_ID, "inner")
    table: pd.DataFrame = details.toArrow().to_pandas().sort_values(["model", "outcome", "rank"], ignore_index=True)
    entries = [[(each.name, _text(row[each.column])) for each in shown] for row in table.to_dict("records")]
    table["features"] = pd.Series(entries, dtype=object)
    if image:
        table["image"] = [None if pixels is None else pixels.astype(float) for pixels in table[image.column]]
    return table.drop(columns=list(columns))


def _shown(dataset: Dataset, asked: EvaluateConfig) -> list[Feature]:
    """The features that are asked for, and then the first few that are neither identifiers nor part of `fair`."""
    single, show = [each for each in dataset.features if each.kind != "array"], set(map(str.casefold, asked.show))

    def is_private(name: str) -> bool:
        in_fair = any(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", text) for text in asked.fair)
        return in_fair or is_named_as_id(name) or name.casefold() == (dataset.config.split.group or "").casefold()

    wanted = [each for each in single if each.name.casefold() in show]
    others = [each for each in single if each not in wanted and not is_private(each.name)]
    return [*wanted, *others][: max(FEATURES_SHOWN, len(wanted))]


def _text(value: float | str | None) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return None if pd.isna(value) else f"{value:.10g}"
