"""Delta and catalog tables, pinned to one version so that later writes change nothing."""

from datetime import UTC, datetime

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkeval.columns import quoted
from sparkeval.errors import InputError
from sparkeval.lake import storage
from sparkeval.lake.reading.locating import Place


def read_delta(
    spark: SparkSession, place: Place, version: int | None, timestamp: str | datetime | None
) -> tuple[DataFrame, int]:
    """The table at the version or the time, or else as it is now, and the version that this is."""
    path = storage.for_spark(place.folder)
    commits = (name.removesuffix(".json") for name in storage.names_in(f"{place.folder}/_delta_log"))
    latest = max(int(commit) for commit in commits if commit.isdigit())
    version = _chosen(spark, f"delta.{quoted(path)}", place.name, latest, version, timestamp)
    return spark.read.format("delta").option("versionAsOf", version).load(path), version


def read_catalog_table(
    spark: SparkSession, place: Place, version: int | None, timestamp: str | datetime | None
) -> tuple[DataFrame, int | None]:
    """As `read_delta`. A view, or a table in another format, has no version."""
    name = place.name
    described = spark.sql(f"DESCRIBE EXTENDED {name}").collect()
    if not any(row[0] == "Provider" and row[1].lower() == "delta" for row in described):
        refuse_history(name, version, timestamp)
        return spark.table(name), None
    latest = spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").collect()[0]["version"]
    version = _chosen(spark, name, name, latest, version, timestamp)
    return spark.read.option("versionAsOf", version).table(name), version


def refuse_history(name: str, version: int | None, timestamp: str | datetime | None) -> None:
    if version is not None or timestamp is not None:
        raise InputError(f"{name} is not a Delta table, so it has no earlier versions. Leave out the version or time.")


def _chosen(
    spark: SparkSession, table: str, name: str, latest: int, version: int | None, timestamp: str | datetime | None
) -> int:
    if timestamp is None:
        if version is not None and not 0 <= version <= latest:
            raise InputError(f"{name} has no version {version}. Its latest is {latest}.")
        return latest if version is None else version
    if version is not None:
        raise InputError("Give a version or a timestamp, not both.")
    moment = _moment(timestamp)
    history = spark.sql(f"DESCRIBE HISTORY {table}").select("version", F.unix_micros("timestamp")).collect()
    made = {number: datetime.fromtimestamp(micros / 1e6, UTC) for number, micros in history}
    if moment < (first := min(made.values())):
        raise InputError(
            f"{name} has no version as old as {timestamp}. Its oldest is from {first:%Y-%m-%d %H:%M:%S} UTC."
        )
    return int(max(number for number, time in made.items() if time <= moment))


def _moment(timestamp: str | datetime) -> datetime:
    try:
        moment = datetime.fromisoformat(str(timestamp))
    except ValueError:
        raise InputError(f"Cannot read the time {timestamp!r}. Write it like '2024-03-31 18:00:00'.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
