"""Find the rows that a saved model was trained on, which would flatter it."""

from collections.abc import Mapping
from functools import reduce

from pyspark.sql import DataFrame, functions as F

from sparkeval.dataset import split
from sparkeval.dataset.rows import ROW_ID
from sparkeval.experiment.deployed import SavedModel
from sparkeval.lake import delta_log
from sparkeval.ml.features.packing import MOST_UNPACKED
from sparkeval.progress import log
from sparkeval.sources.source import Source
from sparkeval.spark.columns import find, has_column, without_zero_fraction

# Columns that are added to a user's own have names that those will not.
WAS_TRAINED_ON, OWN_ID, TRAINED_ID = "sparkeval_was_trained_on", "sparkeval_own_id", "sparkeval_trained_id"
UNMATCHED = (
    "None of these rows equals one that the run %s trained on. It had no `id`, so if the table's columns have changed "
    "since, its training rows cannot be told from new ones."
)


def with_trained_flag(source: Source, models: Mapping[str, SavedModel]) -> DataFrame:
    """The rows with WAS_TRAINED_ON, which is true where ids show that any of the models was fitted on the row."""
    frame = source.frame.withColumn(WAS_TRAINED_ON, F.lit(False))
    for model in {model.run_id: model for model in models.values()}.values():
        name = model.config["data"]["id"]
        if name and has_column(source.frame, name):
            frame = frame.withColumn(OWN_ID, find(frame, name)[0].cast("string"))
        elif not name and _is_its_table(source, model):
            frame = frame.withColumn(OWN_ID, split.content_hash(source.frame))
            frame = frame.withColumn(OWN_ID, split.row_id_from(OWN_ID))
            if frame.join(_trained_ids(frame, model), F.col(OWN_ID) == F.col(TRAINED_ID), "semi").isEmpty():
                log.warning(UNMATCHED, model.run_id)
        else:
            lack = f"they have no {name!r}" if name else "it had no `id`"
            log.warning("Cannot tell whether the run %s trained on any of these rows, because %s.", model.run_id, lack)
            continue
        if model.config["split"]["time"] and "earliest_rows" not in model.run["tables"][0]:
            log.warning(
                "The run %s did not record its earliest training rows. Leave those out with where.", model.run_id
            )
        joined = frame.join(
            _trained_ids(frame, model), without_zero_fraction(F.col(OWN_ID)) == F.col(TRAINED_ID), "left"
        )
        flag = F.col(WAS_TRAINED_ON) | F.col(TRAINED_ID).isNotNull()
        frame = joined.withColumn(WAS_TRAINED_ON, flag).drop(OWN_ID, TRAINED_ID)
    return frame


def _is_its_table(source: Source, model: SavedModel) -> bool:
    """Whether a row's hash is as good as an id. Elsewhere equal rows may be new, and a wide table has another hash."""
    return bool(source.name == model.run["source"][0]) and len(source.frame.columns) <= MOST_UNPACKED


def _trained_ids(frame: DataFrame, model: SavedModel) -> DataFrame:
    names = [name for name in ("predictions", "earliest_rows") if name in model.run["tables"][0]]
    tables = (model.lake.tables.read(frame.sparkSession, name) for name in names)
    own = F.expr(delta_log.run_filter([model.run_id])) & (F.col("split") != "test")
    ids = (table.where(own).select(without_zero_fraction(F.col(ROW_ID)).alias(TRAINED_ID)) for table in tables)
    return reduce(DataFrame.union, ids).distinct()
