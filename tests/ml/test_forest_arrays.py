import numpy as np
import pytest
from pyspark.ml.classification import RandomForestClassifier
from pyspark.ml.regression import RandomForestRegressor
from pyspark.sql import functions as F

from sparkeval.evaluation.tasks import task_for
from sparkeval.ml import fitting
from sparkeval.ml.models import forest_arrays
from sparkeval.ml.stage import FEATURES, LABEL, WEIGHT, label_metadata, vector_metadata
from sparkeval.spark import private


@pytest.mark.parametrize(
    ("make", "classes", "depth"),
    [
        (RandomForestRegressor, 2, 7),
        (RandomForestRegressor, 2, 0),
        (RandomForestClassifier, 2, 7),
        (RandomForestClassifier, 3, 7),
    ],
)
def test_numpy_gives_sparks_own_scores(vectors, monkeypatch, make, classes, depth):
    random = np.random.default_rng(classes)
    x = np.column_stack([random.integers(0, 7, 600), random.normal(size=(600, 2)), random.integers(0, 4, (600, 2))])
    y = (x[:, 0] * 3 + (x[:, 1] > 0) + x[:, 4] + (random.random(600) < 0.2)).astype(int) % classes
    rows = vectors(x, y, random.integers(0, 4, 600)).select(
        F.col("features").alias(FEATURES, metadata=vector_metadata(5, {0: 7, 4: 4})),
        F.col("label").alias(LABEL, metadata=label_metadata(classes)),
        F.col("w").alias(WEIGHT),
    )
    forest = fitting.fit(make(numTrees=6, maxDepth=depth, seed=1), rows)
    assert (" in {" in forest.toDebugString) == (depth > 0)
    # These fall on a threshold, beyond every threshold, and outside the categories.
    odd = random.choice([0.5, 1.5, 2, -1, 7, 99, np.inf, -np.inf, np.nan], (200, 5))
    new = vectors(np.vstack([x, odd]), np.zeros(800))

    def scored():
        return fitting.with_score(forest, new, F.col("features"), "score", task_for(classes))

    assert private.rows_in_a_tree(forest) > 200 and not forest_arrays.is_worthwhile(forest, new)
    sparks = np.array([row.score for row in scored().collect()])
    monkeypatch.setattr(forest_arrays, "FEWEST_ROWS_IN_A_TREE", 200)
    assert forest_arrays.is_worthwhile(forest, new)
    np.testing.assert_allclose([row.score for row in scored().collect()], sparks, rtol=1e-15, atol=0)


def test_a_frames_sources_are_measured_without_its_cached_rows(spark, tmp_path):
    spark.range(1_000).write.parquet(str(tmp_path / "rows"))
    files = spark.read.parquet(str(tmp_path / "rows"))
    size = sum(file.stat().st_size for file in tmp_path.glob("rows/*.parquet"))
    assert private.bytes_in_sources(files.union(files).where("id > 3")) == 2 * size
    assert private.bytes_in_sources(files.localCheckpoint()) == 0
