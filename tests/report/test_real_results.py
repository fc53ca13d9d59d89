"""Pages of what the engine really produces."""

import re

import numpy as np
import pandas as pd
import pytest

import sparkeval
from sparkeval.lake import Lake
from sparkeval.report import NEEDED, render
from sparkeval.report.answer import findings
from sparkeval.report.results import RunTables

MARKUP, DOLLARS = "<b>new</b>", "$5 顧客 model $"


@pytest.fixture(scope="module")
def rows(spark):
    random = np.random.default_rng(2)
    y, shop = random.random(20_000) < 0.3, np.r_[np.arange(19_500) % 1000, [7] * 500]
    signal = np.where(shop == 7, -2, 1.5) * y + random.normal(size=len(y))
    margins = {MARKUP: signal - 1.5, DOLLARS: signal + random.normal(size=len(y)) - 1.5}
    return pd.DataFrame({"y": y, "shop": [f"<i>東京 ${n}$" for n in shop], **margins})


def drawn(tables, tmp_path):
    page = render(tables)
    (tmp_path / "report.html").write_text(page, "utf-8")
    assert not re.search(r">[^<]*\b(nan|NaN|NaT|inf)\b", page)
    return page, {finding.topic: finding for finding in findings(RunTables(tables))}


def test_a_saved_evaluation_is_drawn_the_same_from_the_lake(rows, tmp_path):
    checks = ["roc_auc >= 0.99"]
    result = sparkeval.evaluate(rows, "y", [MARKUP, DOLLARS], margins=True, by="shop", baseline=DOLLARS, checks=checks)
    run_id = result.save(tmp_path / "lake")
    page, found = drawn(Lake(tmp_path / "lake").read_run(run_id, NEEDED), tmp_path)

    saved = (tmp_path / "lake" / "reports" / f"{run_id}.html").read_text("utf-8")
    assert page.partition("<footer>")[0] == saved.partition("<footer>")[0]
    assert found["Best of 2 models"].verdict == MARKUP
    assert found["Is its lead real?"].verdict == "Yes"
    assert found["Checks"].detail == f"roc_auc >= 0.99 fails for {MARKUP}."
    assert found["Weakest slice"].verdict == "shop = <i>東京 $7$"
    assert "These are 30 of 1,000" in page
    assert not re.search("<i>|<b>new", page + result._repr_html_())


def test_scores_with_no_threshold_say_why_and_have_no_confusion(rows, tmp_path):
    page, found = drawn(sparkeval.evaluate(rows, "y", MARKUP).small_tables(), tmp_path)
    assert found["Threshold"].verdict == "None"
    assert "not within [0, 1]" in found["Threshold"].detail
    assert 'id="curves"' in page
    assert 'id="confusion"' not in page


def test_a_rule_that_no_threshold_meets_is_among_the_findings(rows, tmp_path):
    rule = sparkeval.ThresholdRule(maximize="f1", subject_to="precision >= 0.99 and recall >= 0.99")
    _, found = drawn(sparkeval.evaluate(rows, "y", [MARKUP, DOLLARS], threshold=rule).small_tables(), tmp_path)
    assert (found["Threshold"].verdict, found["Threshold"].tone) == ("None meets the rule", "bad")
    assert "the nearest is precision" in found["Threshold"].detail


def test_a_multiclass_evaluation_has_its_classes_and_no_threshold(spark, tmp_path):
    random, names = np.random.default_rng(3), ["cat", "dog", "<fox>", "$owl$"]
    y = random.choice(4, 2000, p=[0.5, 0.3, 0.15, 0.05])
    odds = np.exp(random.normal(size=(2000, 4)) + 2 * np.eye(4)[y])
    scored = pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), columns=names).assign(y=np.take(names, y))
    result = sparkeval.evaluate(scored.assign(even=scored.index % 2), "y", classes={n: n for n in names}, by="even")
    page, found = drawn(result.small_tables(), tmp_path)
    assert "Threshold" not in found
    assert "Commonest mistakes" in page
    assert "&lt;fox&gt;" in page
