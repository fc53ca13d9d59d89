"""A monitor's scored rows with their labels, under fixed column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, functions as F, types as T

from sparkeval.dataset.config import SourceConfig
from sparkeval.dataset.values import as_feature
from sparkeval.errors import InputError, listed
from sparkeval.evaluation.arguments import DECISIONS
from sparkeval.evaluation.inputs import numeric_column
from sparkeval.evaluation.tasks import task_for
from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.evaluation.vectors import elements_of
from sparkeval.lake import Lake
from sparkeval.metrics.counts import Units
from sparkeval.ml.features.steps import Feature
from sparkeval.monitoring.changes import Position
from sparkeval.monitoring.config import LabelsConfig
from sparkeval.sources.reading import read_source
from sparkeval.spark.columns import as_text, find, has_column
from sparkeval.spark.errors import as_input_error

WINDOW, SCORE, LABEL, LABEL_TEXT = "window", "score", "label", "label_text"
# Columns that are added to a user's own have names that those will not.
FILE, LABEL_FILES, MODEL_SCORE = "sparkeval_file", "sparkeval_label_files", "sparkeval_score"
OTHER_LABEL, KEY = "other_label", "key"


class Subject(NamedTuple):
    """What is watched. It is settled when the reference is frozen, so that every window is read alike.

    `scores` names one column, or one for each class. With two `classes`, the negative one is None. `threshold` is in
    the scores' `units`.
    """

    label: str
    classes: list[str | None]
    one_vs_rest: bool
    scores: list[str]
    units: Units
    threshold: float | None
    features: list[Feature]

    @property
    def task(self) -> TrainableTask:
        return task_for(len(self.classes))

    def score(self, frame: DataFrame) -> Column:
        """The score in the task's form. It is NULL if any part of it is missing."""
        if len(self.classes) == 2 and None in self.classes:
            score = numeric_column(frame, self.scores[0]).cast("double")
            return F.when(~F.isnan(score), score)
        if len(self.scores) > 1:
            scores = F.array(*(numeric_column(frame, name).cast("double") for name in self.scores))
        elif array := elements_of(frame, self.scores[0]):
            scores = array.values.cast("array<double>")
        else:
            raise InputError(f"With several classes, {self.scores[0]!r} must hold a probability for each of them.")
        is_whole = (F.size(F.array_compact(scores)) == len(self.classes)) & ~F.isnan(F.array_max(scores))
        return F.when(is_whole, scores if len(self.classes) > 2 else F.get(scores, 1))

    def feature_columns(self, frame: DataFrame) -> list[Column]:
        return [as_feature(each, *find_feature(frame, each.name)).alias(each.column) for each in self.features]

    def class_index(self) -> Column:
        """The index of a row's class, from LABEL_TEXT. With several classes it is -1 for any other label."""
        text = F.col(LABEL_TEXT)
        if None in self.classes:
            return (text == spelled(F.lit(self.classes[1]))).cast("int")
        return (F.array_position(F.array(*(spelled(F.lit(each)) for each in self.classes)), text) - 1).cast("int")


def find_feature(frame: DataFrame, name: str) -> tuple[Column, T.StructField]:
    """Like `find`, but a feature that `predict` renamed to make room for its own column is still found."""
    is_renamed = name.casefold() in DECISIONS and has_column(frame, f"input_{name}")
    return find(frame, f"input_{name}" if is_renamed else name)


def spelled(text: Column) -> Column:
    """One spelling for each label. Late labels often change type, as integers become floats when one is missing."""
    plain = F.when(text.rlike(r"^-?\d+\.0+$"), F.substring_index(text, ".", 1)).otherwise(text)
    return (
        F.when(text.isin("true", "True", "TRUE"), "1")
        .when(text.isin("false", "False", "FALSE"), "0")
        .when(text != "", plain)
    )


def label_text(frame: DataFrame, name: str) -> Column:
    values, field = find(frame, name)
    if not isinstance(field.dataType, T.AtomicType | T.NullType):
        raise InputError(f"Column {name!r} is {field.dataType.simpleString()}. A label is one value per row.")
    if isinstance(field.dataType, T.IntegralType | T.BooleanType):
        return values.cast("long").cast("string")
    return spelled(as_text(values, field.dataType))


def opened(config: SourceConfig, at: Position, lake: Lake) -> DataFrame:
    """A source's rows as they are at a position, with the name of each one's data FILE if it is a Delta table."""
    frame = read_source(config.source, lake, version=at.version, options=config.read).frame
    frame = frame.withColumn(FILE, F.lit("") if at.version is None else frame.metadataColumn("_metadata")["file_name"])
    with as_input_error(f"Cannot keep the rows where {config.where}"):
        return frame.where(config.where) if config.where else frame


@dataclass(frozen=True)
class LateLabels:
    """The table that labels arrive in, with its column `label`."""

    config: LabelsConfig
    rows: DataFrame
    label: str

    def keys(self, frame: DataFrame) -> list[Column]:
        """A frame's columns to join on."""
        return [find(frame, name)[0].alias(key) for name, key in zip(self.config.on, self.key_names, strict=True)]

    @property
    def key_names(self) -> list[str]:
        return [f"{KEY}{number}" for number in range(len(self.config.on))]

    def joined(self, rows: DataFrame, are_few: bool) -> DataFrame:
        """The rows, which have their `keys`, with LABEL_TEXT, LABEL_FILES, and any OTHER_LABEL of the same id.

        If they `are_few`, their ids are sent to the labels, so that the other labels are not shuffled.
        """
        text, names = F.col(LABEL_TEXT), self.key_names
        known = self.rows.select(*self.keys(self.rows), label_text(self.rows, self.label).alias(LABEL_TEXT), FILE)
        known = known.where(text.isNotNull())
        known = known.join(F.broadcast(rows.select(*names)), names, "semi") if are_few else known
        by_id = known.groupBy(*names).agg(F.collect_set(F.struct(LABEL_TEXT, FILE)).alias("found"))
        labels = F.col("found")[LABEL_TEXT]
        least, greatest = F.array_min(labels), F.array_max(labels)
        columns = (
            least.alias(LABEL_TEXT),
            F.nullif(greatest, least).alias(OTHER_LABEL),
            F.col("found")[FILE].alias(LABEL_FILES),
        )
        return rows.join(by_id.select(*names, *columns), names, "left")

    def conflict(self, joined: DataFrame) -> InputError:
        """The error that shows some ids that have two labels."""
        found = joined.where(F.col(OTHER_LABEL).isNotNull()).select(*self.key_names, LABEL_TEXT, OTHER_LABEL)
        shown = [f"{listed(row[:-2])} has {row[-2]!r} and {row[-1]!r}" for row in found.distinct().head(5)]
        return InputError(
            f"In {self.config.source}, some values of {listed(self.config.on)} have two different labels: "
            f"{'; '.join(shown)}. Keep one label for each."
        )


def refuse_other_labels(subject: Subject, found: Sequence[str]) -> None:
    """Raise InputError unless these distinct labels, as `spelled`, suit the classes."""
    known = {str(each).removesuffix(".0") for each in subject.classes if each is not None}
    known |= {{"true": "1", "false": "0"}.get(each.lower(), each) for each in known}
    others, holds = sorted(set(found) - known), f"The label {subject.label!r} holds {listed(sorted(found))}"
    if None not in subject.classes and others:
        raise InputError(f"{holds}, but there are scores only for {listed(subject.classes)}.")
    if len(others) > 1 and not subject.one_vs_rest:
        raise InputError(
            f"{holds}, and the positive one is {subject.classes[1]!r}, so there can be only one other. "
            "Fix the labels or `positive`, or set `one_vs_rest`."
        )
