import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk


def _scikit_learn(y, s, w=None, threshold=0.5):
    y, s = np.asarray(y), np.asarray(s)
    flagged, weighted = (s >= threshold).astype(int), {"sample_weight": w}
    precision, recall, _ = sk.precision_recall_curve(y, s, **weighted)
    fpr, tpr, _ = sk.roc_curve(y, s, **weighted)
    specificity = sk.recall_score(y, flagged, pos_label=0, **weighted)
    return {
        "rows": len(y),
        "positives": y.sum(),
        "prevalence": np.average(y, weights=w),
        "threshold": threshold,
        "accuracy": sk.accuracy_score(y, flagged, **weighted),
        "error_rate": sk.zero_one_loss(y, flagged, **weighted),
        "balanced_accuracy": sk.balanced_accuracy_score(y, flagged, **weighted),
        "precision": sk.precision_score(y, flagged, **weighted),
        "recall": sk.recall_score(y, flagged, **weighted),
        "specificity": specificity,
        "npv": sk.precision_score(y, flagged, pos_label=0, **weighted),
        "fpr": 1 - specificity,
        "fnr": 1 - sk.recall_score(y, flagged, **weighted),
        "f1": sk.f1_score(y, flagged, **weighted),
        "kappa": sk.cohen_kappa_score(y, flagged, **weighted),
        "mcc": sk.matthews_corrcoef(y, flagged, **weighted),
        "roc_auc": sk.roc_auc_score(y, s, **weighted),
        "average_precision": sk.average_precision_score(y, s, **weighted),
        "pr_auc": sk.auc(recall, precision),
        "ks": np.abs(tpr - fpr).max(),
        "log_loss": sk.log_loss(y, s, **weighted),
        "brier": sk.brier_score_loss(y, s, **weighted),
    }


@pytest.fixture(scope="session")
def agrees():
    """Assert that rows of a metric table equal scikit-learn's figures."""

    def check(rows, y, s, w=None, threshold=0.5):
        expected = _scikit_learn(y, s, w, threshold)
        assert rows.set_index("metric")["value"][list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)

    return check


@pytest.fixture(scope="session")
def scored():
    """Seeded rows: `fine` has distinct scores, `coarse` has ties, and one group holds most rows."""

    def make(rows, seed=0):
        random = np.random.default_rng(seed)
        y = (random.random(rows) < 0.3).astype(int)
        signal = 1.2 * y - 0.8 + random.normal(size=rows)
        return pd.DataFrame(
            {
                "y": y,
                "fine": 1 / (1 + np.exp(-signal)),
                "coarse": (1 / (1 + np.exp(-signal - random.normal(size=rows)))).round(1),
                "w": random.choice([0, 0.5, 1, 3.25], rows),
                "group": random.choice(["big", "b", "c", None], rows, p=[0.7, 0.1, 0.1, 0.1]),
                "age": random.integers(20, 50, rows),
            }
        )

    return make
