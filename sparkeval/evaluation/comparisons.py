"""Each model against a baseline, on the same rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sparkeval.counts import Counted, Run
from sparkeval.counts.placements import Placements
from sparkeval.evaluation.binary import POSITIVE, Binary
from sparkeval.evaluation.multiclass import Model
from sparkeval.metrics.counts import Floats
from sparkeval.metrics.paired import PairedTest, delong, holm, mcnemar, moments


def compare(counted: Counted, models: Sequence[Model], baseline: Model, dependent: str | None) -> pd.DataFrame:
    """DeLong's test of ROC AUC and McNemar's of errors, with Holm's correction over the models."""
    rivals = [model for model in models if model is not baseline]
    ranked = isinstance(baseline, Binary)

    def sums(run: Run, placements: Placements) -> Floats:
        """For each rival, the moments of its differences: among positives, among negatives, and in errors."""
        found = np.full((len(rivals), 3, 5), np.nan)
        for side, positive in enumerate((True, False) if ranked else ()):
            amounts = run.amounts((run.classes == POSITIVE) == positive)
            base = placements.of(baseline.first, positive)
            found[:, side] = [moments(placements.of(rival.first, positive) - base, *amounts) for rival in rivals]
        base_wrong = baseline.is_wrong(run)
        for number, rival in enumerate(rivals):
            if base_wrong is not None and (wrong := rival.is_wrong(run)) is not None:
                found[number, 2] = moments(np.subtract(wrong, base_wrong, dtype=np.float64), *run.amounts(slice(None)))
        return found

    rows = []
    for rival, own in zip(rivals, counted.sum_over_rows(sums, placed=ranked), strict=True):
        tests = {"roc_auc": delong(own[:2])} if ranked else {}
        no_threshold = PairedTest(np.nan, note="one of the models has no threshold")
        tests["error_rate"] = no_threshold if np.isnan(own[2]).any() else mcnemar(own[2])
        for metric, test in tests.items():
            shown = PairedTest(test.difference, note=dependent) if dependent else test
            rows.append({"model": rival.name, "baseline": baseline.name, "metric": metric} | shown._asdict())
    table = pd.DataFrame(rows)
    return table.assign(p_adjusted=table.groupby("metric")["p_value"].transform(lambda p: holm(p.to_numpy())))
