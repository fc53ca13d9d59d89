"""Rows held on the driver, as Spark frames."""

from collections.abc import Collection

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkeval.errors import InputError
from sparkeval.session import temporary_settings
from sparkeval.tables import TABLES

ARROW_TYPES = {
    "string": pa.string(),
    "double": pa.float64(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "boolean": pa.bool_(),
    "timestamp": pa.timestamp("us", "UTC"),
    "array<string>": pa.list_(pa.string()),
    "array<double>": pa.list_(pa.float64()),
    "map<string,string>": pa.map_(pa.string(), pa.string()),
}

# Spark puts up to 48 MB of rows into the query plan, where every step of planning walks over them.
MOST_ROWS_IN_A_PLAN = 10_000
AS_BATCHES = {
    "spark.sql.execution.arrow.localRelationThreshold": "0",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "500000",
}


def spark_frame(spark: SparkSession, table: str, rows: pd.DataFrame) -> DataFrame:
    """The rows with the table's columns and types, less `run_id`. NaN, and a column left out, become NULL."""
    columns = {}
    for field in TABLES[table].fields[1:]:
        kind = ARROW_TYPES[field.type]
        given = field.name in rows and rows[field.name].notna().any()
        columns[field.name] = pa.array(rows[field.name], kind, from_pandas=True) if given else pa.nulls(len(rows), kind)
    return _shipped(spark, pa.table(columns))


def from_pandas(spark: SparkSession, rows: pd.DataFrame, needed: Collection[object] | None = None) -> DataFrame:
    """A user's frame, with NULL for NaN and in every column that is not `needed`."""
    columns = [_array(rows.iloc[:, n]) if needed is None or name in needed else None for n, name in enumerate(rows)]
    filled = [pa.nulls(len(rows), pa.bool_()) if values is None else values for values in columns]
    return _shipped(spark, pa.table(filled, names=[str(name) for name in rows]))


def _array(values: "pd.Series[float]") -> pa.Array:
    try:
        array = pa.array(values, from_pandas=True)
    except pa.ArrowException as error:
        raise InputError(f"Column {values.name!r} mixes types, or has one that Spark lacks: {error}") from None
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_unsigned_integer(array.type):
        return array.cast(pa.int64())
    return array.cast(pa.float64()) if pa.types.is_float16(array.type) or pa.types.is_null(array.type) else array


def _shipped(spark: SparkSession, table: pa.Table) -> DataFrame:
    if len(table) <= MOST_ROWS_IN_A_PLAN:
        return spark.createDataFrame(table)
    with temporary_settings(spark, AS_BATCHES):
        return spark.createDataFrame(table)
