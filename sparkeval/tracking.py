"""Log a run's settings, metrics and report to the tracking server that MLflow is set up for."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

import pandas as pd
lazy import mlflow

from sparkeval.credentials import without_secrets
from sparkeval.errors import InputError, SparkevalError
from sparkeval.progress import step
from sparkeval.tables import FAIREST_FIRST

# Unless the user has set these. MLflow would try a dead server for four minutes, and print among the results.
VARIABLES = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}
NOT_IN_A_NAME = re.compile(r"[^\w :.-]|(?<!\w)\.")
TAGGED = ("run_id", "kind", "source", "source_version", "best_model", "best_metric")


def require_mlflow() -> None:
    if find_spec("mlflow") is None:
        raise InputError("Logging to MLflow needs its client. Install that with: pip install 'sparkeval[mlflow]'")


def log_run(tables: Mapping[str, pd.DataFrame], page: str, lake: str | None) -> str:
    """Make an MLflow run, inside any active one, and return its id. `lake` is None if the run is not saved.

    Raises SparkevalError, which says how to log it later, if MLflow fails.
    """
    require_mlflow()
    run = tables["runs"].convert_dtypes().astype(object).iloc[0].dropna()
    tags = {f"sparkeval.{name}": without_secrets(str(run[name])) for name in TAGGED if name in run}
    tags |= {"sparkeval.lake": lake} if lake else {}
    if len(checks := tables.get("checks", pd.DataFrame())):
        tags["sparkeval.passed"] = str(bool(checks["passed"].all())).lower()
    try:
        with step("Logging to MLflow"), ExitStack() as restoring:
            for name in VARIABLES.keys() - os.environ.keys():
                os.environ[name] = VARIABLES[name]
                restoring.callback(os.environ.pop, name)
            with mlflow.start_run(run_name=run.get("run_id", run["name"]), nested=True, tags=tags) as logged:
                mlflow.log_params(dict(_parameters(json.loads(without_secrets(run["config"])))), synchronous=True)
                mlflow.log_metrics(dict(_metrics(tables["metrics"], run["best_model"])), synchronous=True)
                mlflow.log_text(page, "report.html")
            return str(logged.info.run_id)
    except Exception as error:
        cause = without_secrets(" ".join(str(error).split()))[:400].rstrip(".")
        later = (
            f"The run is saved, so log it later with `sparkeval mlflow {run['run_id']}` on the lake {lake}."
            if lake
            else "Save the result, and log it later with `sparkeval mlflow RUN`."
        )
        raise SparkevalError(f"Cannot log to MLflow: {cause}. {later}") from error


def _parameters(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting that has a value, under a name such as `models.tree.kind`."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _parameters(value, f"{prefix}{_as_name(name)}.")
        elif value is not None and value != []:
            yield prefix + _as_name(name), value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _metrics(rows: pd.DataFrame, best: str) -> Iterator[tuple[str, float]]:
    """Every figure as `MODEL/SPLIT/METRIC`. The best model's fairest ones also have bare names, to compare runs by."""
    rows = rows.dropna(subset="model")
    fairest = next(split for split in FAIREST_FIRST if split in rows["split"].to_numpy())
    for row in rows.to_dict("records"):
        names = ["/".join(_as_name(row[part]) for part in ("model", "split", "metric"))]
        names += [_as_name(row["metric"])] if (row["model"], row["split"]) == (best, fairest) else []
        for figure, suffix in {"value": "", "lower": ".lower", "upper": ".upper"}.items():
            if pd.notna(row[figure]):
                yield from ((name + suffix, row[figure]) for name in names)


def _as_name(text: str) -> str:
    """MLflow allows few characters in a name. Any other is written as its code, so that names stay distinct."""
    return NOT_IN_A_NAME.sub(lambda other: f"_{ord(other[0]):x}_", text)
