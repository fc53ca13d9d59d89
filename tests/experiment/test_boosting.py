"""The `xgboost` kind, against the native library."""

import sys

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import roc_auc_score

from sparkeval.errors import InputError
from sparkeval.experiment.kinds import check_model
from sparkeval.experiment.saved import load_model
from sparkeval.ml.models import boosting

FEATURES = ["x", "gaps", "kind"]
PARAMS = {"max_depth": 3, "eta": 0.3, "lambda": 1, "subsample": 1, "colsample_bynode": 1, "max_cat_to_onehot": 4}
FIXED = {"kind": "xgboost", "params": PARAMS | {"n_estimators": 8}}
# Where XGBoost sends a value beyond the range of the training rows depends on their origin.
UNSCALED = FIXED | {"features": {"scale": "none"}}


def table(classes=2, rows=900):
    """The label depends on whether `gaps` is missing, and on a category whose values are in order of frequency."""
    random = np.random.default_rng(classes)
    x, gaps = random.integers(-40, 40, rows), random.integers(0, 9, rows)
    kind = 1 + random.choice(5, rows, p=[0.4, 0.27, 0.18, 0.1, 0.05])
    missing = random.random(rows) < 0.3
    signal = x / 30 + 2 * missing + 2 * (kind % 2) + random.logistic(size=rows)
    data = pd.DataFrame({"id": range(rows), "x": x, "gaps": np.where(missing, np.nan, gaps)})
    data = data.assign(kind=np.array([*" abcde"])[kind], w=random.integers(1, 4, rows))
    return data.assign(y=np.digitize(signal, [2, 3.5][: classes - 1]))


def natively(seen, unseen, classes):
    def matrix(rows):
        features = rows[FEATURES].astype({"kind": pd.CategoricalDtype([*"abcde"])})
        return xgboost.DMatrix(features, rows["y"], weight=rows["w"], enable_categorical=True)

    loss = {"objective": "binary:logistic"} if classes == 2 else {"objective": "multi:softprob", "num_class": classes}
    booster = xgboost.train(PARAMS | loss | {"nthread": 1}, matrix(seen), 8)
    return booster, booster.predict(matrix(unseen), output_margin=classes == 2)


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_and_gains_equal_the_native_librarys_and_survive_saving(trained, spark, tmp_path, classes):
    run = trained(table(classes), {"m": UNSCALED}, roles={"weight": "w"})
    cv, test = run.scores["cv"], run.scores["test"]
    for seen, unseen in [*((cv[cv["fold"] != fold], held) for fold, held in cv.groupby("fold")), (cv, test)]:
        booster, expected = natively(seen, unseen, classes)
        np.testing.assert_allclose(np.stack(unseen["by_m"]), expected, atol=1e-5)
    gains = pd.Series(booster.get_score(importance_type="total_gain"))
    found = run.tables["importances"].set_index("feature")["importance"]
    assert found.to_dict() == pytest.approx((gains / gains.sum()).to_dict(), abs=1e-5)

    run.save(tmp_path, {})
    assert [path.name for path in (tmp_path / "m").iterdir()] == ["model.json"]
    odd = pd.DataFrame({"x": [1e90, 39], "gaps": 1.0, "kind": "never seen"})
    rows = spark.createDataFrame(pd.concat([test[FEATURES], odd]))
    *again, huge, greatest = load_model(spark, f"{tmp_path}/m").transform(rows).toPandas()["score"]
    np.testing.assert_allclose(again, test["by_m"] if classes == 2 else np.stack(test["by_m"]).max(axis=1))
    assert huge == greatest


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_a_fold_that_outgrows_a_task_is_shared_among_several(trained, spark, monkeypatch, classes):
    if spark.sparkContext.defaultParallelism < 2:
        pytest.skip("one core cannot share a fit")
    # Only the final fit is over this limit.
    monkeypatch.setattr(boosting, "MOST_VALUES_LOCALLY", 2000)
    params = FIXED["params"] | ({"early_stopping_rounds": 8} if classes == 3 else {})
    run = trained(table(classes), {"m": {"kind": "xgboost", "params": params}}, roles={"weight": "w"})
    assert "8 rounds, shared among" in run.tables["models"].loc["m", "method"]
    _, expected = natively(run.scores["cv"], run.scores["test"], classes)
    np.testing.assert_allclose(np.stack(run.scores["test"]["by_m"]), expected, atol=1e-4)


def test_early_stopping_never_sees_the_labels_of_the_rows_that_it_scores(trained):
    data = table().assign(day=lambda rows: rows["id"])
    settings = {"split": {"folds": 2, "time": "day"}}
    first = trained(data, {"m": {"kind": "xgboost"}}, **settings)
    assert int(dict(first.tables["models"].loc["m", "params"])["early_stopping_rounds"]) > 0
    # Reversing the last fold's labels keeps the classes' sizes, on which the defaults depend.
    last = first.scores["cv"].query("fold == 1").index
    data.loc[last, "y"] = data.loc[last[::-1], "y"].to_numpy()
    second = trained(data, {"m": {"kind": "xgboost"}}, **settings)
    np.testing.assert_array_equal(first.scores["cv"]["by_m"], second.scores["cv"]["by_m"])


def test_extreme_values_do_not_blur_the_others_in_single_precision(trained):
    x = np.random.default_rng(0).normal(size=300)
    data = pd.DataFrame({"id": range(300), "x": np.where(np.arange(300) < 9, 1e11, x), "y": (x > 0).astype(int)})
    test = trained(data, {"m": FIXED}).scores["test"].query("x < 100")
    assert roc_auc_score(test["y"], test["by_m"]) > 0.98


def test_a_run_goes_on_without_the_library_and_says_what_to_install(trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    models = {"m": {"kind": "xgboost"}, "lda": {"kind": "lda"}, "top": {"kind": "lda", "inputs": ["m", "lda"]}}
    found = trained(table(rows=200), models).tables["models"]
    assert found["status"].tolist() == ["failed", "trained", "trained"]
    assert "pip install xgboost-cpu" in found.loc["m", "note"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"maxDepth": 3}, "Did you mean 'max_depth'"),
        ({"eta": 2}, "eta cannot be 2"),
        ({"eta": 0.1, "learning_rate": 0.2}, "another name"),
    ],
)
def test_mistakes_are_refused_without_spark(params, message):
    with pytest.raises(InputError, match=message):
        check_model("xgboost", params, {})


def test_a_setting_that_the_library_refuses_fails_that_model_alone(trained):
    wrong = {"metric": {"eval_metric": "nonsense"}, "constraints": {"monotone_constraints": "up"}}
    models = {name: {"kind": "xgboost", "params": params} for name, params in wrong.items()}
    found = trained(table(rows=200), models | {"lda": {"kind": "lda"}}).tables["models"]
    assert found["status"].tolist() == ["failed", "failed", "trained"]
    assert found.loc["metric", "note"].startswith("XGBoost refuses its parameters: Unknown metric function nonsense")
    assert found.loc["constraints", "note"].startswith("XGBoost refuses its parameters")
