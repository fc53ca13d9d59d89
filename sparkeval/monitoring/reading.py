"""Read a monitor's sources: the scored rows and their late labels."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.dataset.config import SourceConfig
from sparkeval.errors import InputError, listed
from sparkeval.evaluation.slices import AskedSlices, Slices, resolve_slices
from sparkeval.evaluation.tasks.binary import positive_probability
from sparkeval.experiment.deployed import SavedModel
from sparkeval.lake import Lake
from sparkeval.monitoring.changes import Position
from sparkeval.monitoring.config import MonitorConfig
from sparkeval.monitoring.labels import FILE, LABEL_CODE, LateLabels, label_code, labels_with, suit
from sparkeval.monitoring.subject import FEATURES_HASH, LABEL, MODEL_SCORE, SCORE, WINDOW, Subject
from sparkeval.monitoring.windows import Calendar
from sparkeval.sources.reading import read_source
from sparkeval.spark.errors import as_input_error
from sparkeval.spark.frames import cached, release


class WindowRows(NamedTuple):
    """Some windows' rows: `labelled` with their labels, slices and a hash of their features, and `wide` with those."""

    labelled: DataFrame
    wide: DataFrame
    slices: Slices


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

    @property
    def label(self) -> str:
        return self.config.data.label or str(self.model and self.model.config["data"]["label"])

    @cached_property
    def scored(self) -> DataFrame:
        return self.opened(self.config.data, self.positions[0])

    @cached_property
    def labels(self) -> LateLabels | None:
        config = self.config.labels
        return LateLabels(config, self.opened(config, self.positions[1]), self.label) if config else None

    def opened(self, config: SourceConfig, at: Position) -> DataFrame:
        """A source's rows as they are at a position, with their FILE if it is a Delta table."""
        frame = read_source(config.source, self.lake, version=at.version, options=config.read).frame
        name = F.lit("") if at.version is None else frame.metadataColumn("_metadata")["file_name"]
        with as_input_error(f"Cannot keep the rows where {config.where}"):
            return frame.withColumn(FILE, F.crc32(name)).where(config.where or "true")

    def windows(self, subject: Subject, keys: Collection[int] | None) -> WindowRows:
        """The rows of these windows, or of all. The features stay out of the join, which they would slow."""
        frame, key = self.scored, self.calendar.key(self.scored)
        frame = frame if keys is None else frame.where(self.calendar.near(frame, keys) & key.isin(*keys))
        slices, columns = resolve_slices(frame, AskedSlices(self.config.evaluate.by), [subject.label])
        wide = self.narrowed(frame, subject, [key.alias(WINDOW), *columns], self.labels)
        # The rows are read twice. A model is too slow for that, and only Delta is sure to stay as it was.
        if keys is not None or self.positions[0].version is None or subject.scores == [MODEL_SCORE]:
            wide = self.kept(wide)
        features = [F.col(each.column) for each in subject.features]
        # Spark's hash skips NULLs, so their positions are hashed too.
        hashed = F.xxhash64(F.lit(0), *features, *(each.isNull() for each in features))
        narrow = wide.withColumn(FEATURES_HASH, hashed).drop(*features)
        if self.labels:
            narrow = self.labels.joined(narrow, are_cached=keys is not None)
        return WindowRows(self.kept(narrow.withColumn(LABEL, subject.class_index())), wide, slices)

    def narrowed(
        self, frame: DataFrame, subject: Subject, others: list[Column], labels: LateLabels | None
    ) -> DataFrame:
        """SCORE, FILE, the features and the `others`, with the keys to the `labels` or else their own LABEL_CODE."""
        frame = self.with_model_score(frame, subject)
        label = labels.keys(frame) if labels else [label_code(frame, subject.label).alias(LABEL_CODE)]
        return frame.select(subject.score(frame).alias(SCORE), FILE, *subject.feature_columns(frame), *others, *label)

    def with_model_score(self, frame: DataFrame, subject: Subject) -> DataFrame:
        """The rows with the saved model's probabilities, if they lack scores of their own."""
        if subject.scores != [MODEL_SCORE] or not self.model:
            return frame
        predictor = self.model.load(frame.sparkSession)
        scored = predictor.with_score(frame, MODEL_SCORE)
        return scored.withColumn(MODEL_SCORE, positive_probability(F.col(MODEL_SCORE), predictor.units))

    def refuse_other_labels(self, subject: Subject, codes: Collection[int], holder: DataFrame | None = None) -> None:
        """Raise InputError unless the labels with these codes suit the classes. `holder` has them, if it is given."""
        if suit(subject.classes, subject.one_vs_rest, codes):
            return
        holder = holder or (self.labels.rows if self.labels else self.scored)
        holds = f"The label {subject.label!r} holds {listed(labels_with(holder, subject.label, codes))}"
        if None not in subject.classes:
            raise InputError(f"{holds}, but there are scores only for {listed(subject.classes)}.")
        raise InputError(
            f"{holds}, and the positive one is {subject.classes[1]!r}, so there can be only one other. "
            "Fix the labels, or set `positive` or `one_vs_rest` under [data]."
        )

    def kept(self, rows: DataFrame) -> DataFrame:
        """The rows, cached on disk until the refresh ends."""
        kept = cached(rows, on_disk=True)
        self.cleanup.callback(release, kept)
        return kept
