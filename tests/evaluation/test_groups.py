"""Intervals and paired tests when the rows of a group are not independent."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

import sparkeval
from sparkeval.counts import bundles, influences
from sparkeval.metrics.intervals import Z

pytestmark = pytest.mark.usefixtures("spark")
ORACLES = {
    "roc_auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
    "brier": sk.brier_score_loss,
    "f1": lambda y, s, sample_weight: 2 * (sample_weight @ (y * (s >= 0.5))) / (sample_weight @ (y + 1.0 * (s >= 0.5))),
    "error_rate": lambda y, s, sample_weight: np.average(y != (s >= 0.5), weights=sample_weight),
}


def customers(groups, seed=0):
    """Groups of unequal size, whose rows are alike in their labels and in each model's errors."""
    random = np.random.default_rng(seed)
    group = random.permutation(np.arange(groups).repeat(random.geometric(1 / 8, groups)))
    shared, noise = random.normal(size=(3, groups))[:, group], random.normal(size=(2, len(group)))
    y = 1 * (random.random(len(group)) < expit(1.5 * shared[0] - 0.8))
    old, new = expit(np.outer([1.2, 2], y - 0.6) + 0.7 * (shared[1:] + noise))
    columns = {"y": y, "old": old.round(2), "new": new, "w": random.uniform(0.5, 2, len(y)), "group": group}
    return pd.DataFrame(columns | {"shop": random.integers(2, size=len(y)), "row": np.arange(len(y))})


def resampled_weights(rows, times=400):
    """The weights of the rows in each of some cluster bootstrap samples."""
    groups = rows["group"].max() + 1
    drawn = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), times)
    return drawn[:, rows["group"]] * rows["w"].to_numpy()


def errors(table):
    return ((table["upper"] - table["lower"]) / (2 * Z)).set_axis(table["metric"])


@pytest.mark.slow
def test_intervals_and_paired_tests_agree_with_a_cluster_bootstrap():
    rows = customers(600)
    result = sparkeval.evaluate(rows, "y", "new", baseline="old", weight="w", group="group", by="shop")
    whole, paired = (errors(result.to_pandas(name).query("model == 'new'")) for name in ("metrics", "comparisons"))
    in_shop = errors(result.to_pandas("slice_metrics").query("model == 'new' and slice == '1'"))
    (y, old, new, shop), samples = rows[["y", "old", "new", "shop"]].to_numpy().T, resampled_weights(rows)
    for name, oracle in ORACLES.items():
        drawn = np.array([oracle(y, new, sample_weight=weights) for weights in samples])
        assert whole[name] == pytest.approx(drawn.std(), rel=0.12), name
        sliced = [oracle(y, new, sample_weight=weights * shop) for weights in samples]
        assert in_shop[name] == pytest.approx(np.std(sliced), rel=0.12), name
        if name in paired:
            gaps = drawn - [oracle(y, old, sample_weight=weights) for weights in samples]
            assert paired[name] == pytest.approx(gaps.std(), rel=0.12), name


def test_several_classes_agree_with_a_cluster_bootstrap():
    rows, random = customers(500), np.random.default_rng(1)
    y = np.where(random.random(len(rows)) < 0.6, rows["group"] % 3, random.integers(3, size=len(rows)))
    skill = random.uniform(0, 3, (2, 500, 1))[:, rows["group"]]
    old, new = softmax(skill * np.eye(3)[y] + random.normal(size=(2, len(y), 3)), axis=2)
    rows = rows.assign(y=y, old=list(old), new=list(new))
    result = sparkeval.evaluate(rows, "y", "new", baseline="old", weight="w", group="group", by="shop")
    samples, guesses = resampled_weights(rows, 300), (old.argmax(axis=1), new.argmax(axis=1))
    paired = errors(result.to_pandas("comparisons"))
    for name, oracle in {"accuracy": sk.accuracy_score, "kappa": sk.cohen_kappa_score}.items():
        before, after = np.array([[oracle(y, each, sample_weight=own) for own in samples] for each in guesses])
        assert paired[name] == pytest.approx((after - before).std(), rel=0.15), name
    accuracies = samples @ (guesses[1] == y) / samples.sum(axis=1)
    assert errors(result.to_pandas("metrics").query("model == 'new'"))["accuracy"] == pytest.approx(
        accuracies.std(), rel=0.15
    )
    of_class = errors(result.to_pandas("class_metrics").query("model == 'new' and `class` == '2'"))
    areas = [sk.roc_auc_score(y == 2, new[:, 2], sample_weight=own) for own in samples]
    assert of_class["roc_auc"] == pytest.approx(np.std(areas), rel=0.15)


def test_rows_that_are_each_their_own_group_get_the_same_intervals_as_without_groups():
    rows = customers(60)
    # A row with no group, or with a blank one, is a group of its own.
    rows["name"] = np.select([rows["row"] % 3 == 0, rows["row"] % 3 == 1], [None, " "], rows["row"].astype(str))
    options = {"baseline": "old", "weight": "w", "by": "shop", "fair": "shop"}
    alone, named = (sparkeval.evaluate(rows, "y", "new", group=group, **options) for group in (None, "name"))
    for table in ("metrics", "slice_metrics", "comparisons", "fairness"):
        pd.testing.assert_frame_equal(named.to_pandas(table), alone.to_pandas(table), rtol=1e-12)


def test_the_result_is_the_same_however_the_rows_are_cut(spark, request, monkeypatch):
    rows, options = customers(200), {"baseline": "old", "group": "group", "by": "shop"}
    expected = sparkeval.evaluate(rows, "y", "new", **options)
    request.getfixturevalue("small_ranges")
    monkeypatch.setattr(bundles, "MOST_IN_ONE_LEVEL", 1)
    monkeypatch.setattr(influences, "ROWS_PER_TASK", 300)
    found = sparkeval.evaluate(spark.createDataFrame(rows).repartition(5), "y", "new", **options)
    for table in ("metrics", "slice_metrics", "comparisons"):
        pd.testing.assert_frame_equal(found.to_pandas(table), expected.to_pandas(table), rtol=1e-6, atol=1e-9)


@pytest.mark.slow
def test_intervals_cover_93_to_97_percent_with_unequal_groups(tmp_path):
    """Each slice is one trial of 100 groups, and all of them together give the true values."""
    rows = customers(200_000)
    rows.assign(trial=rows["group"] // 100).to_parquet(tmp_path / "rows.parquet")
    result = sparkeval.evaluate(tmp_path / "rows.parquet", "y", "new", group="group", by="trial")
    trials = result.to_pandas("slice_metrics").dropna(subset="lower")
    truth = trials["metric"].map(result.to_pandas("metrics").set_index("metric")["value"])
    shares = truth.between(trials["lower"], trials["upper"]).groupby(trials["metric"]).agg(["mean", "size"])
    assert len(shares) == 18 and (shares["size"] == 2_000).all()
    assert shares["mean"].between(0.93, 0.97).all(), shares


def test_one_group_gives_no_interval_and_no_test():
    result = sparkeval.evaluate(customers(30).assign(group=7), "y", "new", baseline="old", group="group")
    assert result.to_pandas("metrics")["lower"].isna().all()
    assert set(result.to_pandas("comparisons")["note"]) == {"too few rows or groups for a test"}
