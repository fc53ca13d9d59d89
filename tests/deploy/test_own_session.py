import json
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

import sparkeval

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parent / "scripts" / "own_session.py"


def checked_against_scikit_learn(folder, scored):
    seen = json.loads((folder / "seen.json").read_text())
    auc = {model: roc_auc_score(scored.y, scored[model]) for model in ("old", "new")}
    assert seen["auc"] == pytest.approx(auc, abs=1e-12)
    assert seen["difference"] == pytest.approx(auc["new"] - auc["old"], abs=1e-12)
    slices = {shop: roc_auc_score(rows.y, rows.new) for shop, rows in scored.groupby("shop")}
    assert seen["slices"] == pytest.approx(slices, abs=1e-12)
    assert seen["changed"] == []
    return seen


def test_a_plain_session_evaluates_and_saves_and_is_told_what_a_dataset_needs(start, tmp_path, scored):
    start("python", SCRIPT).finish()
    seen = checked_against_scikit_learn(tmp_path, scored)
    assert seen["saved"] == seen["auc"]["new"] and "has no Delta" in seen["refusal"]
    assert list(sparkeval.Lake(tmp_path / "lake").runs().read_by) == ["workers"]
