"""`calibrate`, against scikit-learn's curves on the uncalibrated model's out-of-fold scores."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from sparkeval.experiment.saved import load_model

SKEWED = {"kind": "lda", "class_weight": {"1": 9}}


def expected(method, seen, unseen, classes):
    def curve(scores, truth, wanted):
        if method == "isotonic":
            return IsotonicRegression(out_of_bounds="clip").fit(scores, truth, seen["w"]).predict(wanted)
        if classes > 2:
            margin = 1 / len(seen)
            scores, wanted = (logit((each + margin) / (1 + 2 * margin)) for each in (scores, wanted))
        return (
            LogisticRegression(alpha=1e-6).fit(scores[:, None], truth, seen["w"]).predict_proba(wanted[:, None])[:, 1]
        )

    scores, wanted = np.stack(seen["by_raw"]), np.stack(unseen["by_raw"])
    if classes == 2:
        return curve(scores, seen["y"], wanted)
    shares = np.column_stack([curve(scores[:, each], seen["y"] == each, wanted[:, each]) for each in range(classes)])
    return shares / shares.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_curves_come_from_other_folds_and_undo_class_weights(table, trained, spark, tmp_path, classes):
    data = table(classes, rows=600).assign(w=lambda rows: 1 + rows["id"] % 3)
    methods = ("isotonic", "sigmoid")
    run = trained(data, {"raw": SKEWED} | {m: SKEWED | {"calibrate": m} for m in methods}, roles={"weight": "w"})
    cv, test = run.scores["cv"], run.scores["test"]
    run.save(tmp_path, {})
    for method in methods:
        for seen, unseen in [(cv, test), *((cv[cv["fold"] != fold], held) for fold, held in cv.groupby("fold"))]:
            found = np.stack(unseen[f"by_{method}"])
            np.testing.assert_allclose(found, expected(method, seen, unseen, classes), atol=2e-3)
        assert run.tables["models"].loc[method, "units"] == "probability"
        rows = spark.createDataFrame(test[["a", "b.b", "score"]])
        again = load_model(spark, f"{tmp_path}/{method}").transform(rows).toPandas()["probability"]
        np.testing.assert_allclose(again, np.vstack(test[f"by_{method}"]).max(axis=1))


def test_in_a_time_split_a_curve_learns_only_from_earlier_folds(table, trained):
    data = table().assign(day=lambda rows: rows["id"], w=1)
    models = {"raw": SKEWED, "m": SKEWED | {"calibrate": "isotonic"}}
    cv = trained(data, models, roles={"exclude": ["w"]}, split={"folds": 2, "time": "day"}).scores["cv"]
    first, second = (rows for _, rows in cv.groupby("fold"))
    np.testing.assert_allclose(logit(first["by_m"]), first["by_raw"], atol=1e-6)
    np.testing.assert_allclose(second["by_m"], expected("isotonic", first, second, 2))
