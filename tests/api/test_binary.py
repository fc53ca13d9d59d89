import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from sklearn import metrics
from statsmodels.stats.multitest import multipletests

from sparkeval.api.predicting import predict
from sparkeval.experiment.config import load_config

BASE = ["tree", "logistic"]


def scikit_learns(rows):
    truth, said = rows["label"] == "yes", rows["predicted"] == "yes"
    return {
        "rows": len(rows),
        "roc_auc": metrics.roc_auc_score(truth, rows["score"]),
        "average_precision": metrics.average_precision_score(truth, rows["score"]),
        "brier": metrics.brier_score_loss(truth, rows["probability"]),
        "log_loss": metrics.log_loss(truth, rows["probability"]),
        "accuracy": metrics.accuracy_score(truth, said),
        "precision": metrics.precision_score(truth, said),
        "recall": metrics.recall_score(truth, said),
        "f1": metrics.f1_score(truth, said),
        "f2": metrics.fbeta_score(truth, said, beta=2),
        "mcc": metrics.matthews_corrcoef(truth, said),
        "kappa": metrics.cohen_kappa_score(truth, said),
        "profit": 5 * (truth & said).sum() - 2 * (~truth & said).sum(),
    }


def assert_equal_to_scikit_learns(stored, rows):
    expected = scikit_learns(rows)
    assert stored.set_index("metric")["value"][list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)


def test_the_pinned_version_is_read_and_recorded(churn):
    assert (churn.row["source"], churn.row["source_version"], churn.row["positive"]) == ("customers", 0, "yes")
    assert churn.class_shares["rows"].sum() == len(churn.data)


def test_the_stored_config_would_repeat_the_run(churn):
    assert load_config(json.loads(churn.row["config"])) == load_config(churn.config)


def test_each_row_is_predicted_once_per_model_with_its_own_label(churn):
    for model in BASE:
        rows = churn.predictions.query(f"model == '{model}'").astype({"row_id": int}).sort_values("row_id")
        assert rows[["row_id", "label"]].to_numpy().tolist() == churn.data[["id", "churn"]].to_numpy().tolist()
        assert (rows["fold"].isna() == (rows["split"] == "test")).all()


def test_cv_and_test_metrics_equal_scikit_learns(churn):
    for (model, split), rows in churn.predictions.groupby(["model", "split"]):
        assert_equal_to_scikit_learns(churn.metrics.query(f"model == '{model}' and split == '{split}'"), rows)
    for (model, fold), stored in churn.fold_metrics.groupby(["model", "fold"]):
        assert_equal_to_scikit_learns(stored, churn.predictions.query(f"model == '{model}' and fold == {fold}"))


@pytest.mark.parametrize("model", BASE)
def test_training_metrics_equal_scikit_learns_on_the_saved_models_scores(churn, lake, model):
    training = churn.data[churn.data["id"].astype(str).isin(churn.predictions.query("split == 'cv'")["row_id"])]
    rows = predict(training, run="churn", model=model, lake=lake).toPandas()
    stored = churn.metrics.query("model == @model and split == 'train'")
    assert_equal_to_scikit_learns(stored, rows.assign(label=rows["churn"]))


def test_an_ensemble_has_test_figures_only(churn):
    for table in (churn.metrics, churn.curves, churn.confusion, churn.predictions):
        assert set(table.query("model == 'stack'")["split"]) == {"test"}
    assert set(churn.fold_metrics["model"]) == set(BASE)


@pytest.mark.parametrize("model", BASE)
def test_the_threshold_is_the_best_of_all_cross_validated_scores(churn, model):
    rows = churn.predictions.query("model == @model and split == 'cv'")
    precision, recall, thresholds = metrics.precision_recall_curve(rows["label"] == "yes", rows["score"])
    _, expected = max((r, t) for p, r, t in zip(precision, recall, thresholds, strict=False) if p >= 0.85)
    assert churn.thresholds.query("model == @model")[["split", "threshold"]].to_numpy().tolist() == [["cv", expected]]
    assert {churn.values[model, split, "threshold"] for split in ("train", "cv", "test")} == {expected}


@pytest.mark.parametrize("model", [*BASE, "stack"])
def test_a_threshold_from_fold_models_means_the_same_on_the_final_model(churn, model):
    test = churn.metrics.query("model == @model and split == 'test'").set_index("metric")
    if model == "tree":
        # A tree's few distinct scores cannot land on 0.85, and flag only about 160 test rows. So its precision is
        # compared with the cross-validated one by Fisher's exact test, which fails for a gap in either direction.
        flagged = churn.predictions.query("model == 'tree' and predicted == 'yes'")
        assert fisher_exact(pd.crosstab(flagged["split"], flagged["label"])).pvalue > 0.05
        assert test["value"]["precision"] >= 0.85 - 0.04
    else:
        assert test["value"]["precision"] == pytest.approx(0.85, abs=0.04)
        assert test["lower"]["precision"] <= 0.85 <= test["upper"]["precision"]
    like = model if model in BASE else "logistic"
    assert test["value"]["recall"] == pytest.approx(churn.values[like, "cv", "recall"], abs=0.05)


def test_only_test_rows_have_intervals_and_the_others_say_why(churn):
    auc = churn.metrics.query("model == 'logistic' and metric == 'roc_auc'").set_index("split")
    assert auc["lower"]["test"] < auc["value"]["test"] < auc["upper"]["test"]
    assert auc.loc[["train", "cv"], ["lower", "upper"]].isna().all(axis=None)
    assert "fitted on these rows" in auc["note"]["train"]
    folds = churn.fold_metrics.query("model == 'logistic' and metric == 'roc_auc'")["value"]
    assert f"over folds {folds.min():.4g} to {folds.max():.4g}" in auc["note"]["cv"]


def test_slices_equal_scikit_learns_on_their_test_rows(churn):
    rows = churn.predictions.query("model == 'stack'")
    data = churn.data.set_index("id").loc[rows["row_id"].astype(int)].set_axis(rows.index)
    crossed = '["' + (data["fold"] > 1).astype(str) + '","' + data["plan.paid"].astype(str) + '"]'
    stored = churn.slice_metrics.query("model == 'stack'").fillna({"slice": "none"}).groupby("slice")
    assert stored.ngroups == 8
    for keys in (data["label"].fillna("none"), crossed.str.lower()):
        for key, own in rows.groupby(keys):
            assert_equal_to_scikit_learns(stored.get_group(key), own)
    assert churn.worst_slices.query("model == 'logistic' and rank == 1")["slice"].item() == "north"


def test_the_best_model_on_cross_validation_is_the_baseline(churn):
    best = max(BASE, key=lambda model: churn.values[model, "cv", "roc_auc"])
    assert (churn.row["best_model"], churn.row["best_metric"]) == (best, "roc_auc")
    assert churn.comparisons[["baseline", "split"]].drop_duplicates().to_numpy().tolist() == [[best, "test"]]
    for metric, rows in churn.comparisons.groupby("metric"):
        expected = [churn.values[model, "test", metric] - churn.values[best, "test", metric] for model in rows["model"]]
        np.testing.assert_allclose(rows["difference"], expected, atol=1e-9)
        np.testing.assert_allclose(rows["p_adjusted"], multipletests(rows["p_value"], method="holm")[1])


def test_checks_judge_the_test_rows(churn):
    assert set(churn.checks["split"]) == {"test"}
    passed = churn.checks.groupby("rule")["passed"].all().to_dict()
    assert passed == {"roc_auc.lower >= 0.7": True, "profit > 0": True, "slices: recall >= 0.99": False}
    assert not churn.result.passed


def test_examples_are_the_surest_test_rows(churn):
    wrong = churn.predictions.query("model == 'stack' and label == 'no'").nlargest(5, "score")
    shown = churn.examples.query("model == 'stack' and outcome == 'false_positive'").sort_values("rank")
    assert shown["row_id"].tolist() == wrong["row_id"].tolist()


def test_the_result_outlives_the_run(churn):
    assert churn.result.predictions.count() == len(churn.predictions)
    assert churn.result.value("f1", model="stack", split="test") == churn.values["stack", "test", "f1"]


@pytest.mark.slow
def test_row_order_changes_neither_the_split_nor_a_linear_model(churn, stored_run):
    data = churn.config["data"] | {"version": 1}
    models = {"logistic": {"kind": "logistic_regression", "params": {"regParam": 0.001}}}
    again = stored_run({"data": data, "split": churn.config["split"], "models": models}, "reordered")
    first, second = (
        each.predictions.query("model == 'logistic'").set_index("row_id")[["fold", "score"]].sort_index()
        for each in (churn, again)
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert again.thresholds[["rule", "probability"]].to_numpy().tolist() == [["default", 0.5]]
