"""Make Spark read exactly a location's files, with their partition folders as columns."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql.types import StringType, StructField, StructType

from sparkeval import storage
from sparkeval.errors import InputError, listed
from sparkeval.sources.source import Location
from sparkeval.spark import private
from sparkeval.storage import is_hidden, literally

# Hadoop treats the text before a colon as a URI scheme, both in a glob and in the name of a file's checksum.
WITH_COLONS = {
    **private.NO_GLOBS,
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}


def load(
    location: Location, files: list[str] | None = None, schema: StructType | None = None, **options: str | bool
) -> DataFrame:
    """Read the location's files, or only `files`. Spark infers the schema if none is given."""

    def read(files: list[str], schema: StructType | None, partitioned: bool) -> DataFrame:
        subset = location if len(files) == len(location.files) else replace(location, files=files, whole_folder=False)
        reader, paths = _reader(subset, partitioned)
        return _if_visible(reader.options(timeZone="UTC", **options).load(paths, location.format, schema), location)

    files = files or location.files
    layouts = defaultdict(list)
    for file in files:
        layouts[tuple(location.partition(file))].append(file)
    as_text = location.text_partitions()
    if schema is None and (as_text or len(layouts) > 1):
        schema = read(files, None, False).schema
    return union(
        read(group, schema and _with_text(schema, names, as_text), bool(names)) for names, group in layouts.items()
    )


def lines_in(location: Location) -> DataFrame:
    reader, paths = _reader(location, partitioned=False)
    return _if_visible(reader.text(paths), location)


def union(frames: Iterable[DataFrame]) -> DataFrame:
    """Union the frames by name. A column that a frame lacks is NULL in its rows."""
    return reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), frames)


def _if_visible(frame: DataFrame, location: Location) -> DataFrame:
    """Over Spark Connect, it is the server that opens the files."""
    try:
        _ = frame.schema
    except AnalysisException as error:
        if private.reaches_jvm(frame) or error.getCondition() != "PATH_NOT_FOUND":
            raise
        raise InputError(
            f"The Spark Connect server cannot see {location.name}. Copy it to storage that both reach, such as S3."
        ) from error
    return frame


def _reader(location: Location, partitioned: bool) -> tuple[DataFrameReader, list[str]]:
    if hidden := [file for file in location.files if is_hidden(file.rpartition("/")[2])]:
        raise InputError(f"Spark skips files whose names start with '_' or '.'. Rename {listed(hidden)}.")
    # By default Spark silently skips folders that are not partitions. A recursive lookup reads them, but no partitions.
    layout = {"basePath": storage.for_spark(location.folder)} if partitioned else {"recursiveFileLookup": "true"}
    # Spark lists a folder much faster than its files one by one.
    paths = [storage.for_spark(path) for path in ([location.folder] if location.whole_folder else location.files)]
    if any(map(storage.has_a_colon, location.files)):
        return location.spark().read.options(**layout, **WITH_COLONS), paths
    return location.spark().read.options(**layout), [literally(path) for path in paths]


def _with_text(schema: StructType, names: Iterable[str], as_text: list[str]) -> StructType:
    """Add the partition columns that must stay text to the schema, since Spark infers the types of those it lacks."""
    given = {name.casefold(): StructField(name, StringType()) for name in names if name in as_text}
    return StructType([*(field for field in schema if field.name.casefold() not in given), *given.values()])
