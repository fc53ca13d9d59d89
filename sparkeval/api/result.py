"""The tables of one evaluation or run."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from sparkeval import tracking
from sparkeval.errors import InputError, SparkevalError, listed, unknown
from sparkeval.lake import Lake, catalog
from sparkeval.lake.names import new_run_id
from sparkeval.lake.publishing import publishing
from sparkeval.spark.frames import result_frame
from sparkeval.spark.parallel import in_parallel
from sparkeval.storage import read_text, write_text
from sparkeval.tables import FAIREST_FIRST, TABLES
lazy from sparkeval.experiment.saved import Predictor
lazy from sparkeval.report import NEEDED, render, summary_html

LIBRARIES = ("sparkeval", "delta-spark", "numpy", "pandas", "pyarrow", "scikit-learn")
RESULT_TABLES = [name for name in TABLES if name != "runs"]


class Result:
    """Each result table is an attribute: a Spark frame without `run_id`, empty if the table has no rows.

    `about` is the row for `runs`. `run_id` and `report_path` are None until the result is saved.
    """

    def __init__(
        self,
        spark: SparkSession,
        run: Mapping[str, Any],
        tables: Mapping[str, pd.DataFrame | DataFrame],
        models: Mapping[str, Predictor] | None = None,
        lake: Lake | str | Path | None = None,
    ) -> None:
        self.about = dict(run)
        self.run_id: str | None = None
        self.report_path: str | None = None
        self._saved_in: str | None = None
        self._spark, self._tables, self._models, self._lake = spark, dict(tables), models or {}, lake

    def __getattr__(self, table: str) -> DataFrame:
        if table not in RESULT_TABLES:
            raise AttributeError(str(unknown("result table", table, RESULT_TABLES)))
        rows = self._tables.get(table, pd.DataFrame())
        frame = result_frame(self._spark, table, rows) if isinstance(rows, pd.DataFrame) else rows
        setattr(self, table, frame)
        return frame

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *RESULT_TABLES]

    def to_pandas(self, table: str) -> pd.DataFrame:
        """Collect a table to the driver. Only `predictions` grows with the data. Raises InputError for a wrong name."""
        if table not in RESULT_TABLES:
            raise unknown("result table", table, RESULT_TABLES)
        rows = self._tables.get(table, pd.DataFrame())
        collected = rows if isinstance(rows, pd.DataFrame) else rows.toArrow().to_pandas(maps_as_pydicts="strict")
        return collected.reindex(columns=TABLES[table].columns[1:]).reset_index(drop=True)

    def value(self, metric: str, model: str | None = None, split: str | None = None) -> float | None:
        """One value from `metrics`, or None if it is undefined. For a run, `split` defaults to the test rows.

        `model` may be left out if there is only one. Raises InputError for a name that the result does not contain.
        """
        rows = self.to_pandas("metrics")
        models = rows["model"].unique()
        if model is None and len(models) > 1:
            raise InputError(f"There are several models: {listed(models)}. Say which with model=.")
        rows = _rows_with(rows, "model", models[0] if model is None else model)
        default_split = next(name for name in FAIREST_FIRST if name in rows["split"].to_numpy())
        figure = _rows_with(_rows_with(rows, "split", split or default_split), "metric", metric)["value"].iloc[0]
        return None if pd.isna(figure) else float(figure)

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return bool(self.to_pandas("checks")["passed"].all())

    def save(
        self,
        lake: Lake | str | Path | None = None,
        *,
        database: str | None = None,
        run_id: str | None = None,
        replace: bool = False,
    ) -> str:
        """Write the tables, the report and any models to the lake, and return the run's id.

        `lake` and `database` default to those that `evaluate` was given. Raises InputError if the id is unsafe, or if
        a finished run has it and `replace` is not set.
        """
        into, spark, models = Lake(lake or self._lake, database), self._spark, self._models
        catalog.claim(into)
        saved_id = new_run_id(self.about["name"]) if run_id is None else run_id
        with ThreadPoolExecutor(1) as pool:
            page = pool.submit(self._page, saved_id)
            with publishing(into, spark, self._row(saved_id), self._tables, replace) as files:
                in_parallel(lambda name: models[name].save(spark, files.model_path(saved_id, name)), models, spark)
                if not page.exception():
                    write_text(files.report_path(saved_id), page.result())
        self.run_id, self._saved_in = saved_id, into.root
        catalog.update(into, f"The run {saved_id}")
        # This is raised only after the run is saved, so that a failed plot does not lose hours of training.
        if error := page.exception():
            raise SparkevalError(f"The run {saved_id} is saved, but its report could not be drawn: {error}") from error
        self.report_path = into.files.report_path(saved_id)
        return saved_id

    def log_to_mlflow(self) -> str:
        """Log the settings, the metrics, the report and, once it is saved, the run's id. Returns MLflow's id for it.

        Raises InputError if the `mlflow` extra is not installed, and SparkevalError if the server fails.
        """
        tables = self.small_tables()
        return tracking.log_run(
            tables, read_text(self.report_path) if self.report_path else render(tables), self._saved_in
        )

    def small_tables(self, run_id: str | None = None) -> dict[str, pd.DataFrame]:
        """The tables that reports and plots are drawn from, as pandas frames."""
        row = self._row(run_id or self.run_id) | {"finished_at": datetime.now(UTC)}
        return {name: self.to_pandas(name) for name in NEEDED if name in self._tables} | {"runs": pd.DataFrame([row])}

    def _page(self, run_id: str) -> str:
        return render(self.small_tables(run_id))

    def _row(self, run_id: str | None) -> dict[str, Any]:
        versions = {"python": python_version(), "spark": self._spark.version}
        return self.about | {"run_id": run_id, "versions": versions | {name: version(name) for name in LIBRARIES}}

    def _repr_html_(self) -> str:
        return summary_html(self.small_tables())

    def __repr__(self) -> str:
        return f"<Result of {listed(self.to_pandas('metrics')['model'].unique())}: {', '.join(self._tables)}>"


def _rows_with(rows: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
    kept = rows[rows[column] == value]
    if kept.empty:
        raise unknown(column, value, rows[column].unique())
    return kept
