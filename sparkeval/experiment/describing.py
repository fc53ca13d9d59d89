"""The result tables that describe a run's models."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from textwrap import shorten
from typing import Any

import pandas as pd
from pyspark.ml import Model
from pyspark.ml.classification import LogisticRegressionModel
from pyspark.ml.param import Params

from sparkeval.experiment.config import Config, ModelConfig
from sparkeval.experiment.diagnostics import explaining
from sparkeval.experiment.methods import STACK, method
from sparkeval.experiment.plan import TrainingPlan, candidates
from sparkeval.ml import fitting
from sparkeval.ml.crossfit import CrossFit
from sparkeval.ml.models.selecting import Selecting, selected_rows
from sparkeval.ml.nodes import NodeResult
from sparkeval.ml.stage import is_weighted
from sparkeval.progress import log
from sparkeval.spark.causes import causes

# Spark's messages can quote a whole feature vector.
LONGEST_REASON = 300


def describe(fit: CrossFit, plan: TrainingPlan, config: Config, classes: Sequence[str]) -> dict[str, pd.DataFrame]:
    """The `models`, `tuning`, `ensemble_members`, `importances` and `coefficients` tables. Logs each model's notes."""
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for name, column in plan.columns.items():
        result, settings = fit.results[column], config.models[name]
        row: dict[str, Any] = {"kind": settings.kind, "inputs": settings.inputs or None, "seconds": result.seconds}
        by_table = {"tuning": _tuning_rows(result, settings)}
        if result.model:
            by_table |= _trained_rows(result.model, result, fit, plan, classes)
            row |= by_table["models"][0]
            row["params"] = _as_map(row["params"] | settings.params | candidates(settings)[result.chosen])
            if row["note"]:
                log.warning("The model %s: %s", name, row["note"])
        else:
            row |= {"status": "failed", "params": _as_map(settings.params), "note": reason(result.error)}
            log.warning("The model %s failed to train: %s", name, row["note"])
        for table, rows in (by_table | {"models": [row]}).items():
            tables[table] += [{"model": name, "split": "train"} | each for each in rows]
    return {table: pd.DataFrame(rows) for table, rows in tables.items() if rows}


def reason(error: Exception | None) -> str:
    """Why a fit failed, in one line: its innermost cause."""
    return shorten(causes(error)[-1].line, LONGEST_REASON, placeholder=" ...") if error else ""


def _trained_rows(
    outer: Model, result: NodeResult, fit: CrossFit, plan: TrainingPlan, classes: Sequence[str]
) -> dict[str, list[dict[str, Any]]]:
    """A trained model's rows in every table but `tuning`."""
    node, task, estimator = result.node, fit.data.task, result.node.candidates[result.chosen]
    inputs = [name for column in result.inputs for name in task.feature_names(plan.names.get(column, STACK), classes)]
    names = plan.vectors[node.features].names if node.features else inputs
    model, indices = explaining.unwrapped(outer, len(names))
    names, rows = [names[index] for index in indices], fit.training_rows(result)
    notes, settings = _notes(result, fit, plan), _settings(estimator)
    if not estimator.hasParam("weightCol") and is_weighted(rows):
        notes.append(fitting.REPEATED)
    coefficients, deviances = list[dict[str, Any]](), dict[str, float]()
    if isinstance(model, LogisticRegressionModel):
        settings |= {"regParam": model.getRegParam(), "standardization": model.getStandardization()}
        if isinstance(estimator, Selecting):
            rows = selected_rows(rows, indices)
        coefficients, deviances = explaining.coefficients(model, names, classes, rows)
        if explaining.is_separated(deviances):
            notes.append("The classes are separable, so unpenalised coefficients grow without end. Set regParam.")
    inner_seconds = sum(fit.results[column].seconds for column in result.inputs if column not in plan.names)
    row = {
        "status": "trained",
        "params": settings,
        "method": method(outer, result, fit, plan),
        "units": task.score_units(fitting.units(outer)),
        "note": " ".join(notes) or None,
        "seconds": result.seconds + inner_seconds,
    }
    return {
        "models": [row | deviances],
        "ensemble_members": [{"member": plan.names[name]} | each._asdict() for name, each in result.estimates.items()],
        "importances": explaining.importances(model, names),
        "coefficients": coefficients,
    }


def _notes(result: NodeResult, fit: CrossFit, plan: TrainingPlan) -> list[str]:
    node, notes = result.node, list(result.notes)
    if node.tune_on and result.tuning and not any(result.tuning.values()):
        notes.append(f"{node.tune_on.name} is undefined for every candidate, so the first was kept.")
    failed = [column for column in (*node.inputs, *node.members) if not fit.results[column].model]
    return notes + [f"It goes without {plan.names.get(column, STACK)}, which failed." for column in failed]


def _tuning_rows(result: NodeResult, settings: ModelConfig) -> list[dict[str, Any]]:
    """One row for each candidate, or none if the model had no choice."""
    grid, rows = candidates(settings), []
    for number, params in enumerate(grid if len(grid) > 1 else ()):
        values, failure = result.tuning.get(number, []), result.failures.get(number) or result.error
        row = {
            "split": "cv",
            "candidate": number,
            "params": _as_map(params),
            "metric": result.node.tune_on and result.node.tune_on.name,
            "value": fmean(values) if values else None,
            "spread": stdev(values) if len(values) > 1 else None,
            "chosen": number == result.chosen and not result.error,
            "note": None if values else reason(failure) or "The metric is undefined on every fold.",
        }
        rows.append(row)
    return rows


def _as_map(params: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Parameters as the entries of a map column."""
    return [(name, str(value).lower() if isinstance(value, bool) else str(value)) for name, value in params.items()]


def _settings(estimator: Params) -> dict[str, Any]:
    """Every parameter that affects the model, including defaults. A regression tree is shown as its gini equivalent."""
    values = {each.name: value for each, value in estimator.extractParamMap(fitting.unpruned(estimator)).items()}
    if inner := values.pop("estimator", None):
        return _settings(inner) | {name: value for name, value in values.items() if name == "stackWeight"}
    if values.get("impurity") == "variance" and "lossType" not in values:
        values |= {"impurity": "gini", "minInfoGain": 2 * values["minInfoGain"]}
    irrelevant = ("Col", "threshold", "InMB", "cacheNodeIds", "checkpointInterval", "aggregationDepth")
    return {name: values[name] for name in sorted(values) if values[name] is not None and not name.endswith(irrelevant)}
