import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

FEATURES = ["a", "b.b", "score"]


def lda(seen, unseen):
    return LinearDiscriminantAnalysis(solver="lsqr").fit(seen[FEATURES], seen["y"]).decision_function(unseen[FEATURES])


def test_test_rows_influence_nothing_and_a_rerun_is_the_same(table, trained):
    models = {
        "forest": {"kind": "random_forest", "params": {"numTrees": 4, "maxDepth": 3}},
        "lda": {"kind": "lda"},
        "top": {"kind": "two_level_ensemble", "inputs": ["forest", "lda"], "params": {"numTrees": 4}},
    }
    first = trained(table(), models)
    changed = first.data.copy()
    changed.loc[first.scores["test"].index[10:], FEATURES] *= -100
    second = trained(changed.sample(frac=1, random_state=0), models)
    pd.testing.assert_frame_equal(first.scores["cv"], second.scores["cv"], check_exact=True)
    pd.testing.assert_frame_equal(first.scores["test"][:10], second.scores["test"][:10], check_exact=True)


@pytest.mark.slow
def test_features_are_chosen_again_in_each_fold(trained):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"id": range(150), "x": list(random.normal(size=(150, 1000))), "y": np.arange(150) % 2})
    cv = trained(data, {"m": {"kind": "lda", "features": {"select": 20}}}).scores["cv"]
    # Chosen once on all training rows, these 20 of 1,000 noises would give over 0.85.
    assert roc_auc_score(cv["y"], cv["by_m"]) < 0.65


def test_time_folds_only_look_back(table, trained):
    data = table().assign(day=lambda rows: rows["id"])
    models = {"m": {"kind": "lda"}, "top": {"kind": "lda", "inputs": ["m"]}}
    run = trained(data, models, split={"folds": 2, "time": "day"}, threshold={"maximize": "f1"})
    train = run.scores["train"]
    for _, held in run.scores["cv"].groupby("fold"):
        np.testing.assert_allclose(held["by_m"], lda(train[train["day"] < held["day"].min()], held), atol=1e-8)
    assert run.scores["cv"]["by_top"].notna().all()


def test_an_ensembles_fold_models_only_look_back(table, trained):
    data = table().assign(day=lambda rows: rows["id"])
    models = {"m": {"kind": "lda"}, "top": {"kind": "lda", "inputs": ["m"]}}
    run = trained(data, models, split={"folds": 3, "time": "day"}, threshold={"maximize": "f1"})
    cv = run.scores["cv"].assign(chance=lambda rows: expit(rows["by_m"]))
    for fold in (1, 2):
        seen, held = cv[cv["fold"] < fold], cv[cv["fold"] == fold]
        top = LinearDiscriminantAnalysis(solver="lsqr").fit(seen[["chance"]], seen["y"])
        np.testing.assert_allclose(held["by_top"], top.decision_function(held[["chance"]]), atol=1e-8)
    assert set(run.training.threshold_rows["top"].toPandas()["fold"]) == {1, 2}


@pytest.mark.slow
def test_a_later_period_moves_no_earlier_score_at_any_level(table, trained):
    data = table().assign(day=lambda rows: rows["id"], kind=lambda rows: rows["id"].mod(3).map("abc".__getitem__))
    data.loc[::7, "a"] = np.nan
    # The default size of a leaf is one setting for all folds, and follows the rarest class's share.
    trees = {"numTrees": 2, "minWeightFractionPerNode": 0.04}
    models = {
        "near": {"kind": "knn", "features": {"outliers": "clip"}},
        "flat": {"kind": "lda", "features": {"pca": 2}, "class_weight": "balanced"},
        "top": {"kind": "two_level_ensemble", "inputs": ["near", "flat"], "params": trees},
    }
    settings = {"split": {"folds": 3, "time": "day"}, "threshold": {"maximize": "f1"}}
    first = trained(data, models, **settings).scores["cv"]
    changed, last = data.copy(), first.index[first["fold"] == 2]
    changed.loc[last, FEATURES] *= -100
    changed.loc[last, ["kind", "y"]] = "d", 1
    second = trained(changed, models, **settings).scores["cv"]
    pd.testing.assert_frame_equal(first.drop(last), second.drop(last), check_exact=True)


@pytest.mark.slow
def test_components_and_a_wide_tables_scales_are_learned_in_each_fold(trained):
    x = np.random.default_rng(0).lognormal(size=(80, 10))
    data = pd.DataFrame({"id": range(80), "x": list(x), "y": np.arange(80) % 2})
    cv = trained(data, {"near": {"kind": "knn"}, "flat": {"kind": "lda", "features": {"pca": 3}}}).scores["cv"]
    oracles = {
        "near": make_pipeline(StandardScaler(), KNeighborsClassifier(15)),
        "flat": make_pipeline(StandardScaler(), PCA(3), LinearDiscriminantAnalysis(solver="lsqr")),
    }
    cv["by_flat"] = expit(cv["by_flat"])
    for name, oracle in oracles.items():
        expected = cross_val_predict(
            oracle, x[cv.index], cv["y"], cv=PredefinedSplit(cv["fold"]), method="predict_proba"
        )
        np.testing.assert_allclose(cv[f"by_{name}"], expected[:, 1], atol=1e-8)


def test_a_fold_has_no_say_in_which_candidate_scores_it(trained):
    x = np.random.default_rng(3).normal(size=(200, 3))
    data, grid = pd.DataFrame(x, columns=FEATURES).assign(id=range(200), y=np.arange(200) % 2), [1, 4, 12, 40]
    model = {"kind": "knn", "grid": {"k": grid}, "features": {"scale": "none"}}
    run = trained(data, {"m": model}, threshold={"maximize": "f1"})
    cv = run.scores["cv"]
    folds, y = PredefinedSplit(cv["fold"]), cv["y"].to_numpy()
    scores = [
        cross_val_predict(KNeighborsClassifier(k), x[cv.index], y, cv=folds, method="predict_proba") for k in grid
    ]
    areas = np.array([[roc_auc_score(y[held], each[held, 1]) for _, held in folds.split()] for each in scores])
    assert areas[:, 0].argmax() != areas[:, 1].argmax()
    for fold, (_, held) in enumerate(folds.split()):
        np.testing.assert_allclose(cv["by_m"].iloc[held], scores[areas[:, 1 - fold].argmax()][held, 1])
    own = run.training.threshold_rows["m"].toPandas().astype({"row_id": int}).sort_values("row_id")
    np.testing.assert_allclose(own["m0"], scores[areas.mean(axis=1).argmax()][:, 1])


@pytest.mark.slow
def test_nested_folds_refit_every_level_without_the_fold(table, trained):
    run = trained(
        table(), {"m": {"kind": "lda"}, "top": {"kind": "lda", "inputs": ["m"]}}, split={"folds": 3, "nested": True}
    )
    assert [scorer.name for scorer in run.training.scorers["cv"]] == ["m", "top"]
    held, one, two = (rows for _, rows in run.scores["cv"].groupby("fold"))
    inner = expit(np.concatenate([lda(two, one), lda(one, two)]))[:, None]
    top = LinearDiscriminantAnalysis(solver="lsqr").fit(inner, [*one["y"], *two["y"]])
    expected = top.decision_function(expit(lda(pd.concat([one, two]), held))[:, None])
    np.testing.assert_allclose(held["by_top"], expected, atol=1e-8)


@pytest.fixture(scope="module")
def weighted(table, trained):
    data = table(weights=[0.85]).assign(
        w=lambda rows: 1 + rows["id"] % 4, kind=lambda rows: rows["id"].mod(3).map("abc".__getitem__)
    )
    models = {
        "plain": {"kind": "logistic_regression", "params": {"regParam": 0}, "features": {"scale": "none"}},
        "network": {"kind": "mlp", "params": {"hiddenLayers": [2], "maxIter": 4}, "class_weight": "balanced"},
    }
    return trained(data, models, roles={"weight": "w"})


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.slow
def test_weighted_rows_get_sandwich_errors_and_collinear_features_none(weighted):
    train, found = weighted.scores["train"], weighted.tables["coefficients"].set_index("feature")
    design = sm.add_constant(pd.get_dummies(train[[*FEATURES, "kind"]], drop_first=True, dtype=float))
    oracle = sm.GLM(train["y"], design, sm.families.Binomial(), var_weights=train["w"]).fit(cov_type="HC0")
    np.testing.assert_allclose(found.loc[FEATURES, "coefficient"], oracle.params[FEATURES], rtol=1e-3)
    np.testing.assert_allclose(found.loc[FEATURES, "std_error"], oracle.bse[FEATURES], rtol=1e-3)
    assert found["std_error"].drop(FEATURES).isna().all()


@pytest.mark.slow
def test_a_model_that_takes_no_weights_still_honours_them_and_says_how(weighted):
    assert weighted.scores["train"]["by_network"].mean() == pytest.approx(0.5, abs=0.1)
    assert "repeated" in weighted.tables["models"].loc["network", "note"]


def test_a_tree_keeps_leaves_that_predict_the_same_class(trained):
    random = np.random.default_rng(0)
    x = random.integers(0, 4, 2000)
    data = pd.DataFrame({"id": range(2000), "x": x, "y": (random.random(2000) < 0.02 + 0.1 * x).astype(int)})
    train = trained(data, {"m": {"kind": "decision_tree"}}).scores["train"]
    expected = DecisionTreeClassifier().fit(train[["x"]], train["y"]).predict_proba(train[["x"]])[:, 1]
    np.testing.assert_allclose(train["by_m"], expected)
