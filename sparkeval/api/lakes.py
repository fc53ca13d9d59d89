"""The commands that query or maintain an existing lake. Each imports Spark or matplotlib only if it needs them."""

from pathlib import Path

lazy from pyspark.sql import DataFrame

from sparkeval import storage, tracking
from sparkeval.errors import InputError
from sparkeval.lake.lake import Lake
from sparkeval.progress import log
from sparkeval.tables import MONITOR_TABLES
lazy from sparkeval.report import NEEDED, render
lazy from sparkeval.report.monitoring import render_monitor


def query(statement: str, lake: Lake) -> DataFrame:
    rows = lake.sql(statement)
    if lake.files.is_local and not Path(lake.root).exists():
        log.warning("There is no lake at %s, so its tables are empty. Name yours with --lake.", lake.root)
    return rows


def log_to_mlflow(run_id: str | None, lake: Lake) -> str:
    """Log a finished run, by default the latest. Returns MLflow's id for it."""
    tracking.require_mlflow()
    tables = lake.read_run(run_id, NEEDED)
    if tables["runs"]["kind"][0] == "monitor":
        raise InputError(f"{tables['runs']['run_id'][0]!r} is a monitor, and only runs are logged to MLflow.")
    return tracking.log_run(tables, render(tables), lake.root)


def write_report(run_id: str | None, lake: Lake, output: str | None) -> str:
    """Write a run's report, by default the latest run's, to `output` or else to the lake. Returns the path."""
    if output and Path(output).is_dir():
        raise InputError(f"{output} is a folder. Give --output a file's name, such as report.html.")
    run_id, kind = lake.read_run(run_id)["runs"][["run_id", "kind"]].iloc[0]
    needed, draw = (MONITOR_TABLES, render_monitor) if kind == "monitor" else (NEEDED, render)
    path = storage.absolute(output) if output else lake.files.report_path(run_id)
    storage.write_text(path, draw(lake.read_run(run_id, needed)))
    return path
