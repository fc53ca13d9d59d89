"""Labels as codes, and the table that they arrive in late. Spark joins and groups numbers far faster than text."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, functions as F, types as T

from sparkeval.errors import InputError, listed
from sparkeval.monitoring.config import LabelsConfig
from sparkeval.spark.columns import as_text, find, text_without_zero_fraction, without_zero_fraction

LABEL_CODE, HAS_TWO_LABELS, LABEL_FILE = "label_code", "has_two_labels", "label_file"
# The code of the name of a row's data file. This is added to a user's own columns, so it has a name that they will not.
FILE = "sparkeval_file"
# Late labels often change type, so neither these spellings nor a zero fraction make a difference.
BOOLEANS = {"1": ("true", "True", "TRUE"), "0": ("false", "False", "FALSE")}
# Up to this many ids are sent to every task, where that saves shuffling a large table.
MOST_BROADCAST_IDS = 3_000_000


def code_of(text: str) -> int:
    """The same as Spark's `crc32`."""
    return zlib.crc32(text.encode())


def code_of_label(label: str) -> int:
    as_number = (number for number, words in BOOLEANS.items() if label in words)
    return code_of(next(as_number, text_without_zero_fraction(label)))


def label_code(frame: DataFrame, name: str) -> Column:
    """What `code_of_label` gives for each row's label, or NULL if that is missing or empty."""
    values, field = find(frame, name)
    if not isinstance(field.dataType, T.AtomicType | T.NullType):
        raise InputError(f"Column {name!r} is {field.dataType.simpleString()}. A label is one value per row.")
    if isinstance(field.dataType, T.IntegralType | T.BooleanType):
        return F.crc32(values.cast("long").cast("string"))
    text = as_text(values, field.dataType)
    spelled = F.when(text == "", None)
    for number, words in BOOLEANS.items():
        spelled = spelled.when(text.isin(*words), number)
    return F.crc32(spelled.otherwise(without_zero_fraction(text)))


def labels_with(frame: DataFrame, name: str, codes: Collection[int]) -> list[str]:
    """The labels that have these codes, for a message."""
    values = find(frame, name)[0].cast("string")
    return sorted(
        text for (text,) in frame.where(label_code(frame, name).isin(*codes)).select(values).distinct().collect()
    )


@dataclass(frozen=True)
class LateLabels:
    """The `rows` that labels arrive in, under the column `label`."""

    config: LabelsConfig
    rows: DataFrame
    label: str

    @property
    def key_names(self) -> list[str]:
        return [f"key{number}" for number in range(len(self.config.on))]

    def keys(self, frame: DataFrame) -> list[Column]:
        """A frame's columns to join on."""
        return [find(frame, name)[0].alias(key) for name, key in zip(self.config.on, self.key_names, strict=True)]

    def joined(self, rows: DataFrame, are_cached: bool) -> DataFrame:
        """The rows, which have their `keys`, with LABEL_CODE, HAS_TWO_LABELS, and a LABEL_FILE that has their label.

        If they `are_cached`, the other rows' labels are left out first, so that those are not shuffled.
        """
        code, names = F.col(LABEL_CODE), self.key_names
        known = self.rows.select(
            *self.keys(self.rows), label_code(self.rows, self.label).alias(LABEL_CODE), FILE
        ).dropna()
        known = self.matching(known, rows) if are_cached else known
        figures = (
            F.min(code).alias(LABEL_CODE),
            (F.min(code) < F.max(code)).alias(HAS_TWO_LABELS),
            F.min(FILE).alias(LABEL_FILE),
        )
        return rows.join(known.groupBy(*names).agg(*figures).hint("shuffle_hash"), names, "left")

    def matching(self, frame: DataFrame, others: DataFrame) -> DataFrame:
        """The frame's rows whose `keys` are also those of one of the `others`, which are read twice."""
        names, others = self.key_names, others.select(*self.key_names)
        found = others.agg(F.count("*"), *(F.array(F.min(name), F.max(name)) for name in names)).collect()[0]
        for name, ends in zip(names, found[1:], strict=True):
            # Where ids grow with time, this lets Delta skip most of the files. Types that differ may sort differently.
            kinds = frame.schema[name].dataType, others.schema[name].dataType
            if all(isinstance(kind, T.IntegralType) for kind in kinds) or all(kind == T.StringType() for kind in kinds):
                frame, others = (each.where(F.col(name).between(*ends)) for each in (frame, others))
        return frame.join(F.broadcast(others) if found[0] <= MOST_BROADCAST_IDS else others, names, "semi")

    def conflict(self, joined: DataFrame) -> InputError:
        """The error that shows some ids that have two labels."""
        some, names = joined.where(HAS_TWO_LABELS).select(*self.key_names).distinct().limit(5), self.key_names
        given = self.rows.select(*self.keys(self.rows), find(self.rows, self.label)[0].cast("string").alias("label"))
        found = given.join(F.broadcast(some), names, "semi").groupBy(*names).agg(F.array_sort(F.collect_set("label")))
        shown = [f"{listed(row[:-1])} has {' and '.join(map(repr, row[-1][:3]))}" for row in sorted(found.collect())]
        return InputError(
            f"In {self.config.source}, some values of {listed(self.config.on)} have two different labels: "
            f"{'; '.join(shown)}. Keep one label for each."
        )


def suit(classes: Sequence[str | None], one_vs_rest: bool, codes: Collection[int]) -> bool:
    """Whether these distinct labels are the classes, where None stands for one other label, or for all others."""
    others = set(codes) - {code_of_label(each) for each in classes if each is not None}
    return not others or (None in classes and (one_vs_rest or len(others) == 1))
