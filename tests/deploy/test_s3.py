from pathlib import Path

import pytest
from pyarrow import fs
from sklearn.metrics import roc_auc_score

import sparkeval
from sparkeval import storage
from sparkeval.lake import delta_log

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parent / "scripts"
CONFIG = """
data = { source = "rows", label = "y" }
split = { folds = 2 }
models.linear = { kind = "logistic_regression" }
"""


def test_a_lake_on_s3_holds_results_models_and_reports_and_no_credentials(s3, start, tmp_path, scored):
    scored[:400].to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "run.toml").write_text(CONFIG)
    log = start("python", SCRIPTS / "whole_job.py", SPARKEVAL_DEBUG=1).finish()
    assert "rows,400" in log

    lake = sparkeval.Lake()
    assert list(lake.runs().run_id) == ["again", "kept"]
    assert lake.runs().read_by[0] == "workers"
    scores = delta_log.delta_table(lake.tables.dataset_path("scores")).to_pyarrow_dataset().to_table().to_pandas()
    auc = lake.read_run("again", ["metrics"])["metrics"].set_index("metric").value["roc_auc"]
    assert auc == pytest.approx(roc_auc_score(scores.y, scores.probability), abs=1e-12)
    assert "data:image/" in storage.read_text(lake.files.report_path("kept"))
    assert not (tmp_path / "lake").exists() and not (tmp_path / "s3a:").exists()

    run = ("python", "-m", "sparkeval", "run", "run.toml")
    refusals = [
        start(*run, AWS_SECRET_ACCESS_KEY=f"{s3.secret}Mistyped").finish(3),
        start(*run, AWS_ACCESS_KEY_ID=f"{s3.key}MISTYPED").finish(3),
    ]
    assert all(said.startswith("error: Cannot read s3a://") and len(said.splitlines()) == 1 for said in refusals)

    def files():
        return [
            entry.path for entry in s3.system.get_file_info(fs.FileSelector("bucket", recursive=True)) if entry.is_file
        ]

    assert any("/models/kept/linear/stage-1/" in path for path in files())
    held = [s3.system.open_input_file(path).read().decode("latin-1") for path in files()]
    for text in (log, *refusals, lake.runs().to_csv(), *held):
        assert s3.key not in text and s3.secret not in text

    for _ in range(2):  # as when a delete is killed and run again
        storage.remove(lake.files.models_path("kept"))
    assert not any("/lake/models/" in path for path in files())


def test_credentials_that_only_spark_has_are_enough(s3, start, tmp_path, scored):
    scored[:400].to_parquet("bucket/rows.parquet", filesystem=s3.system)
    given = {"endpoint": s3.endpoint, "endpoint.region": "us-east-1", "path.style.access": "true"}
    given |= {"access.key": s3.key, "secret.key": s3.secret}
    given["aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    settings = [f"--conf=spark.hadoop.fs.s3a.{name}={value}" for name, value in given.items()]
    asked = ["s3a://bucket/rows.parquet", "--label", "y", "--score", "new"]
    # The endpoint stays, so that a client that did look for its own credentials would find none and go nowhere else.
    unset = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "PYSPARK_SUBMIT_ARGS"])
    log = start("spark-submit", *settings, SCRIPTS.parents[2] / "jobs" / "evaluate.py", *asked, **unset).finish()
    auc = sparkeval.Lake().read_run(None, ["metrics"])["metrics"].set_index("metric").value["roc_auc"]
    assert auc == pytest.approx(roc_auc_score(scored.y[:400], scored.new[:400]), abs=1e-12)
    assert s3.secret not in log
