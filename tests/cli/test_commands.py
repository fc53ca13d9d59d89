import csv
import io
import subprocess
import sys

import pytest

from sparkeval.report.wording import NO_VALUE
from sparkeval.spark.sql import split_sql

ROWS = """y,new,old,"a,b",region
yes,0.9,0.4,1,=cmd()
yes,0.8,0.9,1,[red]x
no,0.4,0.6,2,[red]x
yes,0.3,0.2,2,=cmd()
no,0.2,0.1,2,\x1b[2J
"""
EVALUATE = "evaluate scores.csv --label y --positive yes --score new"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPARKEVAL_LAKE", raising=False)
    (tmp_path / "scores.csv").write_text(ROWS)
    return tmp_path


def test_evaluate_then_query(command, folder, monkeypatch):
    slices = "--by region --by a,b --by 'region,greatest(old, 0.5) > 0.5'"
    rule = "--metric 'profit = 5 * tp - fp' --maximize profit"
    ended = command(f"{EVALUATE} --score old {slices} {rule} --check 'roc_auc > 0.7' --run-id one")
    assert ended.code == 1 and "0.833" in ended.out and "roc_auc > 0.7 fails for old" in ended.out
    assert "\x1b" not in ended.out + ended.err

    (run,) = command("runs --format json").rows
    assert (run["run_id"], run["best_model"], run["seed"], run["positive"]) == ("one", "new", None, "yes")
    assert "one" in command("runs").out

    query = "SELECT DISTINCT slice_by, slice, -1.5 AS n FROM slice_metrics"
    cells = list(csv.reader(io.StringIO(command("sql --format csv", query).out)))
    assert ["region", "'=cmd()", "-1.5"] in cells and ["a,b", "2", "-1.5"] in cells
    assert ['["region","greatest(old, 0.5) > 0.5"]', '["[red]x","true"]', "-1.5"] in cells
    shown = command("sql", query).out
    assert "[red]x" in shown and "\x1b" not in shown

    monkeypatch.setattr(sys, "stdin", io.StringIO("SELECT ';' AS a; -- it's; fine\nSELECT\n double('nan') AS b\n"))
    assert command("sql --format json").out.splitlines() == ['[{"a": ";"}]', '[{"b": null}]']
    assert command("report --output page.html").code == 0 and "<html" in (folder / "page.html").read_text()
    assert command(f"{EVALUATE} --run-id one").code == 2


def test_undefined_metrics_are_listed_with_their_reasons_only(command, folder):
    ended = command(f"{EVALUATE} --threshold 0.95")
    reasons = [line for line in ended.out.splitlines() if line.startswith(NO_VALUE)]
    assert ended.code == 0 and reasons and not any("nan" in line.lower().split() for line in reasons)


def test_multiclass_as_json(command, folder):
    (folder / "three.csv").write_text("y,p,q,r\n<=1,.6,.3,.1\nb,.5,.4,.1\nc,.1,.1,.8\nb,.1,.8,.1\n")
    rows = command("evaluate three.csv --label y --class '<=1=p' --class b=q --class c=r --format json").rows
    assert {row["metric"]: row["value"] for row in rows}["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate scores.csv --label y --score new", "'no', 'yes'"),
        ("evaluate scores.csv --label y", "Name the scores"),
        ("evaluate scores.csv --label y --class yes", "LABEL=COL"),
        ("evaluate score.csv --label y --score new", "score.csv"),
        (f"{EVALUATE} --weight regoin", "Did you mean 'region'"),
        (f"{EVALUATE} --threshold 0.5 --top 3", "not both"),
        (f"{EVALUATE} --cost-fp 1", "both cost_fp and cost_fn"),
        (f"{EVALUATE} --check 'roc_auc.lowr > 1'", "Did you mean 'lower'"),
        (f"{EVALUATE} --run-id ../out", "cannot be a run id"),
        (f"{EVALUATE} --where 'new > 5'", "No row"),
        ("run nothing.toml", "nothing.toml"),
        (f"{EVALUATE} --check 'slices: f1 > 0'", "needs slices"),
        ("delete nothing", "holds no runs"),
        ("report --output .", "is a folder"),
        ("report", "holds no runs"),
        ("sql 'SELECT * FROM metric'", "Did you mean 'metrics'"),
        ("sql 'SELECT 1 / 0'", "Division by zero"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(command, folder, line, message):
    ended = command(line)
    assert (ended.code, ended.out) == (2, "")
    assert message in ended.err and "Traceback" not in ended.err
    assert not (folder / "lake").exists()


def test_an_empty_lake(command):
    assert command("runs --format json").rows == []
    assert command("sql --format json 'SELECT * FROM metrics'").rows == []


def test_splitting():
    assert split_sql("a, f(b, c), 'd,e', `f,g`", ",") == ["a", " f(b, c)", " 'd,e'", " `f,g`"]
    assert split_sql(r"a '\';' /* ; */; b", ";") == [r"a '\';' /* ; */", " b"]


@pytest.mark.parametrize(("arguments", "unwanted"), [(["evaluate", "--help"], "pandas"), (["runs"], "pyspark")])
def test_quick_commands_import_nothing_slow(arguments, unwanted):
    ended = subprocess.run([sys.executable, "-X", "importtime", "-m", "sparkeval", *arguments], capture_output=True)
    assert ended.returncode == 0 and f" {unwanted}\n".encode() not in ended.stderr
