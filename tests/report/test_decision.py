import json

import pandas as pd
import pytest

from sparkeval.report.decision import decision
from sparkeval.report.results import RunTables


def decided(passed, extra_cost, p, baseline="old"):
    """A run that chose `new` on ROC AUC, and that has costs."""
    config = {"evaluate": {"baseline": baseline, "metrics": ["cost = fp + 4 * fn"]}}
    figures = {
        "model": ["new", "old"] * 2,
        "metric": ["roc_auc"] * 2 + ["cost"] * 2,
        "value": [0.9, 0.8, 900 + extra_cost, 900],
    }
    gaps = {"metric": ["roc_auc", "cost"], "difference": [0.1, extra_cost], "p_adjusted": [0.001, p]}
    tables = {
        "runs": pd.DataFrame(
            [{"kind": "run", "best_model": "new", "best_metric": "roc_auc", "config": json.dumps(config)}]
        ),
        "metrics": pd.DataFrame(figures).assign(split="test"),
        "comparisons": pd.DataFrame(gaps).assign(model="new", baseline="old", split="test"),
        "checks": pd.DataFrame({"model": "new", "rule": "recall > 0.8", "passed": passed}),
    }
    return decision(RunTables(tables))


@pytest.mark.parametrize(
    ("passed", "extra_cost", "p", "verdict"),
    [
        ([True], -200, 0.01, "Ship new in place of old"),
        ([True], 200, 0.3, "Ship new in place of old"),
        ([True], 200, 0.01, "new passes its checks, but does worse than old"),
        ([True, False], -200, 0.01, "Keep old; do not ship new"),
        ([], -200, 0.01, "new does better than old"),
        ([], -200, 0.3, "No clear reason to replace old"),
        ([], 200, 0.01, "Keep old; do not ship new"),
    ],
)
def test_checks_decide_and_then_money(passed, extra_cost, p, verdict):
    found = decided(passed, extra_cost, p)
    assert found.verdict == verdict
    assert f"It costs 200 {'less' if extra_cost < 0 else 'more'} than old" in found.detail


def test_nothing_is_shipped_without_a_check():
    found = decided([], -200, 0.01, baseline=None)
    assert found.verdict == "new is the one to consider" and "No checks were set" in found.detail
