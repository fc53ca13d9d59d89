"""Read a monitor's sources: the scored rows, their late labels, and the reference."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.dataset.config import SourceConfig
from sparkeval.errors import InputError
from sparkeval.evaluation.slices import AskedSlices, Slices, resolve_slices
from sparkeval.evaluation.tasks.binary import positive_probability
from sparkeval.experiment.deployed import SavedModel
from sparkeval.experiment.trained_rows import WAS_TRAINED_ON, with_trained_flag
from sparkeval.lake import Lake
from sparkeval.monitoring.changes import Position, position
from sparkeval.monitoring.config import MonitorConfig
from sparkeval.monitoring.reference import Reference, frozen
from sparkeval.monitoring.rows import (
    FILE,
    LABEL,
    LABEL_TEXT,
    MODEL_SCORE,
    OTHER_LABEL,
    SCORE,
    WINDOW,
    LateLabels,
    Subject,
    label_text,
    opened,
    refuse_other_labels,
)
from sparkeval.monitoring.settling import first_subject, with_observed
from sparkeval.monitoring.survey import MOST_BROADCAST_IDS
from sparkeval.monitoring.windows import Calendar
from sparkeval.spark.columns import has_column
from sparkeval.spark.errors import as_input_error
from sparkeval.spark.frames import cached, release


@dataclass(frozen=True)
class Sources:
    """A monitor's sources at fixed `positions`: that of the scores, and of any labels. `cleanup` frees cached rows."""

    config: MonitorConfig
    lake: Lake
    model: SavedModel | None
    positions: list[Position]
    cleanup: ExitStack

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.config.data.time, self.config.data.every, self.config.data.timezone)

    @cached_property
    def scored(self) -> DataFrame:
        return opened(self.config.data, self.positions[0], self.lake)

    @cached_property
    def labels(self) -> LateLabels | None:
        if not (config := self.config.labels):
            return None
        label = self.config.data.label or (self.model.config["data"]["label"] if self.model else "")
        return LateLabels(config, opened(config, self.positions[1], self.lake), label)

    def windows(self, subject: Subject, keys: Collection[int] | None) -> tuple[DataFrame, Slices]:
        """The narrowed rows of these windows, or of all, and their slices."""
        frame, key = self.scored, self.calendar.key(self.scored)
        frame = frame if keys is None else frame.where(self.calendar.near(frame, keys) & key.isin(*keys))
        slices, columns = resolve_slices(frame, AskedSlices(self.config.evaluate.by), [subject.label])
        rows = self._narrowed(frame, subject, [key.alias(WINDOW), *columns], self.labels, is_part=keys is not None)
        return rows.withColumn(LABEL, subject.class_index()), slices

    def freeze(self) -> Reference:
        """Read the reference, and count it. Raises InputError if it is empty."""
        subject, config = first_subject(self.config, self.scored, self.model), self.config.reference
        if config:
            frame = self._reference_rows(config)
            joins = not (config.source and has_column(frame, subject.label))
            scores = features = self.kept(
                self._narrowed(frame, subject, [], self.labels if joins else None, is_part=True)
            )
            if self.labels and joins and not scores.where(F.col(OTHER_LABEL).isNotNull()).isEmpty():
                raise self.labels.conflict(scores)
        else:
            frame, (scores, features) = self.scored, self._of_training(subject)
        subject = with_observed(subject, scores, frame, self.model)
        if config:
            refuse_other_labels(
                subject, [text for (text,) in scores.select(LABEL_TEXT).dropna().distinct().head(1_001)]
            )
        name = "probability" if len(subject.scores) > 1 or subject.scores == [MODEL_SCORE] else subject.scores[0]
        return frozen(subject, scores.withColumn(LABEL, subject.class_index()), features, name)

    def _reference_rows(self, config: SourceConfig) -> DataFrame:
        if config.source:
            return opened(config, position(config, self.lake), self.lake)
        with as_input_error(f"Cannot keep the reference's rows where {config.where}"):
            return self.scored.where(str(config.where))

    def _of_training(self, subject: Subject) -> tuple[DataFrame, DataFrame]:
        """The model's scores on its run's test rows, since it flatters the others, and its training rows' features."""
        assert self.model
        try:
            source = self.model.training_source()
        except InputError as error:
            raise InputError(
                f"Give a [reference], since {self.config.model}'s training rows are gone. {error}"
            ) from error
        flagged = with_trained_flag(source, {self.model.run_id: self.model})
        trained = flagged.where(WAS_TRAINED_ON)
        features = self.kept(
            (flagged if trained.isEmpty() else trained).select(F.lit(0), *subject.feature_columns(flagged))
        )
        tested = self._with_model_score(flagged.where(~F.col(WAS_TRAINED_ON)), subject._replace(scores=[MODEL_SCORE]))
        label = label_text(tested, self.model.config["data"]["label"])
        scores = tested.select(F.col(MODEL_SCORE).alias(SCORE), label.alias(LABEL_TEXT))
        return self.kept(scores), features

    def _narrowed(
        self, frame: DataFrame, subject: Subject, others: list[Column], labels: LateLabels | None, is_part: bool
    ) -> DataFrame:
        frame = self._with_model_score(frame, subject)
        columns = [subject.score(frame).alias(SCORE), *subject.feature_columns(frame), *others, F.col(FILE)]
        if labels is None:
            return frame.select(*columns, label_text(frame, subject.label).alias(LABEL_TEXT))
        rows = frame.select(*columns, *labels.keys(frame))
        return labels.joined(rows, are_few=is_part and frame.count() <= MOST_BROADCAST_IDS)

    def _with_model_score(self, frame: DataFrame, subject: Subject) -> DataFrame:
        """The rows with the saved model's probabilities, if they lack scores of their own."""
        if subject.scores != [MODEL_SCORE] or not self.model:
            return frame
        predictor = self.model.load(frame)
        scored = predictor.with_score(frame, MODEL_SCORE)
        return scored.withColumn(MODEL_SCORE, positive_probability(F.col(MODEL_SCORE), predictor.units))

    def kept(self, rows: DataFrame) -> DataFrame:
        """The rows, cached on disk until the refresh ends."""
        kept = cached(rows, on_disk=True)
        self.cleanup.callback(release, kept)
        return kept
