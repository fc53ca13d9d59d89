"""Shuffled labels give chance in every kind of split, although the features could be learned by heart."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from sparkeval.dataset.building import cached_dataset
from sparkeval.experiment.config import load_config
from sparkeval.experiment.evaluating import evaluate_run
from sparkeval.experiment.training import train

pytestmark = pytest.mark.slow

ROWS = 1200
MODELS = {
    "chosen": {"kind": "lda", "features": {"select": 30, "min_correlation": 0}},
    "nearest": {"kind": "knn", "grid": {"k": [1, 3]}},
    "top": {"kind": "lda", "inputs": ["chosen", "nearest"]},
}
SPLITS = {
    "random": ({}, {}),
    "group": ({}, {}),
    "time": ({}, {"time": "day"}),
    "median cut": ({"label": "amount", "cut": "median", "exclude": ["y"]}, {}),
    "nested": ({}, {"nested": True, "folds": 3}),
}


@pytest.mark.parametrize("kind", SPLITS)
def test_shuffled_labels_give_chance(spark, kind):
    random = np.random.default_rng(0)
    entity = np.arange(ROWS) // (2 if kind == "group" else 1)
    amount = random.normal(size=ROWS)[entity]
    table = pd.DataFrame({"x": list(random.normal(size=(ROWS, 150))[entity]), "amount": amount, "y": amount > 0})
    table = table.assign(day=entity, patient_id=entity)
    data, split = SPLITS[kind]
    data = {"source": "t", "label": "y", "features": ["x"]} | data
    settings = {"data": data, "split": {"folds": 2, "test": 0.4} | split, "threshold": {"maximize": "f1"}}
    config = load_config(settings | {"models": MODELS})
    with cached_dataset(spark.createDataFrame(pa.table(table)).coalesce(1), config) as dataset:
        tables = evaluate_run(train(dataset, config), config).tables
    areas = tables["metrics"].query("metric == 'roc_auc'").set_index(["split", "model"])
    assert areas["value"]["train", "chosen"] > 0.65
    assert len(areas.loc["cv"]) == (3 if kind == "nested" else 2)
    # Three standard errors, for the 480 rows or the 240 patients of the test.
    np.testing.assert_allclose(areas["value"][["cv", "test"]], 0.5, atol=0.11 if kind == "group" else 0.08)
    assert sorted(tables["thresholds"]["model"]) == sorted(MODELS)
    assert tables["thresholds"]["rule"].nunique() == 1


def test_the_default_ensemble_competes_on_a_figure_that_noise_does_not_raise(trained):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(1500, 3))).add_prefix("x").assign(id=range(1500), y=np.arange(1500) % 2)
    data["kind"] = random.choice([*"abcdefghijklmnopqrst"], 1500)
    members = {"tree": {"kind": "decision_tree"}, "boosting": {"kind": "xgboost"}}
    top = {"kind": "two_level_ensemble", "inputs": list(members)}
    run = trained(data, members | {"top": top, "deep": top | {"params": {"maxDepth": 6, "numTrees": 2}}})
    names, cv = [scorer.name for scorer in run.training.scorers["cv"]], run.scores["cv"]
    assert names == [*members, "top"]
    # Three standard errors.
    np.testing.assert_allclose([roc_auc_score(cv["y"], cv[f"by_{name}"]) for name in names], 0.5, atol=0.05)
