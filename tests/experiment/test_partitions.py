import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sparkeval.dataset import split
from sparkeval.dataset.building import cached_dataset
from sparkeval.experiment.config import load_config
from sparkeval.experiment.training import train
from sparkeval.spark import frames

pytestmark = pytest.mark.slow


def test_a_wide_table_with_no_id_trains_on_several_partitions(spark, monkeypatch):
    monkeypatch.setattr(split, "ROWS_PER_PARTITION", 120)
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(300, 30))).add_prefix("x").assign(y=np.arange(300) % 2)
    settings = {"data": {"source": "memory", "label": "y"}, "split": {"folds": 2}, "models": {"m": {"kind": "lda"}}}
    config = load_config(settings)
    with cached_dataset(spark.createDataFrame(data).localCheckpoint(), config) as dataset:
        rows, features = dataset.training.toPandas(), [each.column for each in dataset.features]
        training = train(dataset, config)
    found = training.scored["train"].toPandas().set_index("row_id")[training.scorers["train"][0].column]
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(rows[features], rows["label"])
    np.testing.assert_allclose(found[rows["row_id"]], oracle.decision_function(rows[features]), atol=1e-8)


def test_rows_that_outgrow_memory_go_to_disk_and_give_the_same_scores(table, trained, monkeypatch):
    models = {"logistic": {"kind": "logistic_regression"}, "boosting": {"kind": "xgboost"}}
    in_memory = trained(table(), models)
    monkeypatch.setattr(frames, "MOST_OF_THE_MEMORY", 1e-6)
    on_disk = trained(table(), models)
    for each, in_heap in ((in_memory, True), (on_disk, False)):
        level = each.training.scored["test"]._jdf.logicalPlan().rdd().getStorageLevel()
        assert level.useMemory() == in_heap
    for name, expected in in_memory.scores.items():
        pd.testing.assert_frame_equal(on_disk.scores[name], expected)
