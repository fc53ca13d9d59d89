"""Result rows held on the driver, as Spark frames with their table's schema."""

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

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


def spark_frame(spark: SparkSession, table: str, rows: pd.DataFrame) -> DataFrame:
    """The rows with the table's columns and types, less `run_id`. NaN, and a column left out, become NULL."""
    columns = {}
    for field in TABLES[table].fields[1:]:
        kind = ARROW_TYPES[field.type]
        given = field.name in rows and rows[field.name].notna().any()
        columns[field.name] = pa.array(rows[field.name], kind, from_pandas=True) if given else pa.nulls(len(rows), kind)
    return spark.createDataFrame(pa.table(columns))
