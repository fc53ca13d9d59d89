import socket

import mlflow
import pandas as pd
import pytest

import sparkeval

ROWS = pd.DataFrame({"y": [0, 0, 1, 1], "new (v2)": [0.1, 0.2, 0.7, 0.9], "old/..": [0.1, 0.6, 0.4, 0.9]})
EVALUATE = "evaluate rows.csv --label y --score 'new (v2)' old/.. --check 'roc_auc >= 0.9' --run-id first --mlflow"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/mlflow.db")
    ROWS.to_csv("rows.csv", index=False)
    return uri


def test_a_dead_server_loses_no_run_which_is_then_logged_whole(command, store, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{unheard.getsockname()[1]}")
        failed = command(EVALUATE)
    assert failed.code == 3 and "Saved as run first" in failed.out
    assert "`sparkeval mlflow first`" in " ".join(failed.err.split()) and "hunter2" not in failed.err

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    run = mlflow.get_run(command("mlflow first").out.strip())
    assert (run.info.run_name, run.info.status) == ("first", "FINISHED")
    assert run.data.params["label"] == "y" and run.data.params["checks"] == '["roc_auc >= 0.9"]'
    assert run.data.metrics["roc_auc"] == 1 and run.data.metrics["old_2f__2e__2e_/all/roc_auc"] == 0.75
    assert run.data.tags["sparkeval.run_id"] == "first" and run.data.tags["sparkeval.passed"] == "false"
    assert run.data.tags["sparkeval.lake"] == sparkeval.Lake().root
    assert "data:image/" in mlflow.artifacts.load_text(f"{run.info.artifact_uri}/report.html")

    result = sparkeval.evaluate(ROWS, "y", "old/..")
    with mlflow.start_run() as parent:
        child = mlflow.get_run(result.log_to_mlflow())
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id and "sparkeval.run_id" not in child.data.tags
    assert child.data.metrics["accuracy.lower"] == result.to_pandas("metrics").set_index("metric").lower["accuracy"]


def test_without_the_extra_the_work_is_not_started(command, store, monkeypatch, no_spark):
    monkeypatch.setattr("sparkeval.tracking.find_spec", lambda _: None)
    ended = command(EVALUATE)
    assert ended.code == 2 and "sparkeval[mlflow]" in ended.err
