"""A client of a local Spark Connect server. Neither sees the other's folder, and the lake is on S3."""

import subprocess
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import sparkeval
from sparkeval.lake import delta_log
from sparkeval.spark.jars import delta_coordinate, jars as fetched

pytestmark = pytest.mark.slow

CLIENT = Path(__file__).parent / "scripts" / "connect_client.py"
S3_CONNECTOR = "org.apache.hadoop:hadoop-aws:3.5.0"
APART = ["unshare", "--map-root-user", "--mount"]
DATA = "data = { source = 'rows', label = 'y', id = 'id' }\nsplit = { folds = 3 }\n"
WATCH = """
data = { source = "scores", time = "at", every = "day", score = "probability", label = "y", features = ["shop", "old"] }
reference = { where = "id < 1000" }
"""


@pytest.fixture
def remote(s3, start, tmp_path, free_ports):
    """The server's URL. It has an empty disk of its own in place of the test's folder."""
    (port,) = free_ports(1)
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.sql.shuffle.partitions": 4,
        "spark.ui.enabled": "false",
        "spark.driver.memory": "2g",
        "spark.driver.extraJavaOptions": f"-Djava.io.tmpdir={tmp_path}",
        "spark.hadoop.fs.s3a.endpoint": s3.endpoint,
        "spark.hadoop.fs.s3a.path.style.access": "true",
        "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
    if subprocess.run([*APART, "true"], capture_output=True).returncode:
        pytest.skip("a process cannot have mounts of its own here")
    hidden = [*APART, "sh", "-c", 'mount -t tmpfs none "$0" && cd "$0" && exec "$@"', tmp_path]
    jars = ",".join(str(jar) for each in (delta_coordinate(), S3_CONNECTOR) for jar in fetched(each))
    submit = ["spark-submit", "--jars", jars, *(f"--conf={name}={value}" for name, value in settings.items())]
    server = start(*hidden, *submit, "--class", "org.apache.spark.sql.connect.service.SparkConnectServer")
    server.until(lambda: "Spark Connect server started" in server.output())
    return f"sc://127.0.0.1:{port}"


def test_every_command_gives_the_right_figures(remote, s3, start, tmp_path, scored):
    rows = scored[:2000].assign(id=range(2000))
    rows[:500].to_csv(tmp_path / "rows.csv", index=False)
    later = rows.assign(at=pd.date_range("2026-01-01", periods=2000, freq="172800ms", unit="ns"))
    later.to_parquet("bucket/later.parquet", filesystem=s3.system)
    later.to_parquet(tmp_path / "here.parquet")
    one_model = "models.logistic = { kind = 'logistic_regression' }"
    for name, config in {"usual": DATA, "refusing": DATA + one_model, "watch": WATCH}.items():
        (tmp_path / f"{name}.toml").write_text(config)
    client = {"SPARK_REMOTE": remote, "JAVA_HOME": "/no/java", "PYSPARK_SUBMIT_ARGS": None}
    said = start("python", CLIENT, "usual", **client).finish()
    assert "rows,500" in said and said.count("Spark Connect server cannot see") == 2
    start("python", CLIENT, "refusing", **client).finish()

    lake = sparkeval.Lake()
    usual, refusing = (lake.read_run(name, ["models", "predictions"]) for name in ("usual", "refusing"))
    assert dict(usual["models"][["model", "status"]].to_numpy()) == dict.fromkeys(
        ["logistic", "tree", "forest", "boosting", "ensemble"], "trained"
    )
    first, second = (
        each["predictions"].set_index(["model", "row_id"]).score["logistic"].sort_index() for each in (usual, refusing)
    )
    pd.testing.assert_series_equal(first, second, atol=1e-5)
    for name in ("usual2", "refusing2"):
        auc = lake.read_run(name, ["metrics"])["metrics"].set_index(["model", "metric"]).value["new", "roc_auc"]
        assert auc == pytest.approx(roc_auc_score(rows.y[:500], rows.new[:500]), abs=1e-12)
    scores = delta_log.select(delta_log.delta_table(lake.tables.dataset_path("scores")), "*").set_index("id")
    stored = usual["predictions"].query(f"model == '{usual['runs'].best_model[0]}' and split == 'test'")
    assert list(scores.score[stored.row_id.astype(int)]) == pytest.approx(list(stored.score), abs=1e-12)
    windows = lake.read_run("watch", ["window_metrics"])["window_metrics"].query("metric == 'roc_auc'")
    days = [roc_auc_score(day.y, day.probability) for _, day in scores.groupby(scores.index // 500)]
    assert list(windows.value) == pytest.approx(days, abs=1e-12)
