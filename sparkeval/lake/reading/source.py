"""A SOURCE as a Spark frame."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from sparkeval.errors import InputError
from sparkeval.lake.layout import Layout
from sparkeval.lake.options import ReadOptions
from sparkeval.lake.reading.locating import locate, not_found
from sparkeval.lake.reading.versions import read_catalog_table, read_delta, refuse_history
from sparkeval.lake.refusals import as_input_error


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    name: str
    version: int | None = None
    notes: list[str] = field(default_factory=list)


def check_source(source: str | Path, lake: Layout, options: ReadOptions | None = None) -> None:
    locate(source, lake, (options or ReadOptions()).format)


def read_source(
    spark: SparkSession,
    source: str | Path,
    lake: Layout,
    *,
    version: int | None = None,
    timestamp: str | datetime | None = None,
    where: str | None = None,
    options: ReadOptions | None = None,
) -> Source:
    options = options or ReadOptions()
    place = locate(source, lake, options.format)
    with as_input_error(f"Cannot read {place.name}"):
        if place.format == "delta":
            frame, version = read_delta(spark, place, version, timestamp)
        elif place.format == "catalog":
            if not spark.catalog.tableExists(place.name):
                raise not_found(place.name, lake)
            frame, version = read_catalog_table(spark, place.name, version, timestamp)
        elif place.format == "xlsx":
            raise InputError("Save the workbook as CSV.")
        else:
            refuse_history(place.name, version, timestamp)
            frame = spark.read.load(place.spark_paths(), place.format, header=True, inferSchema=True)
        return Source(frame.where(where) if where else frame, place.name, version, place.notes)
