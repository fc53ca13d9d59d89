"""After any changes, a refresh gives what a rebuild gives, and computes only the windows that changed."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake

import sparkeval
from sparkeval import InputError
from sparkeval.lake.file_store import FileStore
from sparkeval.lake.table_store import TableStore
from sparkeval.monitoring import survey
from sparkeval.tables import MONITOR_TABLES

pytestmark = pytest.mark.usefixtures("spark")


def stored(lake):
    tables = sparkeval.Lake(lake).read_run("watch", MONITOR_TABLES)
    order = ["window_start", "slice", "metric", "column", "measure", "message"]
    return {
        name: tables[name].sort_values([each for each in order if each in tables[name]], ignore_index=True)
        for name in MONITOR_TABLES
    }


def assert_equals_a_rebuild(settings, lake):
    refreshed, rebuilt = stored(lake), shutil.copytree(lake, f"{lake}-rebuilt")
    sparkeval.monitor(settings, rebuilt, rebuild=True)
    for name, rows in stored(rebuilt).items():
        pd.testing.assert_frame_equal(refreshed[name], rows, rtol=1e-9)
    shutil.rmtree(rebuilt)


def days_of(result):
    return [start.day - 2 for start in result.refreshed]


@pytest.fixture
def tables(stream, config, tmp_path):
    """Five days of scores in a file each, and the first three days' labels in a table of their own."""
    rows = stream(range(5), 150)
    for day in range(5):
        write_deltalake(tmp_path / "scored", rows.drop(columns="y")[day * 150 : day * 150 + 150], mode="append")
    write_deltalake(tmp_path / "labels", rows[["id", "y"]][:450])
    labels = {"labels": {"source": str(tmp_path / "labels"), "on": "id"}}
    return rows, config(tmp_path / "scored", evaluate={"by": ["plan"], "checks": ["recall > 0.6"]}) | labels


@pytest.mark.slow
def test_any_sequence_of_changes(spark, stream, tables, tmp_path):
    (rows, settings), lake, random = tables, tmp_path / "lake", np.random.default_rng(0)
    scored, labels = tmp_path / "scored", tmp_path / "labels"

    def merge():
        changed = rows[["id", "y"]].sample(40, random_state=random).assign(y="yes")
        merging = DeltaTable(labels).merge(
            changed.reset_index(drop=True), "t.id = s.id", source_alias="s", target_alias="t"
        )
        merging.when_matched_update_all().when_not_matched_insert_all().execute()

    def vacuum():
        for path in (scored, labels):
            DeltaTable(path).optimize.compact()
            DeltaTable(path).vacuum(0, dry_run=False, enforce_retention_duration=False)

    def lose_the_log():
        DeltaTable(labels).delete("id % 9 = 1")
        DeltaTable(labels).create_checkpoint()
        for commit in sorted((labels / "_delta_log").glob("*.json"))[:-1]:
            commit.unlink()

    changes = [
        lambda: write_deltalake(scored, stream([2, 6], 40, seed=1).drop(columns="y"), mode="append"),
        lambda: DeltaTable(scored).update({"at": "at + INTERVAL '1 day'"}, predicate="id BETWEEN 160 AND 170"),
        lambda: DeltaTable(scored).update({"x": "NULL"}, predicate="id BETWEEN 610 AND 650"),
        lambda: DeltaTable(scored).delete("id BETWEEN 450 AND 599"),
        lambda: DeltaTable(labels).delete("id < 200"),
        *(merge, vacuum, lose_the_log),
    ]
    assert days_of(sparkeval.monitor(settings, lake)) == [0, 1, 2, 3, 4]
    for pair in random.permutation(len(changes)).reshape(-1, 2):
        for number in pair:
            changes[number]()
        found = sparkeval.monitor(settings, lake)
        now, known = (DeltaTable(each).to_pandas(engine="datafusion") for each in (scored, labels))
        now = now.merge(known, how="left")
        by_day = now.assign(positives=now["y"] == "yes", missing=now["x"].isna()).groupby(now["at"].dt.day)
        figures = found.to_pandas("window_metrics").groupby("metric")["value"].agg(list)
        assert (figures["scored_rows"], figures["rows"]) == (by_day.size().tolist(), by_day["y"].count().tolist())
        assert figures["positives"] == by_day["positives"].sum().tolist()
        missing = found.to_pandas("drift").query("column == 'x' and measure == 'missing_share'")["value"]
        assert missing.tolist() == by_day["missing"].mean().tolist()
    spark.sql(f"ALTER TABLE delta.`{scored}` SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')")
    assert days_of(sparkeval.monitor(settings, lake)) == []
    spark.sql(f"DELETE FROM delta.`{scored}` WHERE id = 301")
    assert days_of(sparkeval.monitor(settings, lake)) == [2]
    assert_equals_a_rebuild(settings, lake)


def test_only_what_changed_is_refreshed_and_a_fault_loses_nothing(tables, tmp_path, monkeypatch, request):
    (rows, settings), lake = tables, tmp_path / "lake"
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: days_of(sparkeval.monitor(settings, lake)), range(2)))
    assert sorted(both) == [[], [0, 1, 2, 3, 4]]

    write_deltalake(tmp_path / "labels", rows[["id", "y"]][450:600].assign(y="yes"), mode="append")
    late = sparkeval.monitor(settings, lake)
    assert (days_of(late), late.passed) == ([3], False)

    before = stored(lake)
    write_deltalake(tmp_path / "labels", pd.DataFrame({"id": [451], "y": "no"}), mode="append")
    with pytest.raises(InputError, match="two different labels: 451 has 'no' and 'yes'"):
        sparkeval.monitor(settings, lake)
    DeltaTable(tmp_path / "labels").delete("id = 451")

    put = TableStore.put
    with monkeypatch.context() as patch:
        patch.setattr(TableStore, "put", lambda *given: 1 / 0 if given[3] == "drift" else put(*given))
        with pytest.raises(ZeroDivisionError):
            sparkeval.monitor(settings, lake)
    # With this the source is as it was before the refresh that died, so only that refresh's mark calls for work.
    write_deltalake(tmp_path / "labels", pd.DataFrame({"id": [451], "y": "yes"}), mode="append")
    sparkeval.monitor(settings, lake)
    for name, table in stored(lake).items():
        pd.testing.assert_frame_equal(table, before[name], rtol=1e-9)

    request.getfixturevalue("no_spark")
    assert sparkeval.monitor(settings, lake).passed


def test_a_file_that_comes_while_a_refresh_waits_for_the_lock_is_seen(stream, config, tmp_path, monkeypatch):
    (folder := tmp_path / "rows").mkdir()
    stream(range(2), 50).to_csv(folder / "early.csv", index=False)
    sparkeval.monitor(config(folder), tmp_path / "lake")
    lock = FileStore.lock

    def late_lock(files, *part):
        if not (folder / "late.csv").exists():
            stream([2], 50, seed=1).to_csv(folder / "late.csv", index=False)
        return lock(files, *part)

    monkeypatch.setattr(FileStore, "lock", late_lock)
    assert days_of(sparkeval.monitor(config(folder), tmp_path / "lake")) == [2]


@pytest.mark.slow
def test_a_reference_waits_for_its_labels_and_then_outlives_its_rows(stream, config, tmp_path):
    rows, file, lake = stream(range(3), 100), tmp_path / "rows.csv", tmp_path / "lake"
    rows = rows.assign(partition=rows["at"].dt.strftime("%F"), day=rows["at"].dt.day)
    rows.assign(y=None).to_csv(file, index=False)
    assert sparkeval.monitor(config(file), lake).to_pandas("window_estimates").empty
    rows.to_csv(file, index=False)
    labelled = sparkeval.monitor(config(file), lake)
    frozen = labelled.to_pandas("drift")
    assert len(labelled.to_pandas("window_estimates")) and set(frozen["column"]) == {"p", "x", "plan", "count"}
    rows[100:].assign(y=rows["y"].mask(rows.index == 250)).to_csv(file, index=False)
    result = sparkeval.monitor(config(file), lake)
    assert days_of(result) == [2]
    assert result.to_pandas("drift")["value"].tolist() == frozen[frozen["window_start"].dt.day > 2]["value"].tolist()
    # A changed config rebuilds. A figure that has no value fails its check.
    checked = sparkeval.monitor(config(file, evaluate={"checks": "tp / (fp - fp) > 0"}), lake)
    assert (days_of(checked), checked.passed) == ([1, 2], False)


@pytest.mark.parametrize(
    ("change", "data", "message"),
    [
        ({}, {"timezone": "Europe/Berlim"}, "Did you mean 'Europe/Berlin'"),
        ({}, {"time": "when"}, "no column 'when'"),
        ({}, {"time": "x"}, "The time 'x' holds double"),
        ({}, {"reference": "x > 99"}, "The reference has no rows"),
        ({}, {"evaluate": {"checks": "drift: psy < 1"}}, "Did you mean 'psi'"),
        ({}, {"positive": "Yes"}, "the positive one is 'Yes'"),
        ({"at": ["2026-03-02"] * 39 + ["soon"]}, {"reference": "true"}, "missing or unusable in 1 row, as in 'soon'"),
        ({}, {"every": "hour"}, "more than 10 windows of one hour"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(stream, config, tmp_path, monkeypatch, change, data, message):
    monkeypatch.setattr(survey, "MOST_WINDOWS", 10)
    stream([0], 40).assign(y=["yes", "no"] * 20, **change).to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(InputError, match=message):
        sparkeval.monitor(config(tmp_path / "rows.parquet", **data), tmp_path / "lake")
    assert not any(Path(tmp_path, "lake", part).exists() for part in ("results", "models", "reports"))
