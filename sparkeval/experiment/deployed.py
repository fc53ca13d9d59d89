"""Saved models as they are deployed: their settings, their scores on new rows, and the marks that `predict` leaves."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession, functions as F

from sparkeval.errors import InputError, listed, unknown
from sparkeval.evaluation.arguments import DECISIONS, MARKS, SCORED_BY
from sparkeval.evaluation.inputs import SavedScore
from sparkeval.evaluation.labels import same_label
from sparkeval.evaluation.thresholds import ThresholdRule
from sparkeval.experiment.saved import Predictor, described, load_model
from sparkeval.lake import Lake, finished
from sparkeval.ml.features.steps import Feature
from sparkeval.progress import log, step
from sparkeval.sources.options import ModelOptions, ReadOptions
from sparkeval.sources.reading import read_source
from sparkeval.sources.source import Source
from sparkeval.tables import TABLES

EXPLAINING = ("importances", "permutation_importances")


@dataclass(frozen=True)
class SavedModel:
    """A trained model of a finished run. `run` is that run's row in `runs`.

    Whatever reads the lake raises SparkevalError if the run has since been replaced, so two runs are never mixed.
    """

    lake: Lake
    run_id: str
    name: str
    run: pd.DataFrame

    @classmethod
    def find(cls, lake: Lake, run_id: str, name: str | None) -> SavedModel:
        """The named model, or else the run's best. Raises InputError unless it was trained. Starts no JVM."""
        stored = lake.read_run(run_id, ["models"])
        if "models" not in stored:
            raise InputError(
                f"The run {run_id!r} evaluated scores and trained no model. Name one made by `sparkeval run`."
            )
        name = str(stored["runs"]["best_model"][0]) if name is None else name
        models = stored["models"].set_index("model")
        if name not in models.index:
            raise unknown("model", name, models.index)
        if models["status"][name] != "trained":
            raise InputError(f"The model {name!r} failed to train, so choose another. {models['note'][name]}")
        return cls(lake, run_id, name, stored["runs"])

    def table(self, name: str) -> pd.DataFrame:
        """Its run's rows of a result table."""
        with finished.unchanged(self.lake, self.run):
            return self.lake.read_run(self.run_id, [name]).get(name, pd.DataFrame(columns=TABLES[name].columns))

    @property
    def config(self) -> Any:
        return json.loads(self.run["config"][0])

    @property
    def positive(self) -> str | None:
        found = self.run["positive"][0]
        return None if pd.isna(found) else str(found)

    @property
    def threshold_as_probability(self) -> float | None:
        found = self.table("thresholds").set_index("model")["probability"].get(self.name)
        return None if found is None or pd.isna(found) else float(found)

    @cached_property
    def described(self) -> tuple[list[str], dict[Feature, list[str]]]:
        """Its classes, and its features with the values that it encodes."""
        with finished.unchanged(self.lake, self.run):
            return described(self._path)

    @property
    def _path(self) -> str:
        return self.lake.files.model_path(self.run_id, self.name)

    def training_source(self) -> Source:
        """The rows that its run read, as they were then if they are in a Delta table."""
        run, data = self.run.iloc[0], self.config["data"]
        version = None if pd.isna(run["source_version"]) else int(run["source_version"])
        options = ReadOptions(**data["read"] or {})
        return read_source(run["source"], self.lake, version=version, where=data["where"], options=options)

    def options(self, given: ReadOptions | None) -> ModelOptions:
        """How to read rows for it. Starts no JVM."""
        _, levels = self.described
        # Type inference on a small batch could read a category as numbers or booleans, which would change its spelling.
        categories = {
            each.name.casefold(): levels[each] for each in levels if each.kind == "category" and each.was_text
        }
        raw = {each.name.casefold() for each in levels if each.stored_as is None}
        return ModelOptions(**asdict(given or ReadOptions()), categories=categories, raw=raw)

    def load(self, spark: SparkSession) -> Predictor:
        with step(f"Loading {self.name}"), finished.unchanged(self.lake, self.run):
            return load_model(spark, self._path)


def saved_models(lake: Lake, names: Sequence[str]) -> dict[str, SavedModel]:
    """The models by their names, each of which is `RUN` or `RUN:MODEL`."""
    parts = {name: name.partition(":") for name in names}
    return {
        name: SavedModel.find(lake, run_id, model if colon else None) for name, (run_id, colon, model) in parts.items()
    }


def with_their_settings(given: Mapping[str, Any], models: Mapping[str, SavedModel]) -> dict[str, Any]:
    """The arguments of `evaluate`, with the label, the positive class and any costs that the models' runs agree on."""

    def agreed(what: str, values: list[Any], advice: str) -> Any:
        if len(set(values)) > 1:
            each = "; ".join(f"{name}: {value!r}" for name, value in zip(models, values, strict=True))
            raise InputError(f"The models' runs differ in their {what} ({each}). {advice}")
        return values[0]

    settings, configs = dict(given), [model.config for model in models.values()]
    if given["label"] is None:
        if any(each["data"]["cut"] for each in configs):
            raise InputError("A run cut its label at the median. Name as the label a column that holds high and low.")
        settings["label"] = agreed("label", [each["data"]["label"] for each in configs], "Name the label.")
    positive = agreed("positive class", [model.positive for model in models.values()], "Evaluate them apart.")
    if positive is not None:
        if given["positive"] is not None and not same_label(given["positive"], positive):
            raise InputError(f"The saved models predict {positive!r}, not {given['positive']!r}. Leave out positive.")
        settings["positive"] = positive
    settings["one_vs_rest"] = given["one_vs_rest"] or any(each["data"]["one_vs_rest"] for each in configs)
    rule, rules = given["threshold"], [each["threshold"] or {} for each in configs]
    costs = {(each["cost_fp"], each["cost_fn"]) for each in rules if each.get("cost_fp") is not None}
    if given["cost_fp"] is given["cost_fn"] is (rule.cost_fp if isinstance(rule, ThresholdRule) else None) is None:
        if len(costs) == 1:
            ((settings["cost_fp"], settings["cost_fn"]),) = costs
        elif costs:
            log.warning("The models' runs have different costs. Give cost_fp and cost_fn to compare them in money.")
    return settings


def options_for(models: Mapping[str, SavedModel], given: ReadOptions | None) -> ModelOptions:
    """How to read rows for all of the models."""
    each = [model.options(given) for model in models.values()]
    names = {name for options in each for name in options.categories}
    levels = {name: [level for options in each for level in options.categories.get(name, ())] for name in names}
    return replace(each[0], categories=levels, raw={name for options in each for name in options.raw})


def with_saved_scores(frame: DataFrame, models: Mapping[str, SavedModel]) -> tuple[DataFrame, dict[str, SavedScore]]:
    """The rows with a score column for each model."""
    saved = {}
    for number, (name, model) in enumerate(models.items()):
        predictor, column = model.load(frame.sparkSession), f"sparkeval_score{number}"
        frame = predictor.with_score(frame, column)
        saved[name] = SavedScore(column, predictor.units, predictor.threshold, predictor.classes)
    return frame, saved


def explanations(models: Mapping[str, SavedModel]) -> dict[str, pd.DataFrame]:
    """The importances that the models' runs stored, under the names that the models have here."""
    found = {}
    for table in EXPLAINING:
        has_rows = {name: model for name, model in models.items() if table in model.run["tables"][0]}
        stored = ((name, model.name, model.table(table)) for name, model in has_rows.items())
        if parts := [rows[rows["model"] == own].assign(model=name) for name, own, rows in stored]:
            found[table] = pd.concat(parts).drop(columns="run_id")
    return found


def marked_scores(frame: DataFrame, scores: Sequence[str]) -> dict[str, SavedScore]:
    """Those of the `scores` that `predict` wrote, with its threshold. Raises InputError if there were several."""
    own = [name for name in scores if name.casefold() in DECISIONS[:2]]
    if not own or not set(MARKS) <= set(frame.columns):
        return {}
    found = frame.select(SCORED_BY, *(F.col(name).cast("double") for name in MARKS[1:])).distinct().head(100)
    if len({row[1:] for row in found}) > 1:
        raise InputError(
            f"These rows were scored at different thresholds, by {listed(sorted((row[0] for row in found), key=str))}. "
            f"Keep one model's with where on {SCORED_BY}, give a threshold, or evaluate `predicted`."
        )
    if not found or found[0][1] is None:
        return {}
    model, score, probability = found[0]
    log.info("Using the threshold of %s, which scored these rows.", model)
    by_column = {
        "score": SavedScore("score", "probability" if score == probability else "log_odds", score),
        "probability": SavedScore("probability", "probability", probability),
    }
    return {name: by_column[name.casefold()] for name in own}
