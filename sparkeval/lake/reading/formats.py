"""Files that carry their own types, which Spark reads by itself: Parquet, ORC and JSON."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from sparkeval.columns import quoted
from sparkeval.errors import InputError
from sparkeval.lake import storage
from sparkeval.lake.reading.contents import first_bytes
from sparkeval.lake.reading.locating import Place
from sparkeval.session import temporary_settings

ISO_TIME = "yyyy-MM-dd['T'][' '][HH:mm:ss[.SSSSSSSSS][XXX]]"
ONE_OBJECT = r"(?s)^\s*(\{.*\})?\s*$"
TWO_OBJECTS = r'\}\s*\{\s*"[^,:}\]]'


def read_parquet(spark: SparkSession, place: Place) -> DataFrame:
    """pandas writes times in nanoseconds, which Spark reads only as whole numbers. They become microseconds."""
    system, path = storage.file_system(place.files[0])
    try:
        schema = pq.read_schema(path, filesystem=system)
    except (OSError, pa.ArrowException):
        raise _unreadable(place) from None
    with temporary_settings(spark, {"spark.sql.legacy.parquet.nanosAsLong": "true"}):
        frame = _columnar(spark, place)
    whole = {name for name, kind in frame.dtypes if kind == "bigint"}
    times = [field.name for field in schema if pa.types.is_timestamp(field.type) and field.name in whole]
    return frame.withColumns({name: F.timestamp_micros(F.expr(f"{quoted(name)} div 1000")) for name in times})


def read_orc(spark: SparkSession, place: Place) -> DataFrame:
    if first_bytes(place.files[0], 3) != b"ORC":
        raise _unreadable(place)
    return _columnar(spark, place)


def read_json(spark: SparkSession, place: Place) -> DataFrame:
    """One object on each line, or one array of them."""
    is_array = first_bytes(place.files[0], 1000).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
    _require_every_record(spark, place, is_array)
    reader = _reader(spark, place).options(mode="FAILFAST", multiLine=is_array)
    try:
        frame = reader.options(inferTimestamp=True, timestampFormat=ISO_TIME).json(place.spark_paths())
    except (Py4JJavaError, PySparkException) as error:
        if cause := re.search(r"(?:JsonParseException|JsonEOFException|CharConversionException): (.+)", str(error)):
            raise InputError(f"{place.name} is not valid JSON in UTF-8: {cause[1]}") from error
        raise
    if not frame.columns:
        raise InputError(f"{place.name} has no rows.")
    return frame


READERS = {"parquet": read_parquet, "orc": read_orc, "json": read_json}


def _require_every_record(spark: SparkSession, place: Place, is_array: bool) -> None:
    """Of two objects on a line, or two arrays in a file, Spark would read the first and say nothing."""
    line = F.col("value")
    lines = spark.read.option("recursiveFileLookup", True).text(place.spark_paths())
    if is_array:
        if lines.where(line.startswith("[")).count() > len(place.files):
            raise InputError(f"{place.name} holds several JSON arrays. Write one object on each line instead.")
    elif odd := lines.where(~line.rlike(ONE_OBJECT) | line.rlike(TWO_OBJECTS)).select(line.substr(1, 80)).head():
        raise InputError(f"Each line of {place.name} must be one JSON object in UTF-8, but one starts {odd[0]!r}.")


def _columnar(spark: SparkSession, place: Place) -> DataFrame:
    # Otherwise Spark takes one file's columns for those of all.
    reader = _reader(spark, place).option("mergeSchema", len(place.files) > 1)
    return reader.load(place.spark_paths(), place.format)


def _unreadable(place: Place) -> InputError:
    return InputError(f"{place.files[0]} is damaged or is not {place.format}. Say what it is with --input-format.")


def _reader(spark: SparkSession, place: Place) -> DataFrameReader:
    """Spark either takes folders for columns or looks into all of them, and by default skips the others silently."""
    if all(map(place.partition, place.files)):
        return spark.read.option("basePath", storage.for_spark(place.folder))
    return spark.read.option("recursiveFileLookup", True)
