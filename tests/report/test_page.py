import base64
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest

from sparkeval.report import NEEDED, render, summary_html


def sections(page):
    return re.findall(r'<section id="([^"]+)"', page)


def plot_texts(page):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return {text for image in images for text in ElementTree.fromstring(base64.b64decode(image)).itertext()}


@pytest.fixture(scope="module")
def evaluation_page(evaluation_tables):
    return render(evaluation_tables)


def test_a_run_has_every_section_with_the_answer_first(hard_page):
    assert sections(hard_page) == [
        *(
            "checks",
            "what-drives-it",
            "leaderboard",
            "slices",
            "confusion",
            "curves",
            "threshold",
            "calibration-and-lift",
        ),
        *("examples", "boundaries", "models", "data", "which-metric-to-trust"),
    ]
    assert hard_page.index("Decision") < hard_page.index("Best of 15 models") < hard_page.index("<nav>")


def test_sections_with_no_data_are_left_out(evaluation_page):
    expected = ["metrics", "confusion", "curves", "threshold", "calibration-and-lift", "which-metric-to-trust"]
    assert sections(evaluation_page) == expected
    assert not re.search(r">[^<]*\b(None|nan)\b", evaluation_page)


def test_multiclass_has_a_line_per_class_and_no_threshold(multiclass_tables):
    page = render(multiclass_tables)
    assert "threshold" not in sections(page)
    assert "6 others" in plot_texts(page)
    assert "Commonest mistakes" in page


def test_users_text_stays_text(hard_page):
    assert "<script" not in hard_page
    assert "<i>" not in hard_page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $\\frac{$" in hard_page
    assert {"<b>$5k$", "_private"} <= plot_texts(hard_page)


def test_long_tables_are_cut_and_say_so(hard_page):
    assert "These are 30 of 1,000; the slice_metrics table has them all." in hard_page
    assert "These are 30 of 784; the feature_stats table has them all." in hard_page
    assert "in 600 of 1,000 slices" in hard_page
    assert len(hard_page) < 1_000_000


def test_the_page_is_the_same_in_threads_and_under_any_style(evaluation_tables, evaluation_page):
    with matplotlib.rc_context({"text.color": "white", "text.usetex": True}), ThreadPoolExecutor() as pool:
        assert list(pool.map(render, [evaluation_tables] * 2)) == [evaluation_page] * 2
        assert matplotlib.rcParams["text.color"] == "white"


def test_a_run_with_no_defined_figure_still_has_a_page(evaluation_tables):
    undefined = pd.DataFrame([{"model": "s", "split": "all", "metric": "roc_auc", "note": "only one class"}])
    page = render({"runs": evaluation_tables["runs"].assign(best_metric="roc_auc"), "metrics": undefined})
    assert "ROC AUC is undefined" in page
    assert "only one class" in page


def test_notes_are_said_once_and_name_the_models_that_they_concern(evaluation_tables):
    key = {"split": "cv", "metric": "f1", "value": 0.5}
    on_folds = {"a": "pooled; over folds 0.4 to 0.6", "b": "pooled; over folds 0.3 to 0.7"}
    rows = [key | {"model": model, "note": note} for model, note in on_folds.items()]
    rows += [key | {"model": "c", "value": None, "note": "an empty fold"}]
    on_test = {"a": "grouped", "b": "grouped", "c": "no positives"}
    metrics = pd.DataFrame(rows + [key | {"split": "test", "model": model, "note": on_test[model]} for model in "abc"])
    folds = pd.DataFrame([key | {"model": "a", "value": value} for value in (0.4, 0.6)])
    page = render({"runs": evaluation_tables["runs"], "metrics": metrics, "fold_metrics": folds})
    assert "F1 of a and b: grouped. F1 of c: no positives." in page
    assert "the range over folds. F1 of c: an empty fold." in page and "0.4 to 0.6" not in page
    assert "0.500 <small>0.400 to 0.600</small>" in page


@pytest.mark.parametrize(("best", "ranking"), [("a", ["a", "b", "c"]), ("c", ["c", "b", "a"])])
def test_a_stored_run_is_drawn_without_the_code_of_its_own_metric(best, ranking):
    values = pd.DataFrame({"model": ["a", "b", "c"], "value": [1.0, 2.0, 3.0], "metric": "declared_elsewhere"})
    dropped = values.assign(split="test", metric="dropped_rows")
    metrics = pd.concat([values.assign(split="cv"), values.assign(split="test"), dropped])
    page = render(
        {"runs": pd.DataFrame([{"best_model": best, "best_metric": "declared_elsewhere"}]), "metrics": metrics}
    )
    assert re.findall(r'<tr><td class="text[^"]*">(\w)\b', page)[:3] == ranking


def test_the_notebook_summary_is_a_small_fragment(hard_tables):
    fragment = summary_html({name: rows for name, rows in hard_tables.items() if name != "runs"})
    assert "Best of 15 models" in fragment
    assert not re.search("<script|<img|<html", fragment)


def test_no_table_that_grows_with_the_rows_is_read():
    assert not {"predictions", "slice_curves"} & set(NEEDED)


@pytest.mark.parametrize(("module", "unneeded"), [("page", "matplotlib.pyplot"), ("answer", "matplotlib")])
def test_the_page_needs_no_spark_and_the_findings_no_matplotlib(module, unneeded):
    code = f"import sys, sparkeval.report.{module}; print(sorted({{'pyspark', '{unneeded}'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
