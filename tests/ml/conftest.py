import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml.functions import array_to_vector, vector_to_array
from sklearn.datasets import make_classification


@pytest.fixture(scope="session")
def sample():
    def make(classes=2, rows=300, seed=0, **settings):
        settings = {"n_features": 4, "n_informative": 3, "n_redundant": 0, "n_clusters_per_class": 1} | settings
        return make_classification(rows, n_classes=classes, flip_y=0.1, random_state=seed, **settings)

    return make


@pytest.fixture(scope="session")
def vectors(spark):
    """Arrays as the frame that Spark ML takes."""

    def make(features, labels, weights=1.0, partitions=1):
        rows = pa.table(
            {
                "row": np.arange(len(labels)),
                "x": list(features),
                "label": labels * 1.0,
                "w": weights * np.ones(len(labels)),
            }
        )
        frame = spark.createDataFrame(rows).withColumn("features", array_to_vector("x")).drop("x")
        return (frame.coalesce(1) if partitions == 1 else frame.repartition(partitions)).localCheckpoint()

    return make


@pytest.fixture(scope="session")
def chances():
    """A model's probabilities, in the order of the arrays."""

    def of(model, frame):
        rows = model.transform(frame).select("row", vector_to_array("probability")).collect()
        return np.array([values for _, values in sorted(rows)])

    return of
