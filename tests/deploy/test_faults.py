import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import sparkeval
from sparkeval.api import running
from sparkeval.lake import delta_log
from sparkeval.lake.publishing import publishing

SCRIPTS = Path(__file__).parent / "scripts"


def test_jobs_write_one_new_lake_at_once_and_one_is_killed_holding_the_lock(start, tmp_path, spark):
    lake = sparkeval.Lake(tmp_path / "lake")
    doomed = start("python", SCRIPTS / "writer.py", "a1", "victim")
    other = start("python", SCRIPTS / "writer.py", "b1", "b2", "b3")
    for job in (doomed, other):
        job.until(lambda job=job: "ready" in job.output())
    (tmp_path / "go").touch()

    def publish(run_id):
        with publishing(
            lake, spark, {"run_id": run_id}, {"metrics": pd.DataFrame({"model": run_id, "metric": ["f1", "ks"]})}
        ):
            pass

    def rows_seen():
        return dict(lake.sql(spark, "SELECT run_id, count(*) FROM metrics WHERE model = run_id GROUP BY 1").collect())

    with ThreadPoolExecutor(1) as pool:
        ours = pool.submit(publish, "c1")
        try:
            doomed.until(lambda: delta_log.holds_any(delta_log.delta_table(lake.tables.path("metrics")), ["victim"]))
        finally:
            doomed.kill()
        ours.result()
    other.finish()

    whole = dict.fromkeys(["a1", "b1", "b2", "b3", "c1"], 2)
    assert rows_seen() == whole
    assert lake.files.pending() == ["victim"]
    publish("victim")
    assert rows_seen() == whole | {"victim": 2}
    assert len(lake.runs()) == 6
    assert lake.files.pending() == []


@pytest.mark.slow
def test_a_full_or_read_only_disk_is_named_and_spoils_nothing(start):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("a disk of its own needs a mount namespace")
    said = start("unshare", "-rm", "python", SCRIPTS / "small_disk.py").finish()
    full = "SparkevalError: Cannot write to LAKE: the disk is full. Fix that and run the command again."
    read_only = "SparkevalError: Cannot write to LAKE: it is read-only. Fix that, or name another lake."
    assert [line.replace("LAKE/pending/c", "LAKE") for line in said.splitlines() if " | " in line] == [
        "fits | done | ['a']",
        f"large run | {full} | ['a']",
        f"large dataset | {full} | ['a']",
        f"full | {full} | ['a']",
        "more room | done | ['a', 'b']",
        f"read-only | {read_only} | ['a', 'b']",
        "rows | 20",
    ]


@pytest.mark.slow
def test_rows_appended_during_a_run_are_not_in_it(tmp_path, spark, scored, monkeypatch):
    lake, rows = sparkeval.Lake(tmp_path / "lake"), scored[["y", "new"]][:300]
    write_deltalake(lake.tables.dataset_path("rows"), pa.table(rows))
    read_source = running.read_source

    def read_then_append(*arguments, **options):
        source = read_source(*arguments, **options)
        # Before any row is scanned, which is the worst moment. Spark's own writer also refreshes the session's caches.
        lake.write_dataset(spark.createDataFrame(rows.assign(y=1 - rows.y)), "rows", "append")
        return source

    monkeypatch.setattr(running, "read_source", read_then_append)
    config = {"data": {"source": "rows", "label": "y"}, "split": {"folds": 2}}
    result = sparkeval.run(config | {"models": {"linear": {"kind": "logistic_regression"}}}, lake)

    assert DeltaTable(lake.tables.dataset_path("rows")).version() == 1
    assert lake.runs().source_version[0] == 0
    assert result.value("rows", split="train") + result.value("rows") == len(rows)
    assert result.value("positives", split="train") + result.value("positives") == rows.y.sum()
