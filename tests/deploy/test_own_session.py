import json
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

import sparkeval

pytestmark = pytest.mark.slow
SCRIPT = Path(__file__).parent / "scripts" / "own_session.py"


def checked_against_scikit_learn(folder, scored):
    seen = json.loads((folder / "seen.json").read_text())
    auc = {model: roc_auc_score(scored.y, scored[model]) for model in ("old", "new")}
    assert seen["auc"] == pytest.approx(auc, abs=1e-12)
    assert seen["difference"] == pytest.approx(auc["new"] - auc["old"], abs=1e-12)
    slices = {shop: roc_auc_score(rows.y, rows.new) for shop, rows in scored.groupby("shop")}
    assert seen["slices"] == pytest.approx(slices, abs=1e-12)
    assert seen["changed"] == []
    return seen


def test_a_plain_session_evaluates_and_saves_and_is_told_what_sql_needs(start, tmp_path, scored):
    start("python", SCRIPT, "local[2]").finish()
    assert "has no Delta" in checked_against_scikit_learn(tmp_path, scored)["saved"]
    assert list(sparkeval.Lake(tmp_path / "lake").runs().read_by) == ["workers"]


def test_spark_connect_evaluates_saves_and_queries(start, tmp_path, scored, free_ports):
    (port,) = free_ports(1)
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.ui.enabled": "false",
    }
    jars = start("python", "-m", "sparkeval.session").finish().split()[-1]
    submit = ["spark-submit", "--jars", jars, *(f"--conf={name}={value}" for name, value in settings.items())]
    server = start(*submit, "--class", "org.apache.spark.sql.connect.service.SparkConnectServer")
    server.until(lambda: "Spark Connect server started" in server.output())

    start("python", SCRIPT, f"sc://127.0.0.1:{port}").finish()
    seen = checked_against_scikit_learn(tmp_path, scored)
    assert seen["saved"] == seen["auc"]["new"]
