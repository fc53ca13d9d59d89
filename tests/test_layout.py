"""What the layout promises: one meaning for each class's name, and one place to register a task or a format."""

import ast
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyarrow import feather
from pyspark.sql import functions as F
from sklearn.metrics import mean_absolute_error

import sparkeval
from sparkeval.counts.plan import Ranking
from sparkeval.evaluation.estimates import Measurement
from sparkeval.evaluation.inputs import LABEL
from sparkeval.evaluation.labels import Labels
from sparkeval.evaluation.summaries import Summariser
from sparkeval.evaluation.tasks import TASKS
from sparkeval.evaluation.tasks.base import Assessor, Task
from sparkeval.metrics.counts import Scale
from sparkeval.metrics.declarations import LOWER, METRICS, Estimate, ScoreMetric, declare
from sparkeval.sources.formats import FORMATS, Format
from sparkeval.sources.source import Source


def test_no_two_classes_share_a_name():
    modules = (ast.parse(path.read_text()) for path in Path(sparkeval.__file__).parent.rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, uses in names.items() if uses > 1] == []


@pytest.mark.parametrize("name", sparkeval.__all__)
@pytest.mark.slow
def test_each_public_name_can_be_the_first_that_a_program_imports(name):
    assert subprocess.run([sys.executable, "-c", f"from sparkeval import {name}"]).returncode == 0


def read_feather(location, options):
    return Source(location.spark().createDataFrame(feather.read_table(location.files[0])))


def test_a_format_is_one_function_and_one_line(spark, tmp_path, monkeypatch):
    monkeypatch.setitem(FORMATS, "feather", Format(f"{__name__}:read_feather", ".feather"))
    pd.DataFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.3, 0.4, 0.9]}).to_feather(tmp_path / "scores.feather")
    assert sparkeval.evaluate(tmp_path / "scores.feather", "y", "s").value("roc_auc") == 0.75


@dataclass(frozen=True, kw_only=True)
class ResidualAssessor(Assessor):
    def columns(self, label):
        return {self.column: F.abs(F.col(self.column) - label)}

    def rankings(self):
        return [Ranking(((self.column, 0),))]

    def summarisers(self, whole=False):
        return [Summariser(Scale("margin"), metrics=[METRICS["mae"]])]

    def measurements(self, summaries):
        totals, rows, mae = summaries[0].totals(None), METRICS["rows"], METRICS["mae"]
        return [
            Measurement(rows, rows.estimate(totals)),
            Measurement(mae, mae.estimate(summaries[0].sums["mae"], totals)),
        ]


class Regression(Task):
    """Just enough of a task to evaluate existing predictions of a quantity."""

    usual_metric, slice_metrics = "mae", ["mae"]

    @classmethod
    def of_scores(cls, given, arguments):
        return (cls(0), Labels(LABEL, []), given.plain) if METRICS["mae"] in arguments.metrics else None

    def assessor(self, request, usual, **model):
        return ResidualAssessor(**model, metrics=[METRICS["mae"]])

    def class_names(self, labels, found, column):
        return []


@pytest.fixture
def regression(declares_metrics):
    mean_residual = {
        "partial": lambda counts, _: [counts.negative.weigh(counts.negative.values)],
        "estimate": lambda sums, totals: Estimate(sums[:, 0] / totals.counts.total),
    }
    facts = {"definition": "Mean absolute error", "direction": LOWER, "bounds": (0, np.inf), "always_reported": False}
    declare(ScoreMetric(name="mae", **mean_residual, **facts))
    TASKS.insert(0, Regression)
    yield
    TASKS.remove(Regression)


def test_a_task_is_one_module_and_one_line(spark, regression, tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"y": random.normal(50, 10, 300), "shop": np.arange(300) % 3})
    rows = rows.assign(rough=rows["y"] + random.normal(0, 5, 300), close=rows["y"] + random.normal(0, 1, 300))
    result = sparkeval.evaluate(rows, "y", ["rough", "close"], metrics="mae", by="shop", checks="slices: mae < 9")
    expected = mean_absolute_error(rows["y"], rows["close"])
    assert result.value("mae", "close") == pytest.approx(expected, abs=1e-12)
    assert result.passed and result.about["best_model"] == "close"
    result.save(tmp_path / "lake")
    assert f"{expected:.3f}" in Path(result.report_path).read_text()
