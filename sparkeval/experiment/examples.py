"""The few single rows that a report shows: each model's most confident right and wrong answers."""

import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sparkeval.experiment.rows import ROW_ID, Rows
from sparkeval.ml.preparation import Feature

PER_OUTCOME = 5
FEATURES_SHOWN = 6


def examples(predictions: DataFrame, rows: Rows, image: Feature | None) -> pd.DataFrame:
    """The `examples` table, from the test rows of `predictions`."""
    outcome, confidence = _outcome(rows.classes)
    surest_first = Window.partitionBy("model", "outcome").orderBy(confidence.desc(), ROW_ID)
    decided = predictions.where(F.col("predicted").isNotNull())
    ranked = decided.withColumn("outcome", outcome).withColumn("rank", F.row_number().over(surest_first))
    chosen = ranked.where(F.col("rank") <= PER_OUTCOME).drop("fold")
    shown = [feature for feature in rows.features if feature.kind != "array"][:FEATURES_SHOWN]
    columns = [feature.column for feature in [*shown, *([image] if image else [])]]
    details = rows.test.select(ROW_ID, *columns).join(F.broadcast(chosen), ROW_ID, "inner")
    table: pd.DataFrame = details.toArrow().to_pandas().sort_values(["model", "outcome", "rank"], ignore_index=True)
    entries = [[(each.name, _text(row[each.column])) for each in shown] for row in table.to_dict("records")]
    table["features"] = pd.Series(entries, dtype=object)
    if image:
        table["image"] = [None if pixels is None else pixels.astype(float) for pixels in table[image.column]]
    return table.drop(columns=columns)


def _outcome(classes: list[str]) -> tuple[Column, Column]:
    score, label, predicted = F.col("score"), F.col("label"), F.col("predicted")
    if len(classes) > 2:
        return F.when(label == predicted, "right").otherwise("wrong"), score
    is_positive, said_positive = label == classes[1], predicted == classes[1]
    truth = F.when(is_positive == said_positive, "true_").otherwise("false_")
    outcome = F.concat(truth, F.when(said_positive, "positive").otherwise("negative"))
    return outcome, F.when(said_positive, score).otherwise(-score)


def _text(value: float | str | None) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return None if pd.isna(value) else f"{value:.10g}"
