"""Write a table under `datasets/`. It keeps the user's column names, and loses rows only on an explicit overwrite."""

import re
from typing import Any

from pyspark.sql import DataFrame, types as T

from sparkeval import storage
from sparkeval.errors import InputError, listed
from sparkeval.lake import delta_log
from sparkeval.lake.lake import Lake
from sparkeval.lake.names import sql_name
from sparkeval.lake.writing import delta_defaults, execute, in_sql, require_delta
from sparkeval.progress import log
from sparkeval.spark.columns import column, distinct_names, nested_fields
from sparkeval.spark.errors import as_input_error

NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()=\n\t]")
INTEGER_TYPES = ("tinyint", "smallint", "int", "bigint")
WIDENINGS = (("float", "double"), ("date", "timestamp"))
EXACT_IN_A_DOUBLE = 2**53
IN_SECONDS = {"comment": "A duration, in seconds", "sparkeval.unit": "seconds"}
EXACT_SECONDS = T.DecimalType(24, 6)


def storable(frame: DataFrame) -> tuple[DataFrame, list[str]]:
    """The frame with distinct column names and with durations as seconds, and the notes that were logged about that."""
    notes: list[str] = []
    frame = frame.toDF(*distinct_names(frame.columns, notes))
    for field in frame.schema:
        stored = _field_with_durations_as(field, T.DoubleType())
        if stored != field:
            value = column(field.name)
            for kind in (T.DayTimeIntervalType(), EXACT_SECONDS, T.DoubleType()):
                value = value.cast(_with_durations_as(kind, field.dataType))
            frame = frame.withColumns({field.name: value.alias(field.name, metadata=stored.metadata)})
            notes.append(f"Stored the durations in {field.name!r} as seconds.")
    for note in notes:
        log.warning("%s", note)
    return frame, notes


def is_duration(field: T.StructField) -> bool:
    """Whether the column holds durations, either in Spark's own type or as the seconds that a dataset stores."""
    return isinstance(field.dataType, T.DayTimeIntervalType) or "sparkeval.unit" in field.metadata


def _field_with_durations_as(field: T.StructField, new: T.DataType) -> T.StructField:
    unit: dict[str, Any] = IN_SECONDS if isinstance(field.dataType, T.DayTimeIntervalType) else {}
    return T.StructField(field.name, _with_durations_as(new, field.dataType), field.nullable, unit | field.metadata)


def _with_durations_as(new: T.DataType, kind: T.DataType) -> T.DataType:
    if isinstance(kind, T.StructType):
        return T.StructType([_field_with_durations_as(field, new) for field in kind])
    if isinstance(kind, T.ArrayType):
        return T.ArrayType(_with_durations_as(new, kind.elementType), kind.containsNull)
    if isinstance(kind, T.MapType):
        return T.MapType(kind.keyType, _with_durations_as(new, kind.valueType), kind.valueContainsNull)
    return new if isinstance(kind, T.DayTimeIntervalType) else kind


def write_dataset(lake: Lake, frame: DataFrame, name: str, mode: str) -> None:
    path = lake.tables.dataset_path(name)
    # Delta does not store a column that has no type.
    untyped = [field.name for field in frame.schema if field.dataType == T.NullType()]
    frame = frame.withColumns({name: column(name).cast("string") for name in untyped}) if untyped else frame
    spark = frame.sparkSession
    require_delta(lake, spark)
    with as_input_error(f"Cannot write the table {name!r}"), lake.files.lock(f"dataset-{name.lower()}"):
        lake.check_dataset(name, mode)
        exists = delta_log.check_intact(path) if mode == "append" else delta_log.is_delta(path)
        with delta_defaults(spark):
            if not exists:
                _create(frame, path)
                if mode == "append":
                    log.warning("There was no table %r to append to, so it is new.", name)
            elif mode == "append":
                columns = spark.read.format("delta").load(storage.for_spark(path)).schema
                _cast_to_table(frame, columns, name).write.format("delta").mode("append").save(storage.for_spark(path))
            else:
                _overwrite(frame, path)
    if sql_name(name) != name:
        log.warning("A result table is also called %s, so in SQL this one is %s.", name, sql_name(name))


def _create(frame: DataFrame, path: str) -> None:
    was_empty = not storage.names_in(path)
    try:
        frame.write.format("delta").options(**_properties(frame)).mode("append").save(storage.for_spark(path))
    except Exception:
        if was_empty and not delta_log.is_delta(path):
            storage.remove(path)
        raise


def _overwrite(frame: DataFrame, path: str) -> None:
    """Replace the rows in one commit. The table keeps its history, properties, description and constraints."""
    spark, location = frame.sparkSession, storage.for_spark(path)
    old = spark.read.format("delta").load(location).schema
    writer = frame.write
    if dict(frame.dtypes) != {field.name: field.dataType.simpleString() for field in old}:
        (detail,) = execute(spark, f"DESCRIBE DETAIL {in_sql(path)}")
        has = detail["properties"] | {f"delta.feature.{feature}": "supported" for feature in detail["tableFeatures"]}
        # An overwrite cannot itself enable the table features that the new columns need.
        needed = [f"'{key}' = '{value}'" for key, value in _properties(frame).items() if has.get(key, "none") == "none"]
        if needed:
            execute(spark, f"ALTER TABLE {in_sql(path)} SET TBLPROPERTIES ({', '.join(needed)})")
        comments = {f.name: {"comment": f.metadata["comment"]} for f in old if "comment" in f.metadata}
        columns = [column(f.name).alias(f.name, metadata=comments.get(f.name, {}) | f.metadata) for f in frame.schema]
        partitions = [name for name in detail["partitionColumns"] if name in frame.columns]
        writer = frame.select(columns).write.option("overwriteSchema", True).partitionBy(partitions)
    # In the dynamic mode, the partitions that the new rows lack would keep their old rows.
    writer.format("delta").mode("overwrite").option("partitionOverwriteMode", "static").save(location)


def _properties(frame: DataFrame) -> dict[str, str]:
    """The table properties that these columns need. They exclude older Delta readers, so they are not set otherwise."""
    properties = {}
    if any(NEEDS_COLUMN_MAPPING.search(path) for path, _ in nested_fields(frame.schema)):
        properties["delta.columnMapping.mode"] = "name"
    if '"timestamp_ntz"' in frame.schema.json():
        properties["delta.feature.timestampNtz"] = "supported"
    return properties


def _cast_to_table(frame: DataFrame, table: T.StructType, name: str) -> DataFrame:
    """The rows with the existing table's column order and types. Raises InputError if any value would change."""
    lacking = [field for field in table.names if field not in frame.columns]
    extra = [field for field in frame.columns if field not in table.names]
    changes = [f"they lack {listed(lacking)}"] if lacking else []
    changes += [f"the table has no {listed(extra)}"] if extra else []
    for field in table:
        if field.name not in lacking and not _fits(frame, field.name, field.dataType.simpleString()):
            given = frame.schema[field.name].dataType.simpleString()
            changes.append(f"{field.name!r} is {given} in them but {field.dataType.simpleString()} in the table")
    if changes:
        raise InputError(
            f"Cannot append these rows to {name!r}: {'; '.join(changes)}. "
            "Fix them (--text keeps a file's column as text), write to another table, or give --overwrite."
        )
    return frame.select([column(field.name).cast(field.dataType).alias(field.name) for field in table])


def _fits(frame: DataFrame, name: str, kind: str) -> bool:
    given, values = frame.schema[name].dataType.simpleString(), column(name)
    if given == kind or (given in INTEGER_TYPES and kind == "bigint") or (given, kind) in WIDENINGS:
        return True
    # A file's types come from its values, so a column may happen to hold only integers, or only nulls.
    if given in INTEGER_TYPES and kind == "double":
        return frame.where(~values.between(-EXACT_IN_A_DOUBLE, EXACT_IN_A_DOUBLE)).isEmpty()
    return frame.where(values.isNotNull()).isEmpty()
