"""A lake and sources on a store that only Spark reaches."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import sparkeval
from sparkeval import storage
from sparkeval.cli import main
from sparkeval.sources.reading import read_source
from sparkeval.sources.text import reading


def test_sources_read_the_same_as_from_a_disk(spark, hdfs, scored, tmp_path, monkeypatch):
    rows = scored[:600].assign(id=range(600))
    storage.write_text(f"{hdfs}/in/my rows [1].csv", "Scores\n\n" + rows.to_csv(index=False, sep=";", decimal=","))
    frame = spark.createDataFrame(rows).coalesce(1)
    frame.write.partitionBy("shop").option("compression", "gzip").csv(f"{hdfs}/in/text", header=True)
    frame.write.partitionBy("shop").parquet(f"{hdfs}/in/parquet")
    frame.write.format("delta").save(f"{hdfs}/in/delta")

    def check(name):
        found = read_source(f"{hdfs}/in/{name}", tmp_path).frame.toPandas()
        pd.testing.assert_frame_equal(found.sort_values("id", ignore_index=True)[list(rows)], rows, check_dtype=False)

    for name in ("my rows [1].csv", "text", "parquet", "parquet/*/*.parquet", "delta"):
        check(name)
    monkeypatch.setattr(reading, "SMALL_FILES", 1)
    check("text")
    for name, message in {"parqet": "Did you mean .*parquet", "delta/*.parquet": "Delta table"}.items():
        with pytest.raises(sparkeval.InputError, match=message):
            read_source(f"{hdfs}/in/{name}", tmp_path)


@pytest.mark.slow
def test_a_lake_holds_a_run_through_its_whole_life(spark, hdfs, scored, capsys):
    rows, lake = scored[:400].assign(id=range(400)), sparkeval.Lake()
    lake.write_dataset(spark.createDataFrame(rows).coalesce(1), "rows")
    config = {"data": {"source": "rows", "label": "y", "id": "id"}, "split": {"folds": 2}}
    run = sparkeval.run(config | {"models": {"linear": {"kind": "logistic_regression"}}}, run_id="kept")
    assert run.report_path == f"{hdfs}/lake/reports/kept.html" and "data:image/" in storage.read_text(run.report_path)
    stored = lake.sql("SELECT int(row_id) AS id, score FROM predictions WHERE split = 'test' ORDER BY 1").toPandas()
    again = sparkeval.predict("rows", run="kept").toPandas().set_index("id").loc[stored["id"]]
    assert len(stored) == 80 and np.array_equal(again["score"], stored["score"])

    sparkeval.evaluate(rows, "y", "new").save(run_id="kept", replace=True)
    auc = lake.read_run("kept", ["metrics"])["metrics"].set_index("metric").value["roc_auc"]
    assert auc == pytest.approx(roc_auc_score(rows.y, rows.new), abs=1e-12)
    assert main(["runs", "--format", "json"]) == 0
    assert [each["kind"] for each in json.loads(capsys.readouterr().out)] == ["evaluate"]
    assert not storage.exists(lake.files.models_path("kept"))

    (lost,) = lake.sql("SELECT * FROM confusion").inputFiles()
    storage.remove(lost)
    with pytest.raises(sparkeval.SparkevalError, match=r"confusion is damaged.*sparkeval delete kept"):
        lake.sql("SELECT * FROM confusion")
    lake.delete_runs("kept")
    assert lake.runs().empty and lake.tables.read(spark, "confusion").isEmpty()
