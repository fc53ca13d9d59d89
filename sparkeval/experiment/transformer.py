"""A run's model as a stage of a user's own Pipeline."""

from typing import Self

from pyspark.ml import Transformer
from pyspark.sql import DataFrame

from sparkeval.experiment.saved import FORMAT, Predictor, require_known_format
from sparkeval.ml.features.preparation import Preparation
from sparkeval.ml.nodes import FittedModel
from sparkeval.ml.saving import Savable


class TrainedModel(Savable, Transformer):
    """What `sparkeval.load` returns. It holds the model with its members, its feature preparation and its threshold."""

    @classmethod
    def of(cls, predictor: Predictor, name: str) -> Self:
        model = cls()
        vectors = {column: preparation.to_dict() for column, preparation in predictor.vectors.items()}
        model.learned = vars(predictor) | {"vectors": vectors, "name": name, "format": FORMAT}
        return model

    def _transform(self, dataset: DataFrame) -> DataFrame:
        own = self.learned
        require_known_format(own["format"], own["name"])
        models = {column: FittedModel(*part) for column, part in own["models"].items()}
        vectors = {column: Preparation.from_dict(vector) for column, vector in own["vectors"].items()}
        return Predictor(models, vectors, own["classes"], own["threshold"]).transform(dataset, own["name"])

    def __repr__(self) -> str:
        return f"<TrainedModel {self.learned.get('name')}>"
