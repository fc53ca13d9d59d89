"""Read a monitor's reference: rows that its config names, or else those of its saved model's run."""

from pyspark.sql import DataFrame, functions as F

from sparkeval.errors import InputError
from sparkeval.evaluation.labels import MOST_CLASSES
from sparkeval.experiment.deployed import SavedModel
from sparkeval.experiment.trained_rows import WAS_TRAINED_ON, with_trained_flag
from sparkeval.metrics.drift import LEAST_LABELLED
from sparkeval.metrics.intervals import FEWEST_ROWS
from sparkeval.monitoring.changes import position
from sparkeval.monitoring.config import ReferenceConfig
from sparkeval.monitoring.labels import HAS_TWO_LABELS, LABEL_CODE, label_code
from sparkeval.monitoring.reading import Sources
from sparkeval.monitoring.reference import Reference, frozen
from sparkeval.monitoring.settling import first_subject, with_observed
from sparkeval.monitoring.subject import LABEL, MODEL_SCORE, SCORE, Subject
from sparkeval.progress import step
from sparkeval.spark.columns import has_column
from sparkeval.spark.errors import as_input_error


def reference_of(sources: Sources, earlier: Reference | None) -> Reference:
    """The `earlier` reference if there is one, and else a new one. Raises InputError if that is empty.

    One that was frozen before half of its labels had come is frozen again when their number has doubled.
    """
    config, model = sources.config.reference, sources.model
    if earlier and (not config or earlier.labelled >= LEAST_LABELLED * sum(earlier.counts[0])):
        return earlier
    with step("Freezing the reference"):
        subject = first_subject(sources)
        if config:
            frame, holder, rows = _named_rows(sources, config, subject)
            if earlier and rows.dropna(subset=[SCORE, LABEL_CODE]).count() < 2 * max(earlier.labelled, FEWEST_ROWS):
                return earlier
            scores = features = sources.kept(rows)
            if sources.labels and HAS_TWO_LABELS in scores.columns and not scores.where(HAS_TWO_LABELS).isEmpty():
                raise sources.labels.conflict(scores)
        else:
            assert model
            frame, holder, (scores, features) = sources.scored, None, _rows_of_run(sources, model, subject)
        codes = (
            [code for (code,) in scores.select(LABEL_CODE).dropna().distinct().head(MOST_CLASSES + 1)] if config else []
        )
        subject = with_observed(subject, scores, codes, frame, model)
        sources.refuse_other_labels(subject, codes, holder)
        name = "probability" if len(subject.scores) > 1 or subject.scores == [MODEL_SCORE] else subject.scores[0]
        are_named = sources.config.data.features is not None or model is not None
        return frozen(subject, scores.withColumn(LABEL, subject.class_index()), features, name, are_named)


def _named_rows(
    sources: Sources, config: ReferenceConfig, subject: Subject
) -> tuple[DataFrame, DataFrame | None, DataFrame]:
    """The reference's own frame, that again if it holds its own labels, and its narrowed rows with their labels."""
    with as_input_error("Cannot read the reference"):
        own = config.source and sources.opened(config, position(config, sources.lake))
        frame = own or sources.scored.where(str(config.where))
    labels = None if config.source and has_column(frame, subject.label) else sources.labels
    rows = sources.narrowed(frame, subject, [], labels)
    if labels is None:
        return frame, frame, rows
    return frame, None, labels.joined(sources.kept(rows), are_cached=True)


def _rows_of_run(sources: Sources, model: SavedModel, subject: Subject) -> tuple[DataFrame, DataFrame]:
    """The model's scores on its run's test rows, since it flatters the others, and its training rows' features."""
    if model.config["data"]["cut"]:
        raise InputError(f"The run {model.run_id} cut its label at the median, so give a [reference] with such labels.")
    try:
        flagged = with_trained_flag(model.training_source(), {model.run_id: model})
    except InputError as error:
        raise InputError(f"Give a [reference], since the rows of the run {model.run_id} are gone. {error}") from error
    trained = flagged.where(WAS_TRAINED_ON)
    features = (flagged if trained.isEmpty() else trained).select(F.lit(0), *subject.feature_columns(flagged))
    tested = sources.with_model_score(flagged.where(~F.col(WAS_TRAINED_ON)), subject._replace(scores=[MODEL_SCORE]))
    scores = tested.select(
        F.col(MODEL_SCORE).alias(SCORE), label_code(tested, model.config["data"]["label"]).alias(LABEL_CODE)
    )
    return sources.kept(scores), sources.kept(features)
