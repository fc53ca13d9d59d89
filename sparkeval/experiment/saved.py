"""A run's models on disk, with their preparation and threshold, and predictions from them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkeval.errors import InputError
from sparkeval.evaluation import Scorer
from sparkeval.experiment.rows import feature_columns
from sparkeval.lake.storage import read_text, write_text
from sparkeval.ml.crossfit import Scoring, with_scores
from sparkeval.ml.members import units
from sparkeval.ml.preparation import Preparation
from sparkeval.ml.stage import positive_probability
from sparkeval.ml.storage import Folder
from sparkeval.progress import log

DOCUMENT = "model.json"
FORMAT = 1
ADDED = ("score", "probability", "predicted")


def decisions(scorer: Scorer, classes: Sequence[str], threshold: float | None) -> tuple[Column, Column, Column]:
    """The columns `score`, `probability` and `predicted`. The threshold is in the score's units; None is even odds."""
    score = F.col(scorer.column)
    if len(classes) > 2:
        place = F.array_position(score, F.array_max(score)).cast("int")
        score = probability = F.array_max(score)
        predicted = F.element_at(F.lit(list(classes)), place)
    else:
        if threshold is None:
            threshold = 0.5 if scorer.units == "probability" else 0.0
        probability = positive_probability(score, scorer.units)
        predicted = F.when(score >= threshold, classes[1]).otherwise(classes[0])
    return score.alias("score"), probability.alias("probability"), predicted.alias("predicted")


@dataclass(frozen=True)
class Predictor:
    """`models` holds, by score column, every model that is needed. The last is the one that decides."""

    models: Mapping[str, Scoring]
    vectors: Mapping[str, Preparation]
    classes: Sequence[str]
    threshold: float | None

    def transform(self, frame: DataFrame) -> DataFrame:
        """The frame's columns, then `score`, `probability` and `predicted`. Its own of those names gain `input_`.

        Raises InputError if a feature is missing.
        """
        features = list(dict.fromkeys(part.feature for each in self.vectors.values() for part in each.parts))
        kept = [f"kept{place}" for place in range(len(frame.columns))]
        rows = frame.select("*", *feature_columns(frame, features)).toDF(*kept, *(each.column for each in features))
        for vector, preparation in self.vectors.items():
            rows = preparation.transform(rows, vector)
        column, top = list(self.models.items())[-1]
        added = decisions(Scorer(column, column, units(top.model)), self.classes, self.threshold)
        scored = with_scores(rows, self.models, len(self.classes))
        return scored.select(*kept, *added).toDF(*_out_of_the_way(frame.columns), *ADDED)


def _out_of_the_way(columns: Sequence[str]) -> list[str]:
    taken, names = {name.casefold() for name in columns}, []
    for given in columns:
        name = given
        if given.casefold() in ADDED:
            while name.casefold() in taken:
                name = f"input_{name}"
            log.warning("The column %r is kept as %r, because the prediction takes its name.", given, name)
        names.append(name)
    return names


def save_model(spark: SparkSession, path: str, own: Predictor, members: Sequence[str]) -> None:
    """Write a model's own parts. `members` are the paths of those that it reads, in the same folder as itself."""
    document = {
        "format": FORMAT,
        "classes": list(own.classes),
        "threshold": own.threshold,
        "members": [member.rpartition("/")[2] for member in members],
        "vectors": {name: preparation.to_dict() for name, preparation in own.vectors.items()},
        "models": Folder(spark, path).encode(dict(own.models)),
    }
    write_text(f"{path}/{DOCUMENT}", json.dumps(document))


def load_model(spark: SparkSession, path: str) -> Predictor:
    """A saved model, with the members that lie beside it. Raises InputError for a newer format."""
    folder, _, name = path.rstrip("/").rpartition("/")
    documents: dict[str, Any] = {}

    def read(name: str) -> None:
        document = json.loads(read_text(f"{folder or '.'}/{name}/{DOCUMENT}"))
        if document["format"] > FORMAT:
            raise InputError(f"The model {path} was saved by a newer sparkeval. Upgrade to load it.")
        for member in document["members"]:
            if member not in documents:
                read(member)
        documents[name] = document

    read(name)
    models: dict[str, Scoring] = {}
    vectors: dict[str, Preparation] = {}
    for member, document in documents.items():
        vectors |= {column: Preparation.from_dict(saved) for column, saved in document["vectors"].items()}
        parts = Folder(spark, f"{folder or '.'}/{member}").decode(document["models"])
        models |= {column: Scoring(*part) for column, part in parts.items()}
    return Predictor(models, vectors, documents[name]["classes"], documents[name]["threshold"])
