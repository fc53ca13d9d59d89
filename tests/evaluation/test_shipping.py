"""Thresholds by model, hard predictions, money, gates and fairness."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from statsmodels.stats.proportion import confint_proportions_2indep

import sparkeval
from sparkeval import InputError, ThresholdRule
from sparkeval.api import evaluating

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture(scope="module")
def rows(scored):
    rows = scored(3_000)
    return rows.assign(group=rows["group"].mask(rows.index < 8, "tiny"))


@pytest.fixture(scope="module")
def gated(rows):
    checks = ["baseline: cost.upper < 0", "recall >= 0.8", "fair: selection_rate.ratio >= 0.8"]
    priced = {"threshold": {"fine": 0.3}, "cost_fp": 1, "cost_fn": 5, "checks": checks}
    return sparkeval.evaluate(rows, "y", "fine", baseline="coarse", fair="group", **priced)


def cost(rows, score, threshold):
    flagged = rows[score] >= threshold
    return (flagged & (rows["y"] == 0)) * 1 + (~flagged & (rows["y"] == 1)) * 5


def test_money_at_each_models_own_threshold(rows, gated):
    own, base, positives = cost(rows, "fine", 0.3), cost(rows, "coarse", 0.5), rows["y"].sum()
    assert (gated.value("cost", "fine"), gated.value("cost", "coarse")) == (own.sum(), base.sum())
    assert gated.value("saving_vs_nobody", "fine") == 5 * positives - own.sum()
    assert gated.value("saving_vs_everybody", "fine") == len(rows) - positives - own.sum()
    curve = gated.to_pandas("curves").query("model == 'coarse'")
    assert list(curve["cost"]) == [cost(rows, "coarse", threshold).sum() for threshold in curve["threshold"]]
    gap = gated.to_pandas("comparisons").set_index("metric").loc["cost"]
    assert gap["difference"] == (own - base).sum()
    assert gap["upper"] - gap["difference"] == pytest.approx(1.96 * (own - base).std() * len(rows) ** 0.5, rel=0.01)


def test_the_baseline_is_shown_but_not_gated(gated):
    checks = gated.to_pandas("checks")
    assert gated.value("recall", "coarse") < 0.8 and set(checks["model"]) == {"fine"}
    assert checks[~checks["passed"]][["slice", "note"]].to_numpy().tolist() == [["tiny", "too few rows to judge"]]


def test_a_gap_between_groups_has_newcombes_interval(rows, gated):
    table = gated.to_pandas("fairness").query("model == 'fine'")
    assert set(table["reference"]) == {"big"} and len(table) == 4 * 4 and gated.to_pandas("slice_metrics").empty
    own, reference = (rows.query(f"group == '{name}' and y == 1")["fine"] >= 0.3 for name in ("b", "big"))
    counts, found = (
        (own.sum(), len(own), reference.sum(), len(reference)),
        table.query("slice == 'b' and metric == 'recall'").iloc[0],
    )
    assert (found["rows"], found["ratio"]) == (len(own), pytest.approx(own.mean() / reference.mean()))
    assert (found["difference_lower"], found["difference_upper"]) == pytest.approx(
        confint_proportions_2indep(*counts, method="newcomb")
    )
    by_score_test = confint_proportions_2indep(*counts, compare="ratio", method="score", correction=False)
    assert (found["ratio_lower"], found["ratio_upper"]) == pytest.approx(by_score_test, abs=0.003)


def test_a_reference_is_named_in_any_spelling_and_one_group_does_not_pass(rows):
    check = "fair: recall.difference_lower > -1"
    result = sparkeval.evaluate(
        rows.assign(one="all"), "y", "fine", fair={"age > 30 AS older": 0, "one": None}, checks=check
    )
    assert set(result.to_pandas("fairness")["reference"]) == {"false", "all"}
    assert result.to_pandas("checks")[["slice_by", "passed"]].to_numpy().tolist() == [["older", True], ["one", False]]
    with pytest.raises(InputError, match="no reference group in 'group' called 'bigg'"):
        sparkeval.evaluate(rows, "y", "fine", fair={"group": "bigg"})


def test_predicted_labels_of_two_classes_may_be_text(rows, tmp_path):
    guess = (rows["fine"] >= 0.4).astype(int)
    result = sparkeval.evaluate(rows.assign(guess=guess.astype(str)), "y", predicted="guess", weight="w", by="group")
    assert result.value("mcc") == pytest.approx(sk.matthews_corrcoef(rows["y"], guess, sample_weight=rows["w"]))
    assert result.value("roc_auc") is result.value("log_loss") is None and result.to_pandas("curves").empty
    result.save(tmp_path)
    with pytest.raises(InputError, match="predicts 'no', 'yes', but 'y' holds 0, 1"):
        sparkeval.evaluate(rows.assign(guess=guess.map({0: "no", 1: "yes"})), "y", predicted="guess")


def test_predicted_labels_of_several_classes():
    random, names = np.random.default_rng(0), np.array(["cat", "dog", "fox", "owl"])
    y = random.integers(3, size=600)
    old, new = np.where(random.random((2, 600)) < [[0.4], [0.7]], y, random.integers(4, size=(2, 600)))
    rows = pd.DataFrame({"y": names[y], "old": names[old], "new": names[new], "side": np.arange(600) % 2})
    result = sparkeval.evaluate(
        rows, "y", predicted="new", baseline="old", fair={"side": 0}, checks="baseline: f1_macro.lower > 0"
    )
    before, after = (sk.f1_score(y, each, average="macro") for each in (old, new))
    assert result.to_pandas("comparisons").set_index("metric")["difference"]["f1_macro"] == pytest.approx(
        after - before
    )
    assert result.passed and result.value("kappa", "new") == pytest.approx(sk.cohen_kappa_score(y, new))
    found = result.to_pandas("fairness").query("model == 'new' and metric == 'recall' and `class` == 'dog'")
    assert found["value"].item() == pytest.approx((new[1::2][y[1::2] == 1] == 1).mean())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": "s", "predicted": "p"}, "Give either scores"),
        ({"predicted": "p", "threshold": 0.3}, "take no threshold"),
        ({"scores": "s", "threshold": {"z": 0.3}}, "no model to give a threshold 'z'"),
        ({"scores": "s", "threshold": {"s": "high"}}, "not 'high'"),
        ({"scores": "s", "cost_fp": 1}, "both cost_fp and cost_fn"),
        ({"scores": "s", "cost_fp": 1, "cost_fn": 2, "threshold": ThresholdRule(cost_fp=1, cost_fn=3)}, "costs once"),
        ({"scores": "s", "checks": "cost < 5"}, "needs cost_fp and cost_fn"),
        ({"scores": "s", "checks": "fair: recall.ratio > 0.8"}, "needs groups to compare"),
        ({"scores": "s", "fair": "g", "checks": "fair: f1.ratio > 0.8"}, "no rate to compare between groups 'f1'"),
        ({"scores": "s", "baseline": "b", "checks": "baseline: brier.upper < 0"}, "have a paired test"),
        ({"scores": "s", "group": "Y"}, "group cannot be the label"),
        ({"scores": "s", "keep_trained": True}, "for saved models"),
        ({"scores": "s", "label": None}, "Name the label"),
    ],
)
def test_a_wrong_combination_is_refused_before_the_source_is_read(arguments, message, monkeypatch):
    monkeypatch.delattr(evaluating, "read_source")
    with pytest.raises(InputError, match=message):
        sparkeval.evaluate("unread.csv", **{"label": "y"} | arguments)
