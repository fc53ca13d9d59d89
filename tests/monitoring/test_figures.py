"""A monitor's figures, beside scikit-learn's and SciPy's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax
from scipy.stats import ks_2samp
from sklearn import metrics as sk

import sparkeval
from sparkeval.cli import main
from sparkeval.monitoring.windows import Calendar
from sparkeval.spark.settings import temporary_settings


@pytest.fixture(scope="module")
def days(stream):
    """The reference, a steady day, a shifted day with half of its labels, and a broken day with none."""
    days = [stream([0], 20_000), stream([1], 5_000, 1), stream([2], 10_000, 2, shift=0.8), stream([3], 1_000, 3)]
    days[2].loc[::2, "y"] = None
    days[3] = days[3].assign(y=None, plan=days[3]["plan"].replace("b", "B"), x=days[3]["x"].mask(days[3].index < 300))
    return days


@pytest.fixture(scope="module")
def watched(spark, days, config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    pd.concat(days).to_parquet(folder / "rows.parquet", index=False)
    asked = {"threshold": 0.45, "by": ["plan"], "checks": ["roc_auc >= 0.7", "drift: unseen_share < 0.2"]}
    return sparkeval.monitor(config(folder / "rows.parquet", evaluate=asked), folder / "lake")


def on_day(watched, table, day, *index):
    rows = watched.to_pandas(table)
    return rows[rows["window_start"].dt.day == 2 + day].set_index(list(index or ["metric"]))


def test_each_window_has_the_metrics_of_its_labelled_rows(watched, days):
    found, rows = on_day(watched, "window_metrics", 2), days[2].dropna()
    assert found["value"][["scored_rows", "rows", "labelled_share"]].tolist() == [10_000, 5_000, 0.5]
    assert found["value"]["flagged_share"] == (days[2]["p"] >= 0.45).mean()
    assert found["value"]["roc_auc"] == pytest.approx(sk.roc_auc_score(rows["y"], rows["p"]), abs=1e-12)
    assert found["lower"]["recall"] < found["value"]["recall"] == (rows["p"][rows["y"] == "yes"] >= 0.45).mean()
    in_slice, own = (
        on_day(watched, "window_slice_metrics", 2, "slice", "metric")["value"]["c"],
        rows.query("plan == 'c'"),
    )
    assert in_slice["log_loss"] == pytest.approx(sk.log_loss(own["y"], own["p"]), abs=1e-12)
    assert in_slice["scored_rows"] == (days[2]["plan"] == "c").sum()
    waiting = on_day(watched, "window_metrics", 3)
    assert waiting["value"][["scored_rows", "rows"]].tolist() == [1_000, 0]
    assert waiting["note"]["roc_auc"] == "no row has a label yet" and list(waiting.index) == list(found.index)


@pytest.mark.parametrize("column", ["x", "count", "p"])
def test_drift_of_a_number(watched, days, column):
    found, reference, own = (
        on_day(watched, "drift", 2, "column", "measure")["value"][column],
        days[0][column],
        days[2][column],
    )
    deciles = np.unique(np.quantile(reference, np.arange(1, 10) / 10, method="inverted_cdf"))
    usual, now = (np.bincount(deciles.searchsorted(each)) / len(each) for each in (reference, own))
    assert found["psi"] == pytest.approx(((now - usual) * np.log(now / usual)).sum(), rel=0.01)
    assert found["jensen_shannon"] == pytest.approx(jensenshannon(now, usual, base=2), rel=0.01)
    assert found["ks"] == pytest.approx(ks_2samp(reference, own).statistic, abs=0.001)


def test_a_broken_day_is_told_in_plain_words_and_a_steady_one_is_not(watched, days):
    found = on_day(watched, "drift", 3, "column", "measure")["value"]
    assert (found["x", "missing_share"], found["plan", "unseen_share"]) == (0.3, (days[3]["plan"] == "B").mean())
    assert set(found.index.levels[0]) == {"p", "x", "plan", "count"}
    messages = on_day(watched, "alerts", 3, "subject")["message"]
    assert messages["x"] == "x is missing in 30% of the rows, against 0% in the reference."
    assert [text.split()[:3] for text in messages["plan"]] == [["plan", "has", "values"], ["The", "check", "'drift:"]]
    assert messages["x"] in watched._repr_html_()
    assert on_day(watched, "alerts", 1, "subject").empty and not watched.passed
    assert set(on_day(watched, "alerts", 2, "subject").index) == {"x", "p", "flagged_share"}


def test_estimates_follow_a_shift_in_the_features(watched):
    steady, shifted, measured = (
        on_day(watched, *each) for each in [("window_estimates", 1), ("window_estimates", 2), ("window_metrics", 2)]
    )
    for name in ("prevalence", "precision", "recall", "f1", "accuracy", "roc_auc"):
        assert shifted["value"][name] == pytest.approx(measured["value"][name], abs=0.02), name
    assert all(shifted["lower"][name] > steady["upper"][name] + 0.03 for name in ("precision", "recall"))
    assert shifted["note"].str.contains("assumes").all()


@pytest.mark.slow
def test_the_lakes_commands_know_a_monitor(watched, spark, capsys):
    lake = sparkeval.Lake(Path(watched.report_path).parents[1])
    page = Path(watched.report_path).read_text()
    assert "Alerts on" in page and page.count("<img") == 8
    assert main(["report", "watch", "--lake", lake.root]) == 0
    assert Path(watched.report_path).read_text() == page
    assert main(["runs", "--lake", lake.root]) == 0 and "monitor" in capsys.readouterr().out
    assert lake.sql(spark, "SELECT * FROM alerts WHERE monitor = 'watch'").count() == watched.alerts.count() > 0
    assert "drift" in lake.register(spark, "watching")
    with pytest.raises(sparkeval.InputError, match="A monitor is called 'watch'"):
        sparkeval.evaluate(pd.DataFrame({"y": [0, 1], "s": [0.2, 0.7]}), "y", "s").save(
            lake, run_id="watch", replace=True
        )
    lake.delete_runs(spark, ["watch"])
    assert lake.runs().empty and lake.tables.read(spark, "drift").isEmpty() and not Path(watched.report_path).exists()


def test_several_classes(spark, stream, config, tmp_path):
    rows, random, names = stream([0, 1], 3_000), np.random.default_rng(0), np.array(["cat", "dog", "fox"])
    chances = softmax(random.normal(size=(len(rows), 3)) * np.where(rows.index < 3_000, 2, 0.8)[:, None], axis=1)
    rows["y"] = names[(random.random((len(rows), 1)) > chances.cumsum(axis=1)).sum(axis=1)]
    rows.assign(**dict(zip(names, chances.T, strict=True))).to_csv(tmp_path / "rows.csv", index=False)
    settings = config(tmp_path / "rows.csv", score=None, positive=None, classes={name: name for name in names})
    result = sparkeval.monitor(settings, tmp_path / "lake")
    found, guesses = on_day(result, "window_metrics", 1)["value"], names[chances[3_000:].argmax(axis=1)]
    assert found["f1_macro"] == pytest.approx(sk.f1_score(rows["y"][3_000:], guesses, average="macro"))
    assert on_day(result, "window_estimates", 1)["value"]["accuracy"] == pytest.approx(found["accuracy"], abs=0.03)
    assert {"accuracy", "probability"} <= set(on_day(result, "alerts", 1, "subject").index)


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kolkata"])
def test_windows_follow_the_time_zone_whatever_the_times_type_and_the_sessions_zone(spark, zone):
    times = pd.Series(pd.date_range("2026-10-25", "2026-11-03", freq="97min", tz="UTC"))
    rows = pd.DataFrame(
        {"instant": times, "zoneless": times.dt.strftime("%F %T"), "zoned": times.dt.tz_convert(zone).astype(str)}
    )
    frame, local = (
        spark.createDataFrame(rows).selectExpr("*", "to_timestamp_ntz(zoneless) AS ntz"),
        times.dt.tz_convert(zone),
    )
    calendars = [Calendar(name, every, zone) for name in frame.columns for every in ("hour", "day", "week", "month")]
    with temporary_settings(spark, {"spark.sql.session.timeZone": "Asia/Tokyo"}):
        keys = frame.select(*(each.key(frame).alias(str(n)) for n, each in enumerate(calendars))).toPandas()
        near = frame.select(
            *(each.near(frame, [int(keys[str(n)][70])]).alias(str(n)) for n, each in enumerate(calendars))
        ).toPandas()
    for number, calendar in enumerate(calendars):
        own = keys[str(number)]
        starts, ends = (pd.Series(each) for each in zip(*map(calendar.span, own.tolist()), strict=True))
        assert ((starts <= times) & (times < ends)).all() and near[str(number)][own == own[70]].all(), calendar
        first = starts.dt.tz_convert(zone).dt.tz_localize(None)
        assert first.equals(
            local.dt.tz_localize(None)
            .dt.to_period(calendar.every[0].upper().replace("H", "h"))
            .dt.start_time.astype(first.dtype)
        ), calendar
