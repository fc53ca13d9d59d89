"""Trees that split on a category as one column, and forests that are fitted in parts and merged."""

import logging

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from sparkeval import progress
from sparkeval.experiment.saved import load_model
from sparkeval.ml import fitting
from sparkeval.ml.models import merging


def test_one_split_can_separate_any_set_of_a_categorys_values(trained):
    kind = np.arange(800) % 80
    data = pd.DataFrame({"id": range(800), "kind": [f"k{each}" for each in kind], "y": (kind % 3 == 0).astype(int)})
    stump = {"kind": "decision_tree", "params": {"maxDepth": 1}}
    few_bins = stump | {"params": {"maxDepth": 1, "maxBins": 32}}
    run = trained(data, {"whole": stump, "asked": stump | {"features": {"encode": "one_hot"}}, "binned": few_bins})
    test, features = run.scores["test"], run.tables["importances"]["feature"]
    np.testing.assert_array_equal(test["by_whole"], test["y"])
    assert features["whole"] == "kind"
    assert len(features["asked"]) == len(features["binned"]) == 80


@pytest.mark.parametrize(("classes", "leaf", "count"), [(2, 0.05, 1), (3, 0.04, 2)])
def test_each_fold_is_scored_by_the_trees_that_never_saw_it(table, trained, monkeypatch, classes, leaf, count):
    parts, fit = [], fitting.fit

    def recorded(estimator, rows):
        parts.append(({tuple(row[0]) for row in rows.collect()}, fit(estimator, rows)))
        return parts[-1][1]

    monkeypatch.setattr(fitting, "fit", recorded)
    params = {"numTrees": 6, "maxDepth": 3, "minWeightFractionPerNode": leaf}
    forest = {"kind": "random_forest", "params": params, "features": {"scale": "none"}}
    run = trained(table(classes, rows=1200), {"m": forest}, split={"folds": 4})
    trees = [(seen, tree) for seen, part in parts for tree in part.trees]
    assert (len(parts), len(trees)) == (4, 6)
    assert f"from {count} of the 4 folds" in run.tables["models"].loc["m", "method"]
    for split in ("cv", "test"):
        for _, row in run.scores[split].head(12).iterrows():
            values = tuple(row[["a", "b.b", "score"]])
            unseen = [tree for seen, tree in trees if values not in seen]
            assert (len(unseen) < 6) == (split == "cv")
            each = [(t.predict if classes == 2 else t.predictProbability)(Vectors.dense(values)) for t in unseen]
            np.testing.assert_allclose(row["by_m"], np.mean(each, axis=0))


@pytest.mark.parametrize("params", [{"subsamplingRate": 1.0}, {"minWeightFractionPerNode": 0.001}])
def test_a_forest_with_its_own_sample_or_small_leaves_draws_from_all_folds(table, trained, params):
    params = {"numTrees": 4, "maxDepth": 2, "minWeightFractionPerNode": 0.1} | params
    models = trained(table(), {"m": {"kind": "random_forest", "params": params}}).tables["models"]
    assert models.loc["m", "method"] == "Fitted on the training rows."


@pytest.mark.slow
def test_a_merged_ensemble_keeps_up_with_its_best_member_and_reports_progress(
    table, trained, spark, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(merging, "FEWEST_IN_A_LEAF", 1)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    data = table(rows=4000, class_sep=0.5).assign(y=lambda rows: rows["y"] ^ (rows["a"] > 5))
    models = {
        "lda": {"kind": "lda"},
        "near": {"kind": "knn", "params": {"k": 25}},
        "top": {"kind": "two_level_ensemble", "inputs": ["lda", "near"], "params": {"numTrees": 6}},
    }
    with caplog.at_level(logging.INFO, "sparkeval"):
        run = trained(data, models)
    assert any(message.startswith("5 of 6 fits done, about 0:00:") for message in caplog.messages)
    assert "from 1 of the 2 folds" in run.tables["models"].loc["top", "method"]
    assert [scorer.name for scorer in run.training.scorers["cv"]] == list(models)
    test = run.scores["test"]
    areas = {name: roc_auc_score(test["y"], test[f"by_{name}"]) for name in models}
    assert areas["top"] > areas["near"] - 0.003 > areas["lda"] + 0.1

    stack, _ = next(iter(run.training.predictors["top"].models.values()))
    slopes = []
    for _, rows in run.scores["cv"].groupby("fold"):
        chances = 1 / (1 + np.exp(-rows[["by_lda"]]))
        slopes.append(LogisticRegression(alpha=1e-4).fit(chances, rows["y"]).coef_.item())
    assert stack.coefficients[0] == pytest.approx(np.mean(np.clip(slopes, 0, None)), rel=0.05)
    run.save(tmp_path, {})
    again = load_model(spark, f"{tmp_path}/top").transform(spark.createDataFrame(test[["a", "b.b", "score"]]))
    np.testing.assert_allclose(again.toPandas()["score"], test["by_top"], rtol=1e-12)
