"""Save and load a run's models with their preparation and threshold, and predict with them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions as F

from sparkeval import storage
from sparkeval.dataset.matching import as_in_training
from sparkeval.errors import InputError
from sparkeval.evaluation.arguments import DECISIONS, MARKS
from sparkeval.evaluation.tasks import task_for
from sparkeval.evaluation.tasks.base import TrainableTask
from sparkeval.evaluation.tasks.binary import positive_probability
from sparkeval.experiment import model_files
from sparkeval.metrics.counts import Units
from sparkeval.ml.features.packing import as_columns
from sparkeval.ml.features.preparation import Encoding, Preparation
from sparkeval.ml.features.steps import Feature
from sparkeval.ml.fitting import units
from sparkeval.ml.nodes import FittedModel, with_scores
from sparkeval.ml.saving import StageFolder
from sparkeval.progress import log

DOCUMENT = "model.json"
FORMAT = 2


@dataclass(frozen=True)
class Predictor:
    """A model with all that it needs to score new rows. `models` is by score column, and the last gives the output.

    Before it is saved, an ensemble holds only its own parts. `members` names the models that are saved beside it.
    """

    models: Mapping[str, FittedModel]
    vectors: Mapping[str, Preparation]
    classes: Sequence[str]
    threshold: float | None
    members: Sequence[str] = ()

    @property
    def task(self) -> TrainableTask:
        return task_for(len(self.classes))

    @property
    def units(self) -> Units:
        return self.task.score_units(units(list(self.models.values())[-1].model))

    def save(self, spark: SparkSession, path: str) -> None:
        document = {
            "format": FORMAT,
            "classes": list(self.classes),
            "threshold": self.threshold,
            "members": list(self.members),
            "vectors": {name: preparation.to_dict() for name, preparation in self.vectors.items()},
            "models": StageFolder(spark, storage.for_spark(path)).encode(dict(self.models)),
        }
        document["files"] = {name: size for name, size in model_files.sizes(path).items() if name != DOCUMENT}
        storage.write_text(f"{path}/{DOCUMENT}", json.dumps(document))

    def transform(self, frame: DataFrame, name: str | None = None) -> DataFrame:
        """The frame with the DECISIONS and the MARKS of the model `name`. Columns of those names gain `input_`."""
        kept, threshold = [f"kept{index}" for index in range(len(frame.columns))], F.lit(self.threshold).cast("double")
        added = self.task.decisions(F.col("score"), self.units, self.classes, self.threshold)
        marks = F.lit(name).cast("string"), threshold, positive_probability(threshold, self.units)
        scored = self.with_score(frame, "score").toDF(*kept, "score")
        return scored.select(*kept, *added, *marks).toDF(*_without_clashes(frame.columns), *DECISIONS, *MARKS)

    def with_score(self, frame: DataFrame, output: str) -> DataFrame:
        """The frame with one more column, in the task's form for scores.

        Raises InputError if a feature is missing, or has values that cannot be converted to its type in training.
        """
        kept = [f"kept{index}" for index in range(len(frame.columns))]
        columns = as_columns(as_in_training(frame, _levels(self.vectors.values())))
        scored = self.scored(frame.select("*", *columns.values()).toDF(*kept, *columns))
        return scored.select(*kept, list(self.models)[-1]).toDF(*frame.columns, output)

    def scored(self, rows: DataFrame) -> DataFrame:
        """Rows that have the features under their internal names, with every model's score column."""
        for vector, preparation in self.vectors.items():
            rows = preparation.transform(rows, vector)
        return with_scores(rows, self.models, self.task)


def _levels(preparations: Iterable[Preparation]) -> dict[Feature, list[str]]:
    """Every feature, with the values that are encoded if it is a category."""
    found: dict[Feature, list[str]] = {}
    for part in (part for each in preparations for part in each.parts):
        known = found.setdefault(part.feature, [])
        if isinstance(part, Encoding):
            known += [level for level in part.levels if level is not None and level not in known]
    return found


def _without_clashes(columns: Sequence[str]) -> list[str]:
    taken, names = {name.casefold() for name in columns}, []
    for given in columns:
        name = given
        if given.casefold() in (*DECISIONS, *MARKS):
            while name.casefold() in taken:
                name = f"input_{name}"
            log.warning("The column %r is kept as %r, because the prediction takes its name.", given, name)
        names.append(name)
    return names


def load_model(spark: SparkSession, path: str) -> Predictor:
    """Load the model at `path`, with any members from the folders beside it.

    Raises InputError for a newer format, and SparkevalError if one of its files is missing or damaged.
    """
    documents = _documents(path)
    models: dict[str, FittedModel] = {}
    for folder, document in documents.items():
        with model_files.stages_in(folder) as stages:
            parts = StageFolder(spark, stages).decode(document["models"])
        models |= {column: FittedModel(*part) for column, part in parts.items()}
    *_, own = documents.values()
    return Predictor(models, _vectors(documents), own["classes"], own["threshold"])


def described(path: str) -> tuple[list[str], dict[Feature, list[str]]]:
    """A saved model's classes, and its features with the values that it encodes. Starts no JVM."""
    *_, own = (documents := _documents(path)).values()
    return own["classes"], _levels(_vectors(documents).values())


def require_known_format(format: int, model: str) -> None:
    if format > FORMAT:
        raise InputError(f"The model {model} was saved by a newer sparkeval. Upgrade to load it.")


def _documents(path: str) -> dict[str, Any]:
    """The parsed model.json of a model and of its members, by folder. Every model comes after its members."""
    folder, _, name = path.rstrip("/").rpartition("/")
    documents: dict[str, Any] = {}

    def read(name: str) -> None:
        model_path = f"{folder or '.'}/{name}"
        if model_path not in documents:
            document = _document(model_path)
            require_known_format(document["format"], path)
            model_files.require(model_path, document.get("files", {}))
            for member in document["members"]:
                read(member)
            documents[model_path] = document

    read(name)
    return documents


def _document(folder: str) -> Any:
    if DOCUMENT not in storage.names_in(folder):
        raise model_files.damaged(folder, f"{DOCUMENT!r} is missing")
    try:
        return json.loads(storage.read_text(f"{folder}/{DOCUMENT}"))
    except ValueError:
        raise model_files.damaged(folder, f"{DOCUMENT!r} is not valid JSON") from None


def _vectors(documents: Mapping[str, Any]) -> dict[str, Preparation]:
    saved = {name: vector for document in documents.values() for name, vector in document["vectors"].items()}
    return {name: Preparation.from_dict(vector) for name, vector in saved.items()}
