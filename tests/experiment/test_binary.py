import logging
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.naive_bayes import GaussianNB

from sparkeval.errors import InputError
from sparkeval.experiment.diagnostics.boundaries import boundary_tables
from sparkeval.experiment.saved import load_model
from sparkeval.ml import fitting

FEATURES = ["a", "b.b", "score"]
MODELS = {
    "logistic": {"kind": "logistic_regression"},
    "plain": {"kind": "logistic_regression", "params": {"regParam": 0}, "features": {"scale": "none"}},
    "hasty": {"kind": "logistic_regression", "params": {"maxIter": 1}, "class_weight": {"1": 4}},
    "tree": {"kind": "decision_tree", "grid": {"maxDepth": [0, 2, 8]}, "tune_on": "log_loss"},
    "forest": {"kind": "random_forest", "params": {"numTrees": 5, "maxDepth": 3, "vote": "majority"}},
    "bayes": {"kind": "naive_bayes"},
    "broken": {"kind": "naive_bayes", "params": {"modelType": "multinomial"}},
    "nearest": {"kind": "knn", "params": {"k": 1}},
    "flat": {"kind": "lda", "features": {"select": 2, "min_correlation": 0, "max_correlation": 1}},
    "linear": {"kind": "pyspark.ml.classification.LinearSVC", "params": {"maxIter": 3}},
    "stack": {"kind": "logistic_regression", "inputs": ["bayes", "tree", "broken"]},
    "top": {"kind": "two_level_ensemble", "inputs": ["stack", "nearest", "forest", "flat"], "params": {"numTrees": 5}},
}


@pytest.fixture(scope="module")
def run(table, trained):
    fits, warnings, fit = Counter(), [], fitting.fit

    def counted(estimator, rows):
        fits[estimator.uid] += 1
        return fit(estimator, rows)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "fit", counted)
        patch.setattr(logging.getLogger("sparkeval"), "warning", lambda text, *values: warnings.append(text % values))
        found = trained(table(), MODELS, threshold={"maximize": "f1"})
    found.fits, found.warnings = fits, warnings
    return found


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    run.save(folder, {"logistic": 1.0, "linear": 0.0, "top": 0.4})
    return folder


def test_logistic_scores_are_scikit_learns_margins(run):
    train, test = run.scores["train"], run.scores["test"]
    mean, std = train[FEATURES].mean(), train[FEATURES].std()
    oracle = LogisticRegression(tol=1e-10).fit((train[FEATURES] - mean) / std, train["y"])
    np.testing.assert_allclose(test["by_logistic"], oracle.decision_function((test[FEATURES] - mean) / std), atol=5e-3)


def test_each_row_is_scored_by_the_model_that_never_saw_it(run):
    cv = run.scores["cv"]
    assert cv.index.equals(run.scores["train"].index)
    for fold, held in cv.groupby("fold"):
        seen = cv[cv["fold"] != fold]
        expected = GaussianNB().fit(seen[FEATURES], seen["y"]).predict_proba(held[FEATURES])[:, 1]
        np.testing.assert_allclose(expit(held["by_bayes"]), expected, atol=1e-4)


def test_a_stack_is_fitted_on_out_of_fold_probabilities(run):
    cv, test = (run.scores[split].assign(by_bayes=lambda rows: expit(rows["by_bayes"])) for split in ("cv", "test"))
    inputs = ["by_bayes", "by_tree"]
    oracle = LogisticRegression(tol=1e-10).fit(cv[inputs] / cv[inputs].std(), cv["y"])
    np.testing.assert_allclose(test["by_stack"], oracle.decision_function(test[inputs] / cv[inputs].std()), atol=5e-3)


def test_no_model_is_fitted_more_than_once_per_fold_and_once_for_good(run):
    assert max(run.fits.values()) == 3


def test_every_trained_model_ranks_test_rows_well(run):
    test = run.scores["test"]
    areas = {name: roc_auc_score(test["y"], test[f"by_{name}"]) for name in MODELS if name != "broken"}
    assert min(areas.values()) > 0.75, areas
    assert {scorer.units for scorer in run.training.scorers["test"]} == {"probability", "log_odds"}


def test_ensembles_choose_thresholds_out_of_fold_but_report_only_test_figures(run):
    names = {split: {scorer.name for scorer in scorers} for split, scorers in run.training.scorers.items()}
    assert names["test"] - names["cv"] == names["test"] - names["train"] == {"stack", "top"}
    assert {scorer.name for scorer in run.training.threshold_scorers} == names["test"]


def test_a_grid_minimises_a_loss(run):
    tuning, cv = run.tables["tuning"], run.scores["cv"]
    assert tuning["chosen"].tolist() == [False, True, False]
    losses = [log_loss(rows["y"], rows["by_tree"]) for _, rows in cv.groupby("fold")]
    assert tuning["value"].min() == pytest.approx(np.mean(losses), abs=1e-9)
    assert dict(run.tables["models"].loc["tree", "params"]).items() >= {("maxDepth", "2"), ("impurity", "gini")}


def test_trouble_is_reported_and_the_others_go_on(run):
    models = run.tables["models"]
    assert models.query("status == 'failed'").index.tolist() == ["broken"]
    notes = models["note"].dropna()
    assert notes.index.tolist() == ["hasty", "broken", "stack"]
    assert "It averages its trees (25%), (stack)" in models.loc["top", "method"]
    assert notes["broken"].lower().startswith("vector values must not be negative")
    assert "did not converge" in notes["hasty"]
    assert "without broken" in notes["stack"]
    assert all(any(note in warning for warning in run.warnings) for note in notes)


def test_a_class_weight_moves_the_odds(run):
    assert run.scores["test"]["by_hasty"].mean() > run.scores["test"]["by_logistic"].mean() + 0.7


def test_the_member_that_memorises_has_most_variance(run):
    found = run.tables["ensemble_members"].set_index("member")
    assert found["variance"].idxmax() == "nearest"
    assert found.loc[["nearest", "flat"], "level"].tolist() == ["bagging", "stack"]
    cv = run.scores["cv"]
    assert found.loc["nearest", ["bias", "variance"]].sum() == pytest.approx((cv["by_nearest"] != cv["y"]).mean())


def test_unpenalised_coefficients_equal_statsmodels(run):
    train, found = run.scores["train"], run.tables["coefficients"].loc["plain"]
    oracle = sm.Logit(train["y"], sm.add_constant(train[FEATURES])).fit(disp=False)
    assert found["feature"].tolist() == ["(intercept)", *FEATURES]
    expected = np.column_stack([oracle.params, oracle.bse, oracle.tvalues, oracle.pvalues])
    np.testing.assert_allclose(found[["coefficient", "std_error", "z", "p_value"]], expected, rtol=1e-3)
    deviances = run.tables["models"].loc["plain", ["null_deviance", "residual_deviance"]]
    assert deviances.tolist() == pytest.approx([-2 * oracle.llnull, -2 * oracle.llf])
    assert run.tables["coefficients"].loc["logistic", "std_error"].isna().all()


def test_importances_are_shares_of_named_features(run):
    found = run.tables["importances"]
    assert found.groupby("model")["importance"].sum().to_dict() == pytest.approx({"tree": 1, "forest": 1, "top": 1})
    assert found.loc["tree", "feature"].tolist() == FEATURES
    assert found.loc["top", "feature"].tolist()[:2] == ["(stack)", "nearest"]


def test_boundaries_are_in_the_datas_units_and_at_the_threshold(run, folder, spark):
    tables = boundary_tables(run.training.planes, run.training.dataset, {"flat": 1.0})
    grid, points = tables["boundaries"], tables["boundary_points"]
    assert set(grid["model"]) == {"flat"}
    assert not boundary_tables(run.training.planes, run.training.dataset, {"flat": None})
    x, y = grid.loc[0, ["x_feature", "y_feature"]]
    np.testing.assert_allclose(sorted(points["x"]), sorted(run.scores["test"][x]))
    assert ((grid["predicted"] == "1") == (grid["probability"] >= expit(1))).all()
    rows = pd.DataFrame(dict.fromkeys(FEATURES, 0.0) | {x: grid["x"], y: grid["y"]})
    again = load_model(spark, f"{folder}/flat").transform(spark.createDataFrame(rows)).toPandas()
    np.testing.assert_allclose(again["probability"], grid["probability"], atol=1e-9)


@pytest.mark.parametrize("name", ["logistic", "linear", "top"])
def test_a_saved_model_reproduces_its_test_scores(run, folder, spark, name):
    test = run.scores["test"]
    given = spark.createDataFrame(test[["y", *FEATURES]].assign(f0="mine"))
    found = load_model(spark, f"{folder}/{name}").transform(given).toPandas()
    added = ["score", "probability", "predicted", "scored_by", "score_threshold", "probability_threshold"]
    assert found.columns.tolist() == ["y", "a", "b.b", "input_score", "f0", *added]
    np.testing.assert_allclose(found["score"], test[f"by_{name}"], rtol=1e-12)
    threshold = {"logistic": 1.0, "linear": 0.0, "top": 0.4}[name]
    assert (found["predicted"] == np.where(found["score"] >= threshold, "1", "0")).all()


def test_a_missing_feature_is_named(run, folder, spark):
    with pytest.raises(InputError, match="no column 'a'"):
        load_model(spark, f"{folder}/logistic").transform(spark.createDataFrame(run.data.drop(columns="a")))
