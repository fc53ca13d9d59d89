"""The default ridge and the trees' leaves, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from sparkeval.experiment.saved import load_model


@pytest.mark.parametrize("classes", [2, 3])
def test_the_default_ridge_is_scikit_learns_in_every_fold(trained, classes):
    random = np.random.default_rng(classes)
    kind, x = random.choice(6, 300, p=[0.5, 0.25, 0.1, 0.05, 0.05, 0.05]), random.normal(size=(300, 3))
    y = np.where(kind == 5, 1, np.digitize(x.sum(axis=1) + random.logistic(size=300), [0, 2][: classes - 1]))
    numbers = pd.DataFrame(x * [1, 100, 1e-9 if classes == 2 else 0.1], columns=["a", "b", "c"])
    data = numbers.assign(kind=np.array([*"uvwxyz"])[kind], y=y, w=random.uniform(1, 9, 300), id=range(300))
    model = {"kind": "logistic_regression", "features": {"scale": "none"}, "class_weight": {"1": 3}}
    run = trained(data, {"m": model}, roles={"weight": "w"})
    design, cv = numbers.join(pd.get_dummies(data["kind"], dtype=float)), run.scores["cv"]
    fits = [(cv, run.scores["test"]), *((cv[cv["fold"] != fold], held) for fold, held in cv.groupby("fold"))]
    for seen, unseen in fits:
        oracle = LogisticRegression(solver="newton-cholesky", tol=1e-10, class_weight={1: 3})
        oracle.fit(design.loc[seen.index], seen["y"], seen["w"])
        expected = (oracle.decision_function if classes == 2 else oracle.predict_proba)(design.loc[unseen.index])
        np.testing.assert_allclose(np.stack(unseen["by_m"]), expected, atol=5e-3)
    penalty = float(dict(run.tables["models"].loc["m", "params"])["regParam"])
    assert penalty == pytest.approx(1 / (cv["w"] * np.where(cv["y"] == 1, 3, 1)).sum())


def test_a_feature_that_hardly_varies_does_not_stall_a_multinomial_fit(table, trained):
    data = table(classes=3).assign(score=lambda rows: rows["score"] * 1e-9)
    run = trained(data, {"m": {"kind": "logistic_regression", "features": {"scale": "none"}}})
    train = run.scores["train"]
    scaled = scale(train[["a", "b.b", "score"]])
    expected = LogisticRegression(tol=1e-10).fit(scaled, train["y"]).predict_proba(scaled)
    np.testing.assert_allclose(np.stack(train["by_m"]), expected, atol=2e-3)
    assert dict(run.tables["models"].loc["m", "params"])["standardization"] == "true"


@pytest.mark.parametrize(("classes", "impurity"), [(2, "entropy"), (3, "gini")])
@pytest.mark.slow
def test_trees_and_forests_keep_every_leafs_shares(trained, spark, tmp_path, classes, impurity):
    random = np.random.default_rng(0)
    x = random.integers(0, 4, 2000)
    y = (random.random(2000) < 0.02 + 0.1 * x) * random.integers(1, classes, 2000)
    data = pd.DataFrame({"id": range(2000), "x": x, "y": y, "w": random.uniform(1, 2, 2000)})
    whole = {"impurity": impurity, "numTrees": 2, "bootstrap": False}
    models = {
        "tree": {"kind": "decision_tree", "params": {"impurity": impurity}},
        "forest": {"kind": "random_forest", "params": whole},
    }
    run = trained(data, models, roles={"weight": "w"})
    train = run.scores["train"]
    expected = DecisionTreeClassifier().fit(train[["x"]], train["y"], train["w"]).predict_proba(train[["x"]])
    for name in models:
        np.testing.assert_allclose(np.stack(train[f"by_{name}"]), expected[:, 1] if classes == 2 else expected)
    run.save(tmp_path, {})
    again = load_model(spark, f"{tmp_path}/forest").transform(spark.createDataFrame(train[["x"]])).toPandas()
    np.testing.assert_allclose(again["probability"], expected[:, 1] if classes == 2 else expected.max(axis=1))
