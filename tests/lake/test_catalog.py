from pathlib import Path

import pandas as pd
import pytest

import sparkeval
from sparkeval import InputError, Lake, SparkevalError, storage
from sparkeval.cli import main

ROWS = pd.DataFrame({"y": [0, 0, 1, 1], "s": [0.1, 0.6, 0.4, 0.9], "shop": list("abab")})


@pytest.fixture
def other(spark):
    """A session that knows nothing of sparkeval, as a BI tool's."""
    yield spark.newSession()
    spark.sql("DROP DATABASE IF EXISTS shown CASCADE")


def test_plain_sql_sees_whole_runs_new_tables_and_new_columns(spark, other, publish, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "secret token's lake"
    sparkeval.evaluate(ROWS, "y", "s", lake=path, database="shown").save(run_id="whole")
    with pytest.raises(ZeroDivisionError):
        publish(Lake(path), "half", 0.25, then=lambda: 1 / 0)
    found = other.sql("SELECT run_id, value FROM shown.metrics WHERE metric IN ('roc_auc', 'ks') ORDER BY metric DESC")
    assert list(map(tuple, found.collect())) == [("whole", 0.75), ("whole", 0.5)]
    assert not other.catalog.tableExists("shown.slice_metrics")

    monkeypatch.setenv("SPARKEVAL_LAKE", "another")
    lake = Lake(database="shown")
    assert main(["delete", "whole", "--lake", str(path), "--database", "mistyped"]) == 2
    storage.write_text(f"{lake.tables.dataset_path('unfinished')}/part.parquet", "")
    assert lake.root == str(path)
    sparkeval.evaluate(ROWS, "y", "s", by="shop").save(database="shown", run_id="sliced")
    assert {row.slice for row in other.table("shown.slice_metrics").collect()} == {"a", "b"}
    lake.write_dataset(spark.range(0, 2, 1, 1), "rows")
    lake.write_dataset(spark.range(0, 3, 1, 1).selectExpr("id AS n", "1 AS one"), "rows", "overwrite")
    assert (other.table("shown.rows").columns, other.table("shown.rows").count()) == (["n", "one"], 3)

    with pytest.raises(InputError, match=r"shows the lake .*token's lake"):
        sparkeval.evaluate(ROWS, "y", "s", lake="another", database="shown")
    assert [each.name for each in tmp_path.iterdir()] == [path.name]


def test_a_users_own_view_is_never_replaced(spark, other, lake):
    spark.sql("CREATE DATABASE shown")
    spark.sql("CREATE VIEW shown.mine AS SELECT 7")
    with pytest.raises(InputError, match=r"shown\.mine is already there"):
        Lake(lake, "shown").write_dataset(spark.range(1), "Mine")
    assert other.table("shown.mine").first()[0] == 7 and not lake.tables.datasets()


def test_a_damaged_dataset_gets_no_view_and_stops_no_other_write(spark, other, publish, lake, caplog):
    publish(lake, "whole", 0.25)
    lake.write_dataset(spark.range(0, 2, 1, 1), "broken")
    next(Path(lake.tables.dataset_path("broken")).glob("*.parquet")).unlink()
    with pytest.raises(SparkevalError, match="broken is damaged"):
        lake.register("shown")
    Lake(lake, "shown").write_dataset(spark.range(0, 2, 1, 1), "sound")
    assert "'broken' will not show in shown" in caplog.text
    assert other.table("shown.sound").count() == 2 and not other.catalog.tableExists("shown.broken")
