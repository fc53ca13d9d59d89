"""The lake's tables in a catalog's database. Each is a view, since only a view can hide an unfinished run's rows."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from pyspark.sql import SparkSession

from sparkeval.errors import InputError, SparkevalError
from sparkeval.lake import delta_log, finished
from sparkeval.lake.names import checked, sql_name
from sparkeval.lake.stores import Stores
from sparkeval.lake.writing import execute, in_sql
from sparkeval.progress import log, step
from sparkeval.spark.columns import quoted
from sparkeval.spark.errors import as_input_error
from sparkeval.spark.parallel import in_parallel
from sparkeval.spark.session import keep_the_catalog, spark_session
from sparkeval.spark.settings import setting
from sparkeval.tables import SCHEMAS

# A view's properties: the lake that it shows (in hexadecimal, or Spark would hide a path with "token" in it), and
# the number of columns that its result table had.
LAKE, COLUMNS = "sparkeval.lake", "sparkeval.columns"


def lake_of(database: str, likely: str = "") -> str | None:
    """The path of the lake that the database shows, if any. A new session gets the connector for the `likely` one."""
    spark = spark_session(likely)
    with as_input_error(f"Cannot open the database {database!r}"):
        views = sorted(_names(spark, database, "VIEWS"), key=lambda name: name not in SCHEMAS)
        return next(filter(None, (_shown_by(spark, database, name) for name in views)), None)


def require_shown(lake: Stores) -> None:
    """For a command that adds nothing. Raises InputError if the lake names a database that does not show it."""
    if lake.database and (shown := lake_of(lake.database, lake.root)) != lake.root:
        what = f"the lake {shown}, and not {lake.root}" if shown else "no lake"
        raise InputError(f"The database {lake.database!r} shows {what}. Check its name, or leave out --database.")


def claim(lake: Stores, datasets: Collection[str] = ()) -> None:
    """Create the lake's database, if it names one. Raises InputError if a table or a view there is in the way."""
    if not (database := lake.database):
        return
    spark = spark_session(lake.root)
    for name in (name for name in datasets if not name.isidentifier()):
        log.warning("The dataset %r will not show in %s, since a view cannot have that name.", name, database)
    with as_input_error(f"Cannot use the database {database!r}"):
        _create(spark, database)
        wanted = _names(spark, database, "TABLES") & {*SCHEMAS, *(sql_name(name).lower() for name in datasets)}
        for name in sorted(wanted):
            if (shown := _shown_by(spark, database, name)) != lake.root:
                what = f"shows the lake {shown}" if shown else "is already there"
                raise InputError(
                    f"{database}.{name} {what}. Name another database, or if it is a view that may be replaced, "
                    f"run `sparkeval register {database}` on the lake {lake.root}."
                )


def update(lake: Stores, written: str, dataset: str | None = None) -> None:
    """After a write, add the views that the lake's database lacks or that are out of date, if it names one."""
    if not (database := lake.database):
        return
    spark = spark_session(lake.root)
    with _after_writing(lake, written), as_input_error("Spark said"):
        claim(lake)
        present, views = _names(spark, database, "TABLES"), {}
        for name, (rows, columns) in _views(lake).items():
            is_missing = name.lower() not in present or name == sql_name(dataset or "")
            if is_missing or (name in SCHEMAS and _properties(spark, database, name).get(COLUMNS) != str(columns)):
                views[name] = rows, columns
        _create_views(lake, spark, database, views)


def register(lake: Stores, database: str, spark: SparkSession | None) -> list[str]:
    checked("database name", database)
    keep_the_catalog()
    if not finished.snapshot(lake).run_ids:
        raise InputError(f"The lake {lake.root} holds no runs to register. Make one, or name another lake.")
    spark, views = spark or spark_session(lake.root), _views(lake)
    with as_input_error(f"Cannot register the lake as {database!r}"):
        _create(spark, database)
        _create_views(lake, spark, database, views)
    return sorted(views)


@contextmanager
def _after_writing(lake: Stores, written: str) -> Iterator[None]:
    try:
        yield
    except SparkevalError as error:
        raise SparkevalError(
            f"{written} is saved, but the database {lake.database!r} may not show all of it. {error} "
            f"To try again, run `sparkeval register {lake.database}` on the lake {lake.root}."
        ) from error


def _views(lake: Stores) -> dict[str, tuple[str, int]]:
    """For each view, what it selects from, and how many columns that has if it is a result table."""
    datasets, runs = lake.tables.datasets_in_sql().items(), in_sql(lake.tables.path("runs"))
    # A dataset has no commit while it is first written.
    views = {
        name: (in_sql(path), 0) for name, path in datasets if name.isidentifier() and delta_log.commits(path)[0] >= 0
    }
    tables = finished.snapshot(lake, SCHEMAS).tables
    for name, table in tables.items() if tables["runs"] else ():
        if table is not None:
            only_finished = "" if name == "runs" else f"WHERE {SCHEMAS[name].key} IN (SELECT run_id FROM {runs})"
            views[name] = f"{in_sql(lake.tables.path(name))} {only_finished}", len(table.schema().fields)
    return views


def _create(spark: SparkSession, database: str) -> None:
    # Someone who may create views in a database may still lack the right to create one.
    if not spark.catalog.databaseExists(_identifier(database)):
        execute(spark, f"CREATE DATABASE IF NOT EXISTS {_identifier(database)}")


def _create_views(lake: Stores, spark: SparkSession, database: str, views: dict[str, tuple[str, int]]) -> None:
    def create(name: str) -> None:
        rows, columns = views[name]
        about = f"COMMENT {_literal(SCHEMAS[name].comment)}" if name in SCHEMAS else ""
        properties = f"TBLPROPERTIES ('{LAKE}' = '{lake.root.encode().hex()}', '{COLUMNS}' = '{columns}')"
        view = f"{_identifier(database)}.{quoted(name)}"
        execute(spark, f"CREATE OR REPLACE VIEW {view} {about} {properties} AS SELECT * FROM {rows}")

    if not views:
        return
    with step(f"Adding the tables to {database}"):
        in_parallel(create, views, spark)
    in_memory = setting(spark, "spark.sql.catalogImplementation") == "in-memory"
    if in_memory and spark.catalog.currentCatalog() == "spark_catalog":
        log.warning("This session's catalog ends with it. Set spark.sql.catalogImplementation=hive to keep the views.")


def _names(spark: SparkSession, database: str, kind: str) -> set[str]:
    """The database's VIEWS, or its TABLES, which include those."""
    if not spark.catalog.databaseExists(_identifier(database)):
        return set()
    found = execute(spark, f"SHOW {kind} IN {_identifier(database)}")
    return {row[1].lower() for row in found if not row["isTemporary"]}


def _shown_by(spark: SparkSession, database: str, name: str) -> str:
    return bytes.fromhex(_properties(spark, database, name).get(LAKE, "")).decode()


def _properties(spark: SparkSession, database: str, name: str) -> dict[str, str]:
    view = f"{_identifier(database)}.{quoted(name)}"
    return {row["key"]: row["value"] for row in execute(spark, f"SHOW TBLPROPERTIES {view}")}


def _identifier(database: str) -> str:
    """A dot separates a catalog from its database."""
    return ".".join(map(quoted, checked("database name", database).split(".")))


def _literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
