import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from sparkeval import InputError, ThresholdRule, evaluate

pytestmark = pytest.mark.usefixtures("spark", "small_ranges")
NAMES = np.array(["a", "b", "c", "d"])
CLASSES = {name: f"p.{name}" for name in "cadb"}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(3)
    y = random.choice(4, 2_000, p=[0.5, 0.3, 0.15, 0.05])
    odds = np.exp(random.normal(size=(2_000, 4)) + 1.5 * np.eye(4)[y])
    table = pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), columns=[f"p.{name}" for name in NAMES])
    return table.assign(y=NAMES[y], index=y, w=random.choice([0.5, 1, 2], 2_000), half=random.integers(0, 2, 2_000))


def expected(rows, weight):
    chances, y, w = rows.iloc[:, :4].to_numpy(), rows["y"], {"sample_weight": rows[weight] if weight else None}
    predicted, is_class = NAMES[chances.argmax(axis=1)], y.to_numpy()[:, None] == NAMES
    figures = {
        "accuracy": sk.accuracy_score(y, predicted, **w),
        "balanced_accuracy": sk.balanced_accuracy_score(y, predicted, **w),
        "kappa": sk.cohen_kappa_score(y, predicted, **w),
        "mcc": sk.matthews_corrcoef(y, predicted, **w),
        "log_loss": sk.log_loss(y, chances, **w),
        "brier": sk.brier_score_loss(y, chances, **w),
    }
    for average in ("macro", "weighted", "micro"):
        for name in ("precision", "recall", "f1"):
            figures[f"{name}_{average}"] = getattr(sk, f"{name}_score")(y, predicted, average=average, **w)
        for name in ("roc_auc", "average_precision"):
            figures[f"{name}_{average}"] = getattr(sk, f"{name}_score")(is_class, chances, average=average, **w)
    return figures


def assert_equal(found, figures):
    assert found.set_index("metric")["value"][list(figures)].to_dict() == pytest.approx(figures, abs=1e-9)


@pytest.mark.parametrize(("partitions", "weight"), [(1, None), (7, "w")])
def test_against_scikit_learn(spark, rows, partitions, weight):
    frame = spark.createDataFrame(rows).repartition(partitions)
    result = evaluate(frame, "y", classes=CLASSES, weight=weight, by="half")
    assert_equal(result.to_pandas("metrics"), expected(rows, weight))
    for half, found in result.to_pandas("slice_metrics").groupby("slice"):
        assert_equal(found, expected(rows[rows["half"] == int(half)], weight))
    w, predicted = rows[weight] if weight else None, NAMES[rows.iloc[:, :4].to_numpy().argmax(axis=1)]
    matrix = result.to_pandas("confusion").pivot(index="actual", columns="predicted", values="count")
    np.testing.assert_allclose(matrix, sk.confusion_matrix(rows["y"], predicted, sample_weight=w))
    by_class = result.to_pandas("class_metrics").pivot(index="class", columns="metric", values="value")
    np.testing.assert_allclose(by_class["f1"], sk.f1_score(rows["y"], predicted, average=None, sample_weight=w))
    for name, curve in result.to_pandas("curves").groupby("class"):
        point = curve.iloc[len(curve) // 2]
        caught = (rows["y"] == name) & (rows[f"p.{name}"] >= point["threshold"])
        assert point["tp"] == pytest.approx((caught * (1 if w is None else w)).sum())


def test_vectors_are_compared_as_models(rows):
    chances = rows.iloc[:, :4].to_numpy()
    table = rows.assign(new=list(chances), old=list(chances[:, ::-1]))
    result = evaluate(table, "index", "new", baseline="old")
    assert_equal(result.to_pandas("metrics").query("model == 'new'"), expected(rows, None))
    gap = result.value("error_rate", "new") - result.value("error_rate", "old")
    assert result.comparisons.first().difference == pytest.approx(gap)


def test_mistakes_are_named(rows):
    with pytest.raises(InputError, match="holds 'd', but there are scores only for"):
        evaluate(rows, "y", classes={name: f"p.{name}" for name in "abc"})
    with pytest.raises(InputError, match=r"'p\.b' is NULL or NaN in 1 row"):
        evaluate(rows.assign(**{"p.b": rows["p.b"].mask(rows.index == 5)}), "y", classes=CLASSES)
    with pytest.raises(InputError, match="no threshold to set"):
        evaluate(rows, "y", classes=CLASSES, threshold=ThresholdRule(top=5))
    with pytest.raises(InputError, match="needs an average"):
        evaluate(rows, "y", classes=CLASSES, checks="f1 > 0.5")
