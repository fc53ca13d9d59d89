"""The demo as a new user runs it, then the manual's examples on its lake."""

import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.metrics import precision_score

import sparkeval
from sparkeval import Lake
from sparkeval.cli import main
from sparkeval.monitoring.config import MonitorConfig

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path)
        patch.delenv("SPARKEVAL_LAKE", raising=False)
        yield path


@pytest.fixture(scope="module")
def demo(folder):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK")}
    return subprocess.run([sys.executable, "-m", "sparkeval", "demo"], capture_output=True, text=True, env=clean)


@pytest.fixture(scope="module")
def first_steps(demo, folder):
    (folder / "first.toml").write_text(blocks("first-steps.md", "toml")[0])
    lines = "".join(blocks("first-steps.md", "sh")).replace("\\\n", "").splitlines()
    return {line: main(shlex.split(line)[1:]) for line in lines}


def test_the_demo(demo, folder):
    assert demo.returncode == 0, demo.stderr
    assert not re.search("WARN|ivy|Traceback|Exception", demo.stdout + demo.stderr)
    assert Path(re.search("Report: (.*)", demo.stdout)[1]).is_file()
    assert all(
        float(re.search(rf"\n{model} .*?([\d.]+) \(", demo.stdout)[1]) > 0.97 for model in ("logistic", "forest")
    )
    assert {path.name for path in folder.iterdir()} <= {"lake", "first.toml"}


def test_first_steps(first_steps):
    assert len(first_steps) == 6 and not any(first_steps.values()), first_steps


def test_the_sql_page(first_steps, command):
    queries = blocks("sql.md", "sql")
    board, history, new, cheapest, rolled, mistakes = (command("sql --format json", query).rows for query in queries)
    scored = Lake().read_run("first", ["predictions"])["predictions"].query("model == 'logistic'")
    cv, test = (scored[scored["split"] == split] for split in ("cv", "test"))

    def counts(rows, threshold):
        flagged, positive = rows["score"] >= threshold, rows["label"] == "malignant"
        return (flagged & positive).sum(), (flagged & ~positive).sum(), (~flagged & positive).sum()

    assert [row["model"] for row in board] == ["logistic", "tree"]
    assert list(pd.DataFrame(history)["run_id"]) == list(Lake().runs()["run_id"][::-1])
    tp, _, fn = counts(cv, new[0]["threshold"])
    assert (tp - 1) / (tp + fn) < 0.95 <= tp / (tp + fn) == pytest.approx(new[0]["recall"])
    assert cheapest[0]["cost"] == min(np.dot(counts(cv, score), [0, 1, 10]) for score in cv["score"])
    assert rolled and all((row["tp"], row["fp"]) == counts(test, row["threshold"])[:2] for row in rolled)
    assert mistakes and {row["row_id"] for row in mistakes} <= set(scored.query("label != predicted")["row_id"])


def test_the_python_page(spark, tmp_path, monkeypatch, declares_metrics):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    assert list(Lake("lake").runs()["run_id"]) == ["own", names["run_id"]]
    assert (tmp_path / "pipeline" / "stages").is_dir()


def test_the_evaluating_page(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("evaluating.md", "python")[0], {})
    *lines, query = (each.strip().removeprefix("sparkeval ") for each in blocks("evaluating.md", "sh"))
    ended = [command(line) for line in lines]
    assert [each.code for each in ended] == [0, 0, 1]
    assert "Is its lead real? Yes" in ended[0].out and "Weakest slice: country = ES" in ended[0].out
    threshold = Lake().read_run("priced", ["thresholds"])["thresholds"]["threshold"].item()
    assert threshold == pytest.approx(0.2, abs=0.05)
    assert command(f"{query} --format json").rows[0] == {
        "model": "new",
        "slice": "ES",
        "value": pytest.approx(0.5, abs=0.03),
    }


def test_the_reference_pages_are_current():
    reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    for name in ("metrics", "tables"):
        written = (ROOT / "docs" / f"{name}.md").read_text()
        assert written == reference["current"](reference[name]), "run python docs/reference.py"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.slow
def test_the_shipping_page(command, public_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("adult.csv").symlink_to(public_data / "ordinary" / "adult.csv")
    exec(blocks("shipping.md", "python")[0], {})
    for config in blocks("shipping.md", "toml"):
        Path(config.split()[1]).write_text(config)
    lines = "".join(blocks("shipping.md", "sh")).replace("\\\n", "").splitlines()
    _, _, gate, fair = ended = [command(line.removeprefix("sparkeval ")) for line in lines]
    assert [each.code for each in ended] == [0, 0, 0, 1]
    assert "Decision: Ship feb in place of jan" in gate.out and "Decision: Do not ship feb" in fair.out

    rows = sparkeval.predict("people.parquet", run="feb", where="month = 3").toPandas()
    rates = {"selection_rate": selection_rate, "recall": true_positive_rate, "fpr": false_positive_rate}
    flags = {"y_true": rows["income"] == ">50K", "y_pred": rows["predicted"] == ">50K"}
    theirs = MetricFrame(metrics=rates | {"precision": precision_score}, **flags, sensitive_features=rows["sex"])
    ours = Lake().read_run("fair", ["fairness"])["fairness"].set_index("metric")
    assert ours["value"].to_dict() == pytest.approx(theirs.by_group.loc["Female"].to_dict(), abs=1e-12)
    assert ours["ratio"].to_dict() == pytest.approx(theirs.ratio().to_dict(), abs=1e-12)
    assert (-ours["difference"]).to_dict() == pytest.approx(theirs.difference().to_dict(), abs=1e-12)


def test_the_monitoring_page(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert MonitorConfig.model_validate(tomllib.loads(blocks("monitoring.md", "toml")[0])).labels.on
    demo, query = (line.removeprefix("sparkeval ") for line in blocks("monitoring.md", "sh")[0].splitlines())
    assert command(demo).code == 0
    assert "tenure" in {row["subject"] for row in command(f"{query} --format json").rows}
