"""Make Spark's writes to the lake behave the same in every session, whatever its settings."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from secrets import token_hex

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, Row, SparkSession

from sparkeval import storage
from sparkeval.errors import InputError
from sparkeval.lake.stores import Stores
from sparkeval.spark import private
from sparkeval.spark.columns import quoted
from sparkeval.spark.errors import raise_if_known
from sparkeval.spark.settings import temporary_settings

# Spark would put a variable's value in place of `${...}`, even inside a literal or a path.
NO_SUBSTITUTION = {"spark.sql.variable.substitute": "false"}
# Prefixes of settings that would change a new table's format, or make Delta skip a write as a duplicate.
IGNORED_SETTINGS = ("spark.databricks.delta.properties.defaults.", "spark.databricks.delta.write.txn")

_settings_lock = threading.RLock()


def in_sql(location: str) -> str:
    """The Spark SQL identifier of the Delta table at this location."""
    return f"delta.{quoted(storage.for_spark(location))}"


def planned(spark: SparkSession, statement: str) -> DataFrame:
    """Like `spark.sql`, but `${...}` is plain text."""
    if "${" not in statement:
        return spark.sql(statement)
    with temporary_settings(spark, NO_SUBSTITUTION, required=True):
        rows = spark.sql(statement)
        if not rows.columns:
            return rows
        # Spark Connect parses a query again at each use of its frame, and a view only once.
        view = f"sparkeval_query_{token_hex(8)}"
        rows.createTempView(view)
    return spark.table(view)


def execute(spark: SparkSession, statement: str) -> list[Row]:
    return planned(spark, statement).collect()


def require_delta(lake: Stores, spark: SparkSession) -> None:
    """Raise SparkevalError, before anything is written, if the session lacks Delta or the lake's connector."""
    if lake.files.is_local and not private.reaches_jvm(spark):
        _require_shared(lake, spark)
    try:
        _ = spark.read.format("delta").load(storage.for_spark(f"{lake.root}/no-table")).schema
    except (PySparkException, Py4JJavaError) as error:
        raise_if_known(str(error))


def _require_shared(lake: Stores, spark: SparkSession) -> None:
    """A Connect server would otherwise write its part of a run to a folder of the same name on its own disk."""
    with lake.files.trial_file() as file:
        try:
            spark.read.text(storage.literally(storage.for_spark(file))).collect()
        except AnalysisException as error:
            raise InputError(
                f"The Spark Connect server cannot see the lake {lake.root}. Name one that both reach, such as on S3."
            ) from error


@contextmanager
def delta_defaults(spark: SparkSession) -> Iterator[None]:
    """Write with Delta's own defaults in place of the session's."""
    with ExitStack() as restoring:
        # Threads share a session's settings, so the others must wait while one has any of them unset.
        restoring.enter_context(_settings_lock)
        found = {name: value for name, value in spark.conf.getAll.items() if name.startswith(IGNORED_SETTINGS)}
        if not found:
            restoring.close()
        for name, value in found.items():
            restoring.callback(spark.conf.set, name, value)
            spark.conf.unset(name)
        yield
