"""Files that carry their own types, which Spark reads by itself: Parquet, ORC and JSON."""

from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from sparkeval.errors import InputError
from sparkeval.lake import storage
from sparkeval.lake.reading.contents import first_bytes
from sparkeval.lake.reading.locating import Place

ISO_TIME = "yyyy-MM-dd['T'][' '][HH:mm:ss[.SSSSSS][XXX]]"
SIGNATURES = {"parquet": b"PAR1", "orc": b"ORC"}


def read_columnar(spark: SparkSession, place: Place) -> DataFrame:
    if first_bytes(place.files[0], 4)[:3] != SIGNATURES[place.format][:3]:
        raise InputError(f"{place.files[0]} is not a {place.format} file. Say what it is with --format.")
    # Otherwise Spark takes one file's columns for those of all.
    reader = _reader(spark, place).option("mergeSchema", len(place.files) > 1)
    return reader.load(place.spark_paths(), place.format)


def read_json(spark: SparkSession, place: Place) -> DataFrame:
    """One object on each line, or one array of them."""
    is_array = first_bytes(place.files[0], 1000).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
    reader = _reader(spark, place).options(mode="FAILFAST", multiLine=is_array, encoding="UTF-8")
    frame = reader.options(inferTimestamp=True, timestampFormat=ISO_TIME).json(place.spark_paths())
    if not frame.columns:
        raise InputError(f"{place.name} has no rows.")
    return frame


def _reader(spark: SparkSession, place: Place) -> DataFrameReader:
    """Spark either takes folders for columns or looks into all of them, and by default skips the others silently."""
    if all(map(place.partition, place.files)):
        return spark.read.option("basePath", storage.for_spark(place.folder))
    return spark.read.option("recursiveFileLookup", True)
