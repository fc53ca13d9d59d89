"""Write a table under `datasets/`, keeping the user's column names and never losing rows unasked."""

import re
from collections.abc import Iterator

from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, DataType, MapType, NullType, StructType

from sparkeval.columns import column
from sparkeval.errors import InputError, listed
from sparkeval.lake import storage
from sparkeval.lake.lake import Lake
from sparkeval.lake.names import in_queries
from sparkeval.lake.refusals import as_input_error
from sparkeval.progress import log

NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()=\n\t]")
WHOLE_NUMBERS = ("tinyint", "smallint", "int", "bigint")
EXACT_IN_A_DOUBLE = 2**53


def write_dataset(lake: Lake, frame: DataFrame, name: str, mode: str) -> None:
    path = lake.dataset_path(name)
    # Delta does not store a column that has no type.
    frame = frame.withColumns({f.name: column(f.name).cast("string") for f in frame.schema if f.dataType == NullType()})
    with as_input_error(f"Cannot write the table {name!r}"), lake.writing(f"dataset-{name.lower()}"):
        lake.check_dataset(name, mode)
        if mode == "append" and storage.is_delta(path):
            frame = _fitted(frame, frame.sparkSession.read.format("delta").load(storage.for_spark(path)).schema, name)
        writer = frame.write.format("delta")
        if any(NEEDS_COLUMN_MAPPING.search(field) for field in _field_names(frame.schema)):
            writer = writer.option("delta.columnMapping.mode", "name")
        if mode == "overwrite":
            writer = writer.option("overwriteSchema", True)
        writer.mode("overwrite" if mode == "overwrite" else "append").save(storage.for_spark(path))
    if in_queries(name) != name:
        log.warning("A result table is also called %s, so in SQL this one is %s.", name, in_queries(name))


def _fitted(frame: DataFrame, stored: StructType, name: str) -> DataFrame:
    """The rows with the stored table's columns, where no value changes on the way."""
    lacking = [field for field in stored.names if field not in frame.columns]
    extra = [field for field in frame.columns if field not in stored.names]
    changes = [f"they lack {listed(lacking)}"] if lacking else []
    changes += [f"the table has no {listed(extra)}"] if extra else []
    for field in stored:
        if field.name not in lacking and not _fits(frame, field.name, field.dataType.simpleString()):
            given = frame.schema[field.name].dataType.simpleString()
            changes.append(f"{field.name!r} is {given} in them but {field.dataType.simpleString()} in the table")
    if changes:
        raise InputError(
            f"Cannot append these rows to {name!r}: {'; '.join(changes)}. "
            "Mend them, write to another table, or replace this one with --overwrite."
        )
    return frame.select([column(field.name).cast(field.dataType).alias(field.name) for field in stored])


def _fits(frame: DataFrame, name: str, stored: str) -> bool:
    given, values = frame.schema[name].dataType.simpleString(), column(name)
    if given == stored or (given in WHOLE_NUMBERS and stored == "bigint") or (given, stored) == ("float", "double"):
        return True
    # A file's types come from its values, so one batch may happen to hold only whole numbers, or none at all.
    if given in WHOLE_NUMBERS and stored == "double":
        return frame.where(~values.between(-EXACT_IN_A_DOUBLE, EXACT_IN_A_DOUBLE)).isEmpty()
    return frame.where(values.isNotNull()).isEmpty()


def _field_names(kind: DataType) -> Iterator[str]:
    if isinstance(kind, StructType):
        for field in kind:
            yield field.name
            yield from _field_names(field.dataType)
    elif isinstance(kind, ArrayType):
        yield from _field_names(kind.elementType)
    elif isinstance(kind, MapType):
        yield from _field_names(kind.valueType)
