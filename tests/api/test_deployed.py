"""Saved models, and the rows that they scored, are judged at their own thresholds."""

from pathlib import Path

import pandas as pd
import pytest
from pyspark.sql import functions as F

import sparkeval
from sparkeval import InputError, Lake, ThresholdRule
from sparkeval.cli import main
from sparkeval.spark.columns import text_without_zero_fraction, without_zero_fraction


@pytest.fixture(scope="module")
def priced(customers, ingested, stored_run):
    """A time split with no id, on other rows than the run `churn` has."""
    data = customers(900, seed=3).rename(columns={"id": "day"})
    config = {
        "data": {"source": ingested("priced", data), "label": "churn", "positive": "yes"},
        "split": {"time": "day", "folds": 2},
        "models": {"logistic": {"kind": "logistic_regression"}},
        "threshold": {"cost_fp": 1, "cost_fn": 6},
        "evaluate": {"fair": {"label": "north"}, "discover": True, "checks": ["cost < 1000"]},
    }
    return stored_run(config, "priced")


@pytest.fixture(scope="module")
def later(customers, churn):
    """The first 1,000 rows that the run `churn` had, and 500 new ones."""
    new = customers(500, seed=9).assign(id=range(6_000, 6_500), code="EU")
    return pd.concat([churn.data[:1_000], new], ignore_index=True)


def recall(scored):
    return (scored[scored["churn"] == "yes"]["predicted"] == "yes").mean()


def test_each_model_decides_as_predict_does_on_the_rows_that_none_was_trained_on(churn, priced, later, lake, caplog):
    result = sparkeval.evaluate(later, models="priced", baseline="churn:stack", lake=lake)
    trained = later["id"].astype(str).isin(churn.predictions.query("split == 'cv'")["row_id"])
    assert result.value("trained_rows", "priced") == trained.sum() > 500
    assert "Cannot tell whether the run priced" in caplog.text
    for name, (run, model) in {"priced": ("priced", None), "churn:stack": ("churn", "stack")}.items():
        scored = sparkeval.predict(later[~trained], run=run, model=model, lake=lake).toPandas()
        mistakes = scored[scored["churn"] != scored["predicted"]]["churn"]
        assert (result.value("rows", name), result.value("recall", name)) == (len(scored), recall(scored))
        assert result.value("cost", name) == mistakes.map({"no": 1, "yes": 6}).sum()
    assert set(result.to_pandas("permutation_importances")["model"]) == {"priced", "churn:stack"}


def test_without_an_id_a_time_splits_training_rows_are_known_in_its_own_table(priced, lake):
    result = sparkeval.evaluate("priced", models="priced", threshold=ThresholdRule(cost_fp=2, cost_fn=3), lake=lake)
    for metric in ("rows", "threshold", "f1", "roc_auc"):
        assert result.value(metric) == pytest.approx(priced.values["logistic", "test", metric])
    with pytest.raises(InputError, match="trained on each of these 100 rows"):
        sparkeval.evaluate("priced", models="priced", where="day < 100", lake=lake)


def test_the_command_takes_a_saved_models_threshold_as_a_probability(priced, lake):
    flags = "--model priced --threshold priced=0.7 --keep-trained --cost-fp 2 --cost-fn 3 --run-id moved"
    assert main(["evaluate", "priced", *flags.split(), "--lake", str(lake)]) == 0
    tables = Lake(lake).read_run("moved", ["thresholds", "metrics"])
    assert tables["thresholds"]["probability"].item() == pytest.approx(0.7)
    assert tables["metrics"].set_index("metric")["value"]["rows"] == 900


def test_evaluate_uses_the_threshold_that_scored_the_rows(priced, later, lake, tmp_path):
    scored = sparkeval.predict(later, run="priced", lake=lake).toPandas()
    assert set(scored["scored_by"]) == {"priced:logistic"}
    scored.to_csv(tmp_path / "scored.csv", index=False)
    result = sparkeval.evaluate(tmp_path / "scored.csv", "churn", ["score", "probability"], positive="yes")
    assert result.value("recall", "score") == result.value("recall", "probability") == recall(scored) > 0.8
    assert result.value("log_loss", "score") == pytest.approx(result.value("log_loss", "probability"))
    mixed = pd.concat([scored, scored.assign(scored_by="other:tree", score_threshold=0.5)])
    with pytest.raises(InputError, match="different thresholds, by 'other:tree', 'priced:logistic'"):
        sparkeval.evaluate(mixed, "churn", "probability", positive="yes")


def test_rows_are_appended_to_a_table_that_has_no_marks(priced, later, lake):
    scored = sparkeval.predict(later[:5], run="priced", lake=lake)
    Lake(lake).write_dataset(scored.select(*map("`{}`".format, scored.columns[:-3])), "unmarked")
    sparkeval.predict(later[:5], run="priced", into="unmarked", mode="append", lake=lake)
    assert Lake(lake).sql(scored.sparkSession, "SELECT * FROM unmarked").count() == 10


def test_the_page_of_a_run_is_fit_for_a_manager(priced):
    page = Path(priced.result.report_path).read_text()
    assert page.index("Ship logistic") < page.index("Cost at every threshold") < page.index("Importances in logistic")
    assert "log-odds" not in page.lower() and not any(row_id in page for row_id in priced.examples["row_id"])
    assert all(set(features) == {"score", "features", "fold", "plan.paid"} for features in priced.examples["features"])
    importances = priced.permutation_importances.set_index("feature")["importance"]
    assert set(importances.nlargest(2).index) == {"score", "features"} and abs(importances["fold"]) < 0.01


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": "priced:logistc"}, "Did you mean 'logistic'"),
        ({"models": "priced", "positive": "no"}, "predict 'yes', not 'no'"),
        ({"models": "priced", "threshold": -2}, "is a probability"),
        ({"models": "priced", "predicted": "guess"}, "Give either"),
    ],
)
def test_wrong_arguments_for_a_saved_model(priced, lake, arguments, message):
    with pytest.raises(InputError, match=message):
        sparkeval.evaluate("unread.csv", lake=lake, **arguments)


def test_a_threshold_that_was_chosen_on_these_rows_is_not_tested_against_a_saved_one(priced, later, lake):
    rows = sparkeval.predict(later, run="priced", lake=lake).toPandas().assign(new=lambda rows: rows["probability"])
    rule, check = ThresholdRule(cost_fp=1, cost_fn=6), "baseline: cost.upper < 0"
    result = sparkeval.evaluate(
        rows, "churn", "new", baseline="probability", positive="yes", threshold=rule, checks=check
    )
    assert result.value("recall", "probability") == recall(rows)
    assert result.value("cost", "new") < result.value("cost", "probability") and not result.passed
    assert "only one of the thresholds" in result.to_pandas("checks")["note"].item()


def test_an_id_is_the_same_as_an_integer_and_as_a_float(spark):
    spellings = {"12345678": "12345678", "1.2345678E7": "12345678", "7.0": "7", "-0.0": "0"}
    spellings |= {f"{id}.0": str(id) for id in (-(2**63), 2**64 - 1)}
    spellings |= {text: text for text in ("007", "1.5", "a1.0", "1.0E30")}
    ids = spark.createDataFrame([(text,) for text in spellings], "id string")
    in_spark = [id for (id,) in ids.select(without_zero_fraction(F.col("id"))).collect()]
    assert in_spark == list(map(text_without_zero_fraction, spellings)) == list(spellings.values())


@pytest.mark.slow
def test_a_monitor_takes_its_settings_and_its_reference_from_a_saved_model(priced, customers, lake, tmp_path, caplog):
    rows = customers(1_200, seed=5).assign(at=pd.Timestamp("2026-03-02") + pd.to_timedelta([0] * 600 + [1] * 600, "D"))
    rows.loc[600:, ["score", "label"]] = rows[600:].assign(score=rows["score"] * 30, label="west")[["score", "label"]]
    scored = sparkeval.predict(rows, run="priced", lake=lake).toPandas()
    assert "'score' is far outside its range" in caplog.text and "'label' has unseen values" in caplog.text
    scored.to_parquet(tmp_path / "scored.parquet")
    data = {"source": tmp_path / "scored.parquet", "time": "at", "every": "day"}
    result = sparkeval.monitor({"name": "watched", "model": "priced", "data": data}, lake)
    first, alerts = result.to_pandas("window_metrics").drop_duplicates("metric"), result.to_pandas("alerts")
    assert first.set_index("metric")["value"]["recall"] == recall(scored[:600])
    assert set(alerts["window_start"].dt.day) == {3} and {"score", "label", "flagged_share"} <= set(alerts["subject"])
