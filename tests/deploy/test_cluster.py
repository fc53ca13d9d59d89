import shutil
import sysconfig
import venv
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from sklearn.metrics import roc_auc_score

import sparkeval

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]


@pytest.fixture
def python_without_sparkeval(tmp_path, start):
    """An interpreter with our libraries only, as on a cluster's machines."""
    venv.create(tmp_path / "libraries", symlinks=True)
    packages = next(tmp_path.glob("libraries/lib/*/site-packages"))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "sparkeval" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    python = tmp_path / "libraries" / "bin" / "python"
    assert "No module named 'sparkeval'" in start(python, "-c", "import sparkeval").finish(1)
    return python


@pytest.fixture
def package(tmp_path, start):
    start("sh", "-c", 'cd "$1" && python -m hatchling build -t wheel -d "$2"', "sh", PROJECT, tmp_path).finish()
    return shutil.move(next(tmp_path.glob("*.whl")), tmp_path / "sparkeval.zip")


@pytest.fixture
def master(tmp_path, start, free_ports):
    place = {"CLUSTER_DIR": tmp_path / "cluster", "SPARK_MASTER_PORT": free_ports(1)[0]}
    yield start(PROJECT / "jobs" / "cluster.sh", "start", **place).finish().split()[-1]
    start(PROJECT / "jobs" / "cluster.sh", "stop", **place).finish()


def test_a_cluster_that_loses_a_worker_gives_the_local_result(
    start, tmp_path, master, package, python_without_sparkeval, scored, spark
):
    submit = ["spark-submit", "--master", master, "--properties-file", PROJECT / "conf" / "spark-standalone.conf"]
    submit += ["--py-files", package, "--conf", "spark.scheduler.minRegisteredResourcesRatio=1"]
    submit += ["--total-executor-cores", "2", "--conf", "spark.executor.extraJavaOptions=-XX:TieredStopAtLevel=1"]
    asked = ["scored", "--label", "y", "--score", "new", "--baseline", "old", "--by", "shop"]
    job = start(*submit, PROJECT / "jobs" / "evaluate.py", *asked, PYSPARK_PYTHON=python_without_sparkeval)

    def shuffled():
        with suppress(FileNotFoundError):
            return [
                file for file in tmp_path.glob("cluster/worker-2/**/shuffle_*.data") if file.stat().st_size > 10_000
            ]

    # Only the engine shuffles that much, so the worker dies holding counts that the job still needs.
    job.until(shuffled)
    worker = psutil.Process(int(next(tmp_path.glob("cluster/*Worker-2.pid")).read_text()))
    for process in [worker, *worker.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert "Lost executor" in job.finish()

    local = sparkeval.evaluate(spark.createDataFrame(scored), "y", "new", baseline="old", by="shop")
    assert local.value("roc_auc", model="old") == pytest.approx(roc_auc_score(scored.y, scored.old), abs=1e-12)
    tables = ["metrics", "slice_metrics", "confusion", "comparisons", "curves"]
    stored = sparkeval.Lake(tmp_path / "lake").read_run(None, tables)
    for table in tables:
        expected = getattr(local, table).toArrow().to_pandas()
        pd.testing.assert_frame_equal(stored[table].drop(columns="run_id"), expected, rtol=1e-12, atol=1e-12, obj=table)
    assert "data:image/" in next(tmp_path.glob("lake/reports/*.html")).read_text()


def test_executors_get_the_s3_connector_that_a_running_session_turns_out_to_need(start, master, s3, scored, tmp_path):
    with s3.system.open_output_stream("bucket/scored.parquet") as stream:
        stream.write(scored.to_parquet())
    script = tmp_path / "late.py"
    script.write_text(
        "import sparkeval\n"
        "sparkeval.spark_session().range(4).count()\n"
        "rows = sparkeval.spark_session('s3a://bucket').read.parquet('s3a://bucket/scored.parquet')\n"
        "print('Positives:', rows.where('y = 1').count())\n"
    )
    provider = "spark.hadoop.fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    submit = ["spark-submit", "--master", master, "--properties-file", PROJECT / "conf" / "spark-standalone.conf"]
    said = start(*submit, "--conf", provider, "--total-executor-cores", "1", script).finish()
    assert f"Positives: {scored.y.sum()}" in said
