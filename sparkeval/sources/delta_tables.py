"""Delta and catalog tables, pinned to one version so that later writes change nothing."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from pyspark.sql import DataFrame, SparkSession, functions as F

from sparkeval import storage
from sparkeval.errors import InputError
from sparkeval.lake import delta_log
from sparkeval.lake.reading import read_version
from sparkeval.lake.stores import Stores
from sparkeval.lake.writing import in_sql
from sparkeval.sources.locating import not_found
from sparkeval.sources.options import ReadOptions
from sparkeval.sources.source import Location, Source
from sparkeval.spark import private
from sparkeval.spark.session import is_configured
from sparkeval.spark.settings import temporary_settings

ANY_AGE = {"spark.databricks.delta.vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration": "false"}


def read_delta(location: Location, options: ReadOptions) -> Source:
    """The table at the location's version or time, or else as it is now."""
    spark, path, (latest, _) = location.spark(), storage.for_spark(location.folder), delta_log.commits(location.folder)
    version = _requested_version(spark, in_sql(location.folder), location, latest)
    if version == latest:
        return Source(read_version(spark, location.folder, version), version=version)
    reader = spark.read.format("delta").option("versionAsOf", version)
    return Source(_load(spark, partial(reader.load, path), location.name, version, latest), version=version)


def read_catalog_table(location: Location, options: ReadOptions) -> Source:
    """Like `read_delta`, for a catalog table. A view, or a table in another format, has no version."""
    name = location.name
    if not _may_have_a_catalog() or not (spark := location.spark()).catalog.tableExists(name):
        raise not_found(name, Stores(location.lake))
    described = spark.sql(f"DESCRIBE EXTENDED {name}").collect()
    if not any(row[0] == "Provider" and row[1].lower() == "delta" for row in described):
        location.refuse_history()
        return Source(spark.table(name))
    latest = spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").collect()[0]["version"]
    version = _requested_version(spark, name, location, latest)
    reader = spark.read.option("versionAsOf", version)
    return Source(_load(spark, partial(reader.table, name), name, version, latest), version=version)


def _may_have_a_catalog() -> bool:
    return is_configured() or private.running_session() is not None


def _load(spark: SparkSession, read: Callable[[], DataFrame], name: str, version: int, latest: int) -> DataFrame:
    """Read a version if its files still exist. Delta itself refuses any that is old enough to have been vacuumed."""
    if version == latest:
        return read()
    with temporary_settings(spark, ANY_AGE):
        frame = read()
        files = [storage.from_uri(uri) for uri in frame.inputFiles()]
    # A Connect client may not see the files of a catalog's table.
    found = storage.infos_of(files) if private.reaches_jvm(spark) or "/" in name else []
    if gone := sum(not each.is_file for each in found):
        raise InputError(
            f"Version {version} of {name} can no longer be read: {gone:,} of its {len(files):,} data files have "
            f"been removed, as VACUUM does. Read a later version (the latest is {latest}), or restore the files."
        )
    return frame


def _requested_version(spark: SparkSession, table: str, location: Location, latest: int) -> int:
    name, version, timestamp = location.name, location.version, location.timestamp
    if timestamp is None:
        if version is not None and not 0 <= version <= latest:
            raise InputError(f"{name} has no version {version}. Its latest is {latest}.")
        return latest if version is None else version
    if version is not None:
        raise InputError("Give a version or a timestamp, not both.")
    moment = _parse_time(timestamp)
    history = spark.sql(f"DESCRIBE HISTORY {table}").select("version", F.unix_micros("timestamp")).collect()
    commit_times = {number: datetime.fromtimestamp(micros / 1e6, UTC) for number, micros in history}
    if moment < (first := min(commit_times.values())):
        raise InputError(
            f"{name} has no version as old as {timestamp}. Its oldest is from {first:%Y-%m-%d %H:%M:%S} UTC."
        )
    return int(max(number for number, time in commit_times.items() if time <= moment))


def _parse_time(timestamp: str | datetime) -> datetime:
    try:
        moment = datetime.fromisoformat(str(timestamp))
    except ValueError:
        raise InputError(f"Cannot read the time {timestamp!r}. Write it like '2024-03-31 18:00:00'.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
