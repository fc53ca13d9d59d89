"""The lake's tables in a catalog's database. Each is a view, since only a view can hide an unfinished run's rows."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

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


class _View(NamedTuple):
    """What a view selects from, and how many columns that has if it is a result table."""

    rows: str
    columns: int = 0


def lake_of(database: str, likely: str = "") -> str | None:
    """The path of the lake that the database shows, if any. A new session gets the connector for the `likely` one."""
    spark = spark_session(likely)
    with as_input_error(f"Cannot open the database {database!r}"):
        views = sorted(_names(spark, database, "VIEWS"), key=lambda name: name not in SCHEMAS)
        return next(filter(None, (_lake_in(_properties(spark, database, name)) for name in views)), None)


def require_shown(lake: Stores) -> None:
    """For a command that adds nothing. Raises InputError if the lake names a database that does not show it."""
    if lake.database and (shown := lake_of(lake.database, lake.root)) != lake.root:
        what = f"the lake {shown}, and not {lake.root}" if shown else "no lake"
        raise InputError(f"The database {lake.database!r} shows {what}. Check its name, or leave out --database.")


def claim(lake: Stores, datasets: Collection[str] = ()) -> None:
    """Create the lake's database, if it names one. Raises InputError if a table or a view there is in the way."""
    if not (database := lake.database):
        return
    for name in (name for name in datasets if not name.isidentifier()):
        log.warning("The dataset %r will not show in %s, since a view cannot have that name.", name, database)
    with as_input_error(f"Cannot use the database {database!r}"):
        _claimed(lake, spark_session(lake.root), database, {*SCHEMAS, *(sql_name(name).lower() for name in datasets)})


def update(lake: Stores, written: str, dataset: str | None = None) -> None:
    """After a write, add the views that the lake's database lacks or that are out of date, if it names one."""
    if not (database := lake.database):
        return
    spark = spark_session(lake.root)
    with _after_writing(lake, written), as_input_error("Spark said"):
        present = _claimed(lake, spark, database, SCHEMAS.keys())
        views = {
            name: view
            for name, view in _result_views(lake).items()
            if present.get(name, {}).get(COLUMNS) != str(view.columns)
        }
        for name, path in _datasets(lake).items():
            if name.lower() not in present or name == sql_name(dataset or ""):
                try:
                    views[name] = _dataset_view(path)
                except delta_log.DamagedTable as error:
                    log.warning("The dataset %r will not show in %s. %s", name, database, error)
        _create_views(lake, spark, database, views)


def register(lake: Stores, database: str, spark: SparkSession | None) -> list[str]:
    checked("database name", database)
    keep_the_catalog()
    if not finished.snapshot(lake).run_ids:
        raise InputError(f"The lake {lake.root} holds no runs to register. Make one, or name another lake.")
    views = _result_views(lake) | {name: _dataset_view(path) for name, path in _datasets(lake).items()}
    spark = spark or spark_session(lake.root)
    with as_input_error(f"Cannot register the lake as {database!r}"):
        _create(spark, database)
        _create_views(lake, spark, database, views)
    return sorted(views)


def _claimed(lake: Stores, spark: SparkSession, database: str, wanted: Collection[str]) -> dict[str, dict[str, str]]:
    """The database's tables, with the properties of the `wanted` ones, which must be views of this lake."""
    _create(spark, database)
    present: dict[str, dict[str, str]] = {name: {} for name in sorted(_names(spark, database, "TABLES"))}
    for name in filter(wanted.__contains__, present):
        present[name] = _properties(spark, database, name)
        if (shown := _lake_in(present[name])) != lake.root:
            what = f"shows the lake {shown}" if shown else "is already there"
            raise InputError(
                f"{database}.{name} {what}. Name another database, or if it is a view that may be replaced, "
                f"run `sparkeval register {database}` on the lake {lake.root}."
            )
    return present


@contextmanager
def _after_writing(lake: Stores, written: str) -> Iterator[None]:
    try:
        yield
    except SparkevalError as error:
        raise SparkevalError(
            f"{written} is saved, but the database {lake.database!r} may not show all of it. {error} "
            f"To try again, run `sparkeval register {lake.database}` on the lake {lake.root}."
        ) from error


def _datasets(lake: Stores) -> dict[str, str]:
    """The paths of the datasets that can have a view. One that is still being written has no commit yet."""
    paths = lake.tables.datasets_in_sql().items()
    return {name: path for name, path in paths if name.isidentifier() and delta_log.commits(path)[0] >= 0}


def _dataset_view(path: str) -> _View:
    delta_log.check_intact(path)
    return _View(in_sql(path))


def _result_views(lake: Stores) -> dict[str, _View]:
    tables, runs, views = finished.snapshot(lake, SCHEMAS).tables, in_sql(lake.tables.path("runs")), {}
    for name, table in tables.items() if tables["runs"] else ():
        if table is not None:
            only_finished = "" if name == "runs" else f"WHERE {SCHEMAS[name].key} IN (SELECT run_id FROM {runs})"
            views[name] = _View(f"{in_sql(lake.tables.path(name))} {only_finished}", len(table.schema().fields))
    return views


def _create(spark: SparkSession, database: str) -> None:
    # Someone who may create views in a database may still lack the right to create one.
    if not spark.catalog.databaseExists(_identifier(database)):
        execute(spark, f"CREATE DATABASE IF NOT EXISTS {_identifier(database)}")


def _create_views(lake: Stores, spark: SparkSession, database: str, views: dict[str, _View]) -> None:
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


def _lake_in(properties: dict[str, str]) -> str:
    return bytes.fromhex(properties.get(LAKE, "")).decode()


def _properties(spark: SparkSession, database: str, name: str) -> dict[str, str]:
    view = f"{_identifier(database)}.{quoted(name)}"
    return {row["key"]: row["value"] for row in execute(spark, f"SHOW TBLPROPERTIES {view}")}


def _identifier(database: str) -> str:
    """A dot separates a catalog from its database."""
    return ".".join(map(quoted, checked("database name", database).split(".")))


def _literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
