"""`predict` and `load`: score new rows with a model that a run saved."""

from pathlib import Path

from pyspark.sql import DataFrame

from sparkeval import storage
from sparkeval.evaluation.arguments import MARKS
from sparkeval.experiment.deployed import SavedModel, saved_models
from sparkeval.experiment.novelty import warn_of_novelty
from sparkeval.experiment.transformer import TrainedModel
from sparkeval.lake import Lake, delta_log
from sparkeval.lake.datasets import storable
from sparkeval.progress import log, step
from sparkeval.sources.options import ReadOptions
from sparkeval.sources.reading import Data, read_source
from sparkeval.spark.errors import as_input_error
from sparkeval.spark.session import spark_session


def predict(
    source: Data,
    *,
    run: str,
    model: str | None = None,
    into: str | None = None,
    lake: str | Path | Lake | None = None,
    database: str | None = None,
    mode: str = "create",
    version: int | None = None,
    timestamp: str | None = None,
    where: str | None = None,
    options: ReadOptions | None = None,
) -> DataFrame:
    """Add `score`, `probability` and `predicted` to the rows of a source or a frame, by default with the best model.

    Three more columns mark the rows with the model and its threshold, for `evaluate`. One scan of the features warns of
    any that are unlike those in training.
    With `into`, the rows are also written to that dataset; `mode` is `create`, `append` or `overwrite`. Returns a lazy
    frame. Raises InputError for an unknown run or model, or for a feature that is missing or unreadable.
    """
    lake = Lake(lake, database)
    saved = SavedModel.find(lake, run, model)
    if into is not None:
        lake.check_dataset(into, mode)
    options = saved.options(options) if isinstance(source, str | Path) else options
    rows = read_source(source, lake, version=version, timestamp=timestamp, where=where, options=options).frame
    predictor = saved.load(rows.sparkSession)
    scored = predictor.transform(rows, f"{run}:{saved.name}")
    if not rows.isStreaming:
        with as_input_error("Cannot read these rows"):
            warn_of_novelty(rows, saved.described[1], saved.table("feature_stats"))
    if not predictor.task.can_decide(predictor.threshold):
        log.warning("No threshold of %s met the run's rule, so `predicted` is NULL.", saved.name)
    if into is not None:
        with step(f"Scoring into {into}"):
            unmarked = _lacking_marks(lake, scored, into) if mode == "append" else []
            lake.write_dataset(storable(scored.drop(*unmarked))[0], into, mode)
    return scored


def load(model: str, lake: str | Path | Lake | None = None, *, database: str | None = None) -> TrainedModel:
    """A saved model, named as `RUN` or `RUN:MODEL`, as a `pyspark.ml` Transformer that adds what `predict` adds.

    It no longer needs the lake: it saves and loads with a Pipeline, and scores streams too. Raises InputError for an
    unknown run or model.
    """
    saved = saved_models(Lake(lake, database), [model])[model]
    return TrainedModel.of(saved.load(spark_session(saved.lake.root)), f"{saved.run_id}:{saved.name}")


def _lacking_marks(lake: Lake, scored: DataFrame, dataset: str) -> list[str]:
    """The marks that an existing dataset has no column for, as one that the first release wrote has none."""
    if not delta_log.check_intact(path := lake.tables.dataset_path(dataset)):
        return []
    stored = scored.sparkSession.read.format("delta").load(storage.for_spark(path)).columns
    if lacking := [name for name in MARKS if name not in stored]:
        log.warning("%s has no column %s, so `evaluate` will not know these rows' threshold.", dataset, lacking[0])
    return lacking
