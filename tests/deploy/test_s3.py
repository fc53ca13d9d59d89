import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from pyarrow import fs
from sklearn.metrics import roc_auc_score

import sparkeval
from sparkeval import storage
from sparkeval.lake import delta_log, lease

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS's weed is not on PATH")]
SCRIPTS = Path(__file__).parent / "scripts"
KEY, SECRET = "KEYOFTHETEST", "secretOfTheTest"
CONFIG = """
data = { source = "rows", label = "y" }
split = { folds = 2 }
models.linear = { kind = "logistic_regression" }
"""


@pytest.fixture
def store(start, tmp_path, free_ports, monkeypatch):
    """A server with one bucket, and the variables that lead every client to it and nowhere else."""
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (tmp_path / "users.json").write_text(json.dumps({"identities": [user]}))
    (tmp_path / "store").mkdir()
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    server = start(
        *["weed", "server", "-ip=127.0.0.1", "-dir=store", "-s3", "-s3.config=users.json", "-s3.port.iceberg=0"],
        *["-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"],
        *(f"-{name}={port}" for name, port in ports.items()),
    )
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYSPARK_SUBMIT_ARGS": "--conf spark.hadoop.fs.s3a.aws.credentials.provider="
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider pyspark-shell",
        "SPARKEVAL_LAKE": "s3a://bucket/lake",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    system = fs.S3FileSystem(
        region="us-east-1", endpoint_override=variables["AWS_ENDPOINT_URL"], allow_bucket_creation=True
    )

    def has_bucket():
        with suppress(OSError):
            system.create_dir("bucket")
            system.open_output_stream("bucket/first").close()
            return True

    server.until(has_bucket)
    return system


def test_a_lake_on_s3_holds_results_models_and_reports_and_no_credentials(store, start, tmp_path, scored):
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
        start(*run, AWS_SECRET_ACCESS_KEY=f"{SECRET}Mistyped").finish(3),
        start(*run, AWS_ACCESS_KEY_ID=f"{KEY}MISTYPED").finish(3),
    ]
    assert all(said.startswith("error: Cannot read s3a://") and len(said.splitlines()) == 1 for said in refusals)

    def files():
        return [entry.path for entry in store.get_file_info(fs.FileSelector("bucket", recursive=True)) if entry.is_file]

    assert any("/models/kept/linear/stage-1/" in path for path in files())
    held = [store.open_input_file(path).read().decode("latin-1") for path in files()]
    for text in (log, *refusals, lake.runs().to_csv(), *held):
        assert KEY not in text and SECRET not in text

    for _ in range(2):  # as when a delete is killed and run again
        storage.remove(lake.files.models_path("kept"))
    assert not any("/lake/models/" in path for path in files())


def test_two_machines_take_turns(store, start, tmp_path, monkeypatch):
    work = {"one": ["a1", "a2", "a3", "a4"], "two": ["b1", "compact", "b2"]}
    jobs = []
    for machine, steps in work.items():
        # With a temporary folder each, they share no file lock.
        (tmp_path / machine).mkdir()
        jobs.append(start("python", SCRIPTS / "writer.py", *steps, TMPDIR=tmp_path / machine))
    for job in jobs:
        job.until(lambda job=job: "ready" in job.output())
    (tmp_path / "go").touch()
    for job in jobs:
        job.finish()
    lake = sparkeval.Lake()
    assert sorted(lake.runs().run_id) == ["a1", "a2", "a3", "a4", "b1", "b2"]
    for run_id in lake.runs().run_id:
        assert list(lake.read_run(run_id, ["metrics"])["metrics"].model) == [run_id] * 2

    # A holder that falls silent loses its turn, and is told so before it can do harm.
    monkeypatch.setattr(lease, "RENEW_EVERY", 600)
    monkeypatch.setattr(lease, "DEAD_AFTER", 1)
    place = f"{lake.root}/.locks/results"
    with pytest.raises(sparkeval.SparkevalError, match="another took its turn"), lease.Lease(place) as silent:
        with lease.Lease(place) as second:
            second.renew()
        silent.renew()
