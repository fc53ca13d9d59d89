"""Build a run's dataset from a source: label the rows, split them, cache them, and choose the features."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pandas as pd
from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame, functions as F
from pyspark.sql.types import NumericType, StringType, TimestampType

from sparkeval.credentials import without_secrets
from sparkeval.dataset import split
from sparkeval.dataset.candidates import candidate_features, leaf_fields
from sparkeval.dataset.config import DatasetConfig
from sparkeval.dataset.entities import group_key, with_group
from sparkeval.dataset.identifiers import saved_indexes
from sparkeval.dataset.labels import TARGET, Classes, classes_of, cut_at_median, median_classes
from sparkeval.dataset.rows import FOLD, LABEL, LABEL_TEXT, NEVER_HELD_OUT, ROW_ID, WEIGHT, Dataset
from sparkeval.dataset.screening import screen
from sparkeval.dataset.survey import LabelSurvey, refuse_repeated_ids, survey
from sparkeval.dataset.values import TIME_TYPES, as_feature, as_number, reject_malformed_numbers
from sparkeval.errors import MOST_LISTED, InputError, listed
from sparkeval.evaluation.slices import AskedSlices, resolve_slices
from sparkeval.ml.features import packing
from sparkeval.ml.features.statistics import FeatureStats, feature_stats
from sparkeval.ml.features.steps import Feature
from sparkeval.progress import log, step
from sparkeval.spark.columns import as_text, find
from sparkeval.spark.errors import as_input_error
from sparkeval.spark.frames import cached, persist, release


@contextmanager
def cached_dataset(source: DataFrame, config: DatasetConfig, asked: AskedSlices | None = None) -> Iterator[Dataset]:
    """The source as the config describes it, cached until the block ends. Raises InputError if it is unusable."""
    unreadable = f"Cannot use the rows of {without_secrets(config.data.source)}"
    with ExitStack() as caches:
        with step("Splitting the rows"), as_input_error(unreadable):
            config = with_group(source, config)
            features, notes = candidate_features(source, config.grouped_by(config.split.group or None))
            notes |= {name: "the split's group" for name in notes if name == config.split.group}
            reject_malformed_numbers(source, features)
            with_role = [config.data.label, config.data.id, config.data.weight, config.split.group]
            slices, slice_columns = resolve_slices(source, asked or AskedSlices(), with_role)
            features = packing.with_slots(features)
            columns = packing.as_columns({each: as_feature(each, *find(source, each.name)) for each in features})
            values = [value.alias(name) for name, value in columns.items()]
            # Roles go last: Spark's optimiser copies the row's hash for every subset of the columns renamed after it.
            named = source.select(*values, *slice_columns, *_role_columns(source, config, features))
            if packing.PACKED in columns:
                # Spark is slow to plan and to read thousands of columns, so it does that only once.
                named = cached(named)
                caches.callback(release, named)
                if not config.data.id:
                    named = named.withColumn(split.CONTENT, F.xxhash64(split.CONTENT, packing.PACKED))
            surveyed = survey(named, features, config)
            frame, classes = _split(named.where(F.col(LABEL_TEXT).isNotNull()), surveyed, source, config)
        persist(frame, caches, StorageLevel.MEMORY_AND_DISK_DESER)
        features = surveyed.features
        with step("Looking at the features"):
            with as_input_error(unreadable):
                counts = _class_counts(frame, classes, config)
            stats = feature_stats(frame.where(F.col(FOLD).isNotNull()), features) if features else FeatureStats({}, {})
            dataset = Dataset(frame, config, classes, features, slices, counts, stats, notes, surveyed.unlabelled)
            dataset = _screened(dataset, source)
        if surveyed.unlabelled:
            log.warning("Left out %s rows with no label", f"{surveyed.unlabelled:,}")
        yield replace(dataset, image=_image_feature(dataset, config.data.image))


def _role_columns(source: DataFrame, config: DatasetConfig, features: Sequence[Feature]) -> list[Column]:
    """The label, weight, id, group and time columns, under their internal names."""

    def number(name: str, role: str) -> Column:
        value, field = find(source, name)
        if not isinstance(field.dataType, NumericType):
            raise InputError(f"{role} needs numbers, but {name!r} holds {field.dataType.simpleString()}.")
        return as_number(value, field.dataType)

    data = config.data
    label, field = find(source, data.label)
    label = as_text(label, field.dataType)
    roles = {LABEL_TEXT: label}
    if data.cut:
        # The median is not known until the rows are split, so until then all rows count as one class.
        roles = {LABEL_TEXT: F.when(label.isNotNull(), ""), TARGET: number(data.label, "A median cut")}
    roles[WEIGHT] = number(data.weight, "A weight") if data.weight else F.lit(1.0)
    if data.id:
        roles[ROW_ID] = find(source, data.id)[0].cast("string")
    else:
        # Packed numbers are added to the hash later, as one array.
        roles[split.CONTENT] = split.content_hash(source, {each.name for each in features if each.slot is not None})
    if config.split.group:
        roles[split.GROUP] = group_key(source, config.split.group)
    if config.split.time:
        roles[split.TIME] = _time_column(source, config.split.time)
    return [value.alias(name) for name, value in roles.items()]


def _time_column(source: DataFrame, name: str) -> Column:
    value, field = find(source, name)
    kind = field.dataType
    if isinstance(kind, StringType):
        # Tables are often partitioned on a date that is held as text.
        return F.coalesce(as_number(value, kind), as_number(value.try_cast("timestamp"), TimestampType()))
    if not isinstance(kind, (NumericType, *TIME_TYPES)):
        raise InputError(f"A time split needs dates, times or numbers, but {name!r} holds {kind.simpleString()}.")
    return as_number(value, kind)


def _split(
    frame: DataFrame, surveyed: LabelSurvey, source: DataFrame, config: DatasetConfig
) -> tuple[DataFrame, list[str]]:
    data = config.data
    if data.cut:
        classes = Classes(median_classes(data), {0: surveyed.rows}, F.lit(0.0))
    else:
        classes = classes_of(surveyed.labels, find(source, data.label)[1].dataType, data)
    if data.id:
        refuse_repeated_ids(frame, data.id)
    partitions = split.partitions_for(surveyed.rows, sum(feature.size for feature in surveyed.features))
    frame = split.keyed(frame.withColumn(LABEL, classes.index), config.seed, partitions)
    if config.split.time:
        frame = split.split_time(frame, surveyed.rows, surveyed.spans[split.TIME], config.split, partitions)
    elif config.split.group:
        frame = split.split_groups(frame, classes.counts, config.split, config.seed, partitions)
    else:
        frame = split.split_rows(frame, classes.counts, config.split, partitions)
    if data.cut:
        frame = cut_at_median(frame, surveyed.spans[TARGET], data, partitions)
    return frame, classes.names


def _class_counts(frame: DataFrame, classes: list[str], config: DatasetConfig) -> pd.DataFrame:
    """Rows by fold and class. Raises InputError if a model would lack a class, or a fold be empty."""
    folds = config.split.folds
    found = frame.groupBy(F.coalesce(FOLD, F.lit(folds)), LABEL).agg(F.count("*"), F.max(WEIGHT))
    cells = pd.DataFrame(found.collect(), columns=[FOLD, LABEL, "rows", WEIGHT])
    table = cells.pivot(index=FOLD, columns=LABEL, values="rows")
    table = table.reindex(range(NEVER_HELD_OUT, folds + 1), columns=range(len(classes)))
    counts = table.fillna(0).astype(int).set_axis(classes, axis="columns")
    held_out, test = counts.iloc[1:-1], counts.iloc[-1]
    units = "groups" if config.split.group else "distinct times" if config.split.time else "rows"
    if not test.any() or not held_out.any(axis="columns").all():
        raise InputError(
            f"There are too few {units} for a test set and {folds} folds. Change test or folds in [split]."
        )
    always_seen = counts.iloc[0] > 0 if config.split.time else (held_out > 0).sum(axis=0) > 1
    if rare := [name for name in classes if not always_seen[name]]:
        where = "is not in the earliest period" if config.split.time else f"is in fewer than two training {units}"
        raise InputError(
            f"The class {listed(rare)} {where}, so a fold's model would never see it. "
            "Gather more of it, or leave it out with `where` under [data]."
        )
    with_weight = set(cells[LABEL][(cells[FOLD] < folds) & (cells[WEIGHT] > 0)])
    if weightless := [name for index, name in enumerate(classes) if index not in with_weight]:
        raise InputError(f"The weight {config.data.weight!r} is 0 in every training row of class {listed(weightless)}.")
    if scarce := [name for name in classes if not held_out[name].all()]:
        log.warning("Some folds have no rows of class %s, so some of their metrics are undefined", listed(scarce))
    if untested := [name for name in classes if not test[name]]:
        log.warning("No test row is of class %s", listed(untested))
    return counts


def _screened(dataset: Dataset, source: DataFrame) -> Dataset:
    """The dataset without the features that screening rejects, and with its notes added."""
    dates = {name for name, field in leaf_fields(source.schema) if isinstance(field.dataType, TIME_TYPES)}
    left_out, cautions = screen(dataset, dates, saved_indexes(source.columns))
    for reason in dict.fromkeys(left_out.values()):
        log.warning("Left out %s: %s", listed(name for name, why in left_out.items() if why == reason), reason)
    for name, caution in cautions.items():
        log.warning("%r %s", name, caution)
    kept = [feature for feature in dataset.features if feature.name not in left_out]
    if not kept:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list((left_out | dataset.notes).items())[:MOST_LISTED])
        raise InputError(f"No column is left to learn from ({reasons}).")
    frame, kept = packing.keeping(dataset.frame, dataset.features, kept)
    return replace(dataset, frame=frame, features=kept, notes=dataset.notes | left_out | cautions)


def _image_feature(dataset: Dataset, name: str | None) -> Feature | None:
    if name is None:
        return None
    for feature in dataset.features:
        square = feature.kind == "array" and math.isqrt(feature.size) ** 2 == feature.size
        if square and feature.name.casefold() == name.casefold():
            return feature
    raise InputError(f"image = {name!r} must name a feature whose arrays hold a square number of pixels.")
