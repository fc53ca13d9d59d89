"""Small inputs on which evaluators are known to go wrong."""

import math

import pandas as pd
import pytest
from pyspark.ml.feature import StringIndexer
from pyspark.ml.linalg import Vectors

from sparkeval import InputError, evaluate

CASES = {
    "interleaved": ([1, 0, 1, 0, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.5, 0.4], None, {"roc_auc": 2 / 3}),
    "crowded": ([0, 0, 1, 1], [1e-4, 2e-4, 3e-4, 4e-4], None, {"roc_auc": 1}),
    "more crowded": ([0, 0, 1, 1], [1e-13, 2e-13, 3e-13, 4e-13], None, {"roc_auc": 1}),
    "ties": ([1, 1, 0, 1, 0, 0], [0.8, 0.8, 0.8, 0.3, 0.3, 0.1], None, {"roc_auc": 13 / 18}),
    "signed zero": ([1, 0], [0.0, -0.0], None, {"roc_auc": 0.5}),
    "heavy": ([1, 1, 1, 0], [0.9, 0.8, 0.7, 0.75], [16777216, 1, 1, 1], {"roc_auc": 0.9999999403953623}),
    "constant": ([1] + [0] * 9, [0.5] * 10, None, {"average_precision": 0.1}),
    "steps": (
        [0, 1, 0, 1, 1],
        [0.9, 0.8, 0.7, 0.6, 0.5],
        None,
        {"average_precision": 8 / 15, "pr_auc": 0.4055555555555556},
    ),
    "tied steps": ([1, 1, 0, 0, 0], [0.9, 0.4, 0.4, 0.4, 0.4], None, {"average_precision": 0.7, "pr_auc": 0.85}),
    "zero weight": ([0, 1, 0, 1], [0.9, 0.7, 0.5, 0.2], [0, 2, 1, 1], {"roc_auc": 2 / 3, "average_precision": 11 / 12}),
    "at the threshold": ([1, 1, 0, 0], [0.8, 0.5, 0.5, 0.2], None, {"f1": 0.8, "recall": 1, "precision": 2 / 3}),
    "batches": ([1, 0, 1, 0], [0.9, 0.8, 0.2, 0.1], None, {"roc_auc": 0.75, "average_precision": 5 / 6}),
    "one class": ([1, 1, 1], [0.2, 0.6, 0.7], None, {"roc_auc": None, "recall": 2 / 3}),
    "none flagged": ([1, 0], [0.2, 0.1], None, {"precision": None, "recall": 0, "mcc": None}),
}


def noted(result, metric):
    return result.to_pandas("metrics").set_index("metric")["note"][metric]


def spread(spark, rows, partitions):
    return spark.createDataFrame(pd.DataFrame(rows)).repartition(partitions)


@pytest.mark.parametrize("partitions", [1, 2, 7])
def test_each_case_as_a_slice_of_one_table(spark, partitions):
    parts = [pd.DataFrame({"case": name, "y": y, "s": s, "w": w or 1}) for name, (y, s, w, _) in CASES.items()]
    result = evaluate(spread(spark, pd.concat(parts), partitions), "y", "s", weight="w", by="case")
    found = result.to_pandas("slice_metrics").set_index(["slice", "metric"])
    for name, (*_, expected) in CASES.items():
        for metric, value in expected.items():
            row = found.loc[name, metric]
            if value is None:
                assert math.isnan(row["value"]) and row["note"], (name, metric)
            else:
                assert row["value"] == pytest.approx(value, abs=1e-12), (name, metric)


@pytest.mark.parametrize(("name", "partitions"), [(name, (1, 2, 7)[n % 3]) for n, name in enumerate(CASES)])
def test_each_case_alone(spark, name, partitions):
    y, s, w, expected = CASES[name]
    result = evaluate(spread(spark, {"y": y, "s": s, "w": w or 1}, partitions), "y", "s", weight="w" if w else None)
    assert {metric: result.value(metric) for metric in expected} == pytest.approx(expected, abs=1e-12)


def test_the_commoner_class_can_be_positive(spark):
    rows = spread(spark, {"y": ["yes", "yes", "yes", "no"], "s": [0.9, 0.8, 0.3, 0.4]}, 2)
    indexed = StringIndexer(inputCol="y", outputCol="index").fit(rows).transform(rows)
    for label in ("y", "index"):
        result = evaluate(indexed, label, "s", positive="yes")
        assert (result.value("roc_auc"), result.value("average_precision")) == pytest.approx((2 / 3, 11 / 12))
        counts = {(row.actual, row.predicted): row["count"] for row in result.confusion.collect()}
        assert counts == {("yes", "yes"): 2, ("yes", "no"): 1, ("no", "no"): 1, ("no", "yes"): 0}


def test_a_vector_is_read_at_the_positive_element(spark):
    pairs = zip([0, 0, 1, 1, 1], [0.1, 0.45, 0.4, 0.8, 0.9], strict=True)
    rows = spark.createDataFrame([(y, "ab"[y], y + 1, Vectors.dense(1 - p, p)) for y, p in pairs], ["y", "t", "n", "p"])
    assert evaluate(rows, "y", "p", positive=0).value("roc_auc") == pytest.approx(5 / 6)
    assert evaluate(rows, "t", "p", positive="a", classes=["a", "b"]).value("roc_auc") == pytest.approx(5 / 6)
    with pytest.raises(InputError, match="which element"):
        evaluate(rows, "t", "p", positive="a")
    with pytest.raises(InputError, match="holds 2"):
        evaluate(rows, "n", "p", positive=1)


def test_large_counts_do_not_overflow(spark):
    rows = spark.range(160_000).selectExpr("id % 2 AS y", "IF(id % 8 < 2, 1 - id % 2, id % 2) * 0.8D + id / 1e7 AS s")
    result = evaluate(rows, "y", "s")
    assert result.value("mcc") == pytest.approx(0.5)
    auc = result.metrics.where("metric = 'roc_auc'").first()
    assert 0 < auc.upper - auc.lower < 0.01


def test_saturated_margins_are_still_ranked_apart(spark):
    result = evaluate(pd.DataFrame({"y": [0, 1, 0, 1], "s": [40.0, 50, -50, -40]}), "y", "s", margins=True)
    assert result.value("roc_auc") == 0.75
    assert (result.value("threshold"), result.value("brier")) == pytest.approx((0, 0.5))


def test_scores_outside_0_and_1_are_not_transformed(spark):
    rows = pd.DataFrame({"y": [0, 1, 0, 1], "s": [-math.inf, 2, 3, math.inf]})
    result = evaluate(rows, "y", "s")
    assert result.value("roc_auc") == 0.75
    for metric in ("log_loss", "brier", "accuracy"):
        assert result.value(metric) is None and "margins" in noted(result, metric)
    assert evaluate(rows, "y", "s", threshold=2).value("accuracy") == 0.75


def test_hard_predictions_get_a_note(spark):
    result = evaluate(pd.DataFrame({"y": [False, True, True], "s": [0, 1, 0]}), "y", "s")
    assert result.value("roc_auc") == 0.75 and "only 0 and 1" in noted(result, "roc_auc")


def test_a_tiny_sample_does_not_pass_on_its_interval(spark):
    rows = pd.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.8, 0.2, 0.1]})
    result = evaluate(rows, "y", "s", checks="roc_auc.lower >= 0.9")
    assert result.value("roc_auc") == 1 and not result.passed


def test_missing_values_are_refused_or_counted(spark):
    nan = float("nan")
    sound = [(1.0, 0.9, 1.0), (0.0, 0.1, 1.0)]
    faulty = [(None, 0.5, 1.0), (nan, 0.5, 1.0), (1.0, nan, 1.0), (0.0, None, 1.0), (0.0, None, 1.0)]
    faulty += [(0.0, 1.0, weight) for weight in (-1.0, nan, math.inf, None)]
    rows = spark.createDataFrame(sound + faulty, "truth double, p double, w double").repartition(7)
    with pytest.raises(InputError) as refused:
        evaluate(rows, "truth", "p", weight="w")
    for said in ("'truth' is NULL or NaN in 2 rows", "'p' is NULL or NaN in 3 rows", "or infinite in 4 rows"):
        assert said in str(refused.value)
    result = evaluate(rows, "truth", "p", weight="w", drop_missing=True)
    assert [result.value(metric) for metric in ("rows", "dropped_rows", "roc_auc")] == [2, 9, 1]


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        (["yes", "no", "Yes"], "yes", "'Yes', 'no', 'yes'"),
        ([0, 1, 2], None, "0, 1, 2"),
        (["yes", "no", "no"], "Yes", "'no', 'yes', and none is"),
        (["yes", "no", "no"], None, "'no', 'yes'. Say which"),
        ([1, 2, 2], None, "1, 2. Say which"),
        ([0, 1, 1], "yes", "0, 1, and none is"),
    ],
)
def test_doubtful_labels_are_listed(spark, labels, positive, message):
    with pytest.raises(InputError, match=message):
        evaluate(pd.DataFrame({"y": labels, "s": [0.1, 0.9, 0.4]}), "y", "s", positive=positive)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([0, 1, 2], {"positive": 1, "one_vs_rest": True}),
        ([-1, 1, -1], {}),
        (["FALSE", "TRUE", "FALSE"], {}),
        (pd.Categorical(["a", "b", "a"]), {"positive": "b"}),
        (pd.array([0.2, 0.1, 0.2], "float32"), {"positive": "0.1"}),
    ],
)
def test_labels_of_any_type(spark, labels, options):
    result = evaluate(pd.DataFrame({"y": labels, "s": [0.1, 0.9, 0.4]}), "y", "s", **options)
    assert (result.value("positives"), result.value("roc_auc")) == (1, 1)
