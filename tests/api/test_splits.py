"""Multiclass, weights, groups, time and feature steps, each from a dataset to the lake."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import load_wine

from sparkeval.api.evaluating import evaluate
from sparkeval.api.predicting import predict

pytestmark = pytest.mark.slow

LOGISTIC = {"kind": "logistic_regression"}


@pytest.fixture(scope="module")
def wine(ingested, stored_run):
    values = load_wine(as_frame=True).frame.iloc[:, [0, 1, 2, 3, -1]]
    data = values.assign(id=range(len(values)), cask=values.index // 3, amount=values.index % 4 / 2)
    config = {
        "data": {"source": ingested("wine", data), "label": "target", "id": "id", "weight": "amount"},
        "split": {"group": "cask", "folds": 2, "test": 0.3},
        "models": {"logistic": LOGISTIC, "flat": {"kind": "decision_tree", "features": {"pca": 2}}},
    }
    found = stored_run(config, "wine")
    found.data = data
    found.predictions = found.predictions.join(data.set_index(data["id"].astype(str)), on="row_id")
    return found


def test_weighted_multiclass_metrics_equal_scikit_learns(wine):
    for (model, split), rows in wine.predictions.groupby(["model", "split"]):
        given = {"y_true": rows["label"], "y_pred": rows["predicted"], "sample_weight": rows["amount"]}
        expected = {
            "accuracy": metrics.accuracy_score(**given),
            "f1_macro": metrics.f1_score(**given, average="macro"),
            "recall_weighted": metrics.recall_score(**given, average="weighted"),
        }
        assert {name: wine.values[model, split, name] for name in expected} == pytest.approx(expected, abs=1e-9)
        cells = wine.confusion.query(f"model == '{model}' and split == '{split}'")
        matrix = cells.pivot(index="actual", columns="predicted", values="count")
        np.testing.assert_allclose(matrix, metrics.confusion_matrix(**given))
    assert pd.isna(wine.row["positive"])
    assert wine.row["best_metric"] == "roc_auc_macro"


def test_groups_stay_whole_and_get_cluster_robust_intervals(wine):
    assert (wine.predictions.fillna({"fold": -1}).groupby("cask")["fold"].nunique() == 1).all()
    rows = wine.predictions.query("model == 'flat' and split == 'test'")
    alone = evaluate(rows, "label", predicted="predicted", weight="amount", group="cask").to_pandas("metrics")
    own = wine.metrics.query("model == 'flat' and split == 'test'")
    found, expected = (each.set_index("metric").loc["accuracy", ["lower", "upper"]].tolist() for each in (own, alone))
    assert found == pytest.approx(expected) and wine.comparisons["p_value"].notna().any()
    assert set(wine.feature_stats.query("not used")["feature"]) == {"target", "id", "cask", "amount"}


def test_a_saved_model_brings_its_feature_steps(wine, lake):
    stored = wine.predictions.query("model == 'flat' and split == 'test'")
    again = predict("wine", run="wine", model="flat", lake=lake).toPandas().set_index("id").loc[stored["id"]]
    assert again["predicted"].tolist() == stored["predicted"].tolist()
    np.testing.assert_allclose(again["probability"], stored["probability"], atol=1e-12)
    assert set(wine.boundaries["x_feature"]) == {"PC1"}


@pytest.fixture(scope="module")
def dated(customers, ingested, stored_run):
    data = customers(900).assign(day=(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(900) // 5, "D")).date)
    data.loc[:9, "churn"] = None
    roles = {"label": "churn", "positive": "yes", "id": "id", "drop_missing_labels": True}
    config = {
        "data": {"source": ingested("dated", data), **roles},
        "split": {"time": "day", "folds": 2},
        "models": {
            "stump": {"kind": "decision_tree", "params": {"maxDepth": 1}},
            "logistic": LOGISTIC | {"features": {"select": 3, "outliers": "clip"}},
            "broken": {"kind": "naive_bayes", "params": {"modelType": "bernoulli"}},
        },
        "threshold": {"maximize": "recall", "subject_to": "precision >= 0.9"},
        "evaluate": {"baseline": "broken", "checks": ["baseline: roc_auc.lower > 0"]},
    }
    return stored_run(config, "dated")


def test_a_time_split_tests_on_the_latest_rows(dated):
    ids = dated.predictions.astype({"row_id": int}).fillna({"fold": 2}).groupby("fold")["row_id"]
    assert (ids.max().to_numpy()[:-1] < ids.min().to_numpy()[1:]).all()
    assert ids.max()[2] == 899
    rows = dated.predictions.query("model == 'logistic' and split == 'cv'")
    expected = metrics.roc_auc_score(rows["label"] == "yes", rows["score"])
    assert dated.values["logistic", "cv", "roc_auc"] == pytest.approx(expected, abs=1e-9)


def test_rows_with_no_label_are_counted(dated):
    assert dated.feature_stats.set_index("feature")["missing"]["churn"] == 10


def test_a_model_that_cannot_meet_the_rule_decides_nothing(dated, lake):
    assert "the nearest is precision 0." in dated.thresholds.set_index("model")["note"]["stump"]
    assert np.isnan(dated.values["stump", "test", "precision"])
    assert dated.predictions.groupby("model")["predicted"].count()["stump"] == 0
    scored = predict("dated", run="dated", model="stump", lake=lake).toPandas()
    assert (scored["predicted"].count(), scored["probability"].count()) == (0, 900)


def test_a_failed_model_is_recorded_and_the_run_goes_on(dated, lake):
    assert dated.models.set_index("model")["status"]["broken"] == "failed"
    assert set(dated.comparisons["baseline"]) == {"logistic"}
    assert not dated.checks["passed"].any() and dated.checks["note"].str.contains("failed to train").all()
    with pytest.raises(ValueError, match="'broken' failed to train"):
        predict("dated", run="dated", model="broken", lake=lake)


@pytest.fixture(scope="module")
def costed(spark, customers, ingested, stored_run):
    """A run that is ranked on a cost, in a session whose default file system is not the lake's."""
    config = {
        "data": {"source": ingested("costed", customers(400)), "label": "churn", "positive": "yes", "id": "id"},
        "split": {"folds": 2},
        "models": {"guess": {"kind": "decision_tree", "params": {"maxDepth": 0}}, "logistic": LOGISTIC},
        "evaluate": {"metrics": ["cost = 20*fp + 100*fn"], "metric": "cost", "by": ["fold > 1 AS late"]},
    }
    hadoop = spark.sparkContext._jsc.hadoopConfiguration()
    usual = hadoop.get("fs.defaultFS")
    hadoop.set("fs.defaultFS", "nowhere://lake")
    try:
        return stored_run(config, "costed")
    finally:
        hadoop.set("fs.defaultFS", usual)


def test_the_cheapest_model_is_the_best(costed):
    assert costed.values["logistic", "cv", "cost"] < costed.values["guess", "cv", "cost"]
    assert (costed.row["best_model"], costed.row["best_metric"]) == ("logistic", "cost")


def test_an_alias_names_a_runs_slices(costed):
    assert set(costed.slice_metrics["slice_by"]) == {"late"}


def test_models_are_saved_in_the_lake_whatever_the_default_file_system(costed, lake):
    stored = costed.predictions.query("model == 'logistic' and split == 'test'")
    again = predict("costed", run="costed", lake=lake).toPandas().set_index("id").loc[stored["row_id"].astype(int)]
    np.testing.assert_allclose(again["probability"], stored["probability"], atol=1e-12)
