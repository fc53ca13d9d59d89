"""Paired tests of each model against a baseline. In every list of models here, the baseline comes first."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from sparkeval.counts.chunks import Chunk
from sparkeval.counts.engine import Counted
from sparkeval.counts.plan import Series
from sparkeval.counts.returns import Returns
from sparkeval.evaluation.request import Request
from sparkeval.metrics.counts import Floats
from sparkeval.metrics.paired import PairedTest, delong, holm, mcnemar, moments
from sparkeval.metrics.totals import SeriesTotals
from sparkeval.spark.mapreduce import collect_payloads
lazy from sparkeval.evaluation.tasks.base import Assessor


def comparison_rows(
    request: Request, models: Sequence[Assessor], counted: Counted, returned: DataFrame | None, totals: SeriesTotals
) -> pd.DataFrame:
    """The `comparisons` table: one row per model and test, with Holm's correction across the models."""
    table = pd.DataFrame(
        {"model": rival.name, "baseline": models[0].name, "metric": metric}
        | (PairedTest(test.difference, note=request.dependent) if request.dependent else test)._asdict()
        for rival, tests in zip(models[1:], request.task.paired_tests(models, counted, returned, totals), strict=True)
        for metric, test in tests.items()
    )
    return table.assign(p_adjusted=table.groupby("metric")["p_value"].transform(lambda p: holm(p.to_numpy())))


def delong_and_mcnemar(
    models: Sequence[Assessor], counted: Counted, returned: DataFrame | None, totals: SeriesTotals
) -> list[dict[str, PairedTest]]:
    """For each binary model after the baseline, DeLong's test of ROC AUC and McNemar's test of the error rate."""
    blocks = counted.over_chunks(partial(_difference_moments, models, totals), [returned])
    by_model, weighted = np.sum(list(collect_payloads(blocks)), axis=0), not totals.unweighted[0]
    untested = PairedTest(np.nan, note="one of the models has no threshold")
    return [
        {
            "roc_auc": delong(sums[1:]),
            "error_rate": untested if None in (rival.threshold, models[0].threshold) else mcnemar(sums[0], weighted),
        }
        for rival, sums in zip(models[1:], by_model, strict=True)
    ]


def _difference_moments(
    models: Sequence[Assessor], totals: SeriesTotals, chunk: Chunk, returns: Returns
) -> dict[int, Floats]:
    """The `moments` of each model's differences from the baseline: in errors, then in each class's placements."""
    sums = np.zeros((len(models) - 1, 3, 6))
    for side, (positive, others) in enumerate([(True, totals.negatives), (False, totals.positives)], start=1):
        rows = np.flatnonzero((chunk.classes == 1) == positive)
        amounts, scores = chunk.amounts(rows), [chunk.scores[model.column].take(rows) for model in models]
        wrong = [(own >= (model.threshold or 0)) != positive for model, own in zip(models, scores, strict=True)]
        base, *rivals = (
            returns.effects(Series(model.first, 0, ()), positive, own)[0]
            for model, own in zip(models, scores, strict=True)
        )
        for number, placed in enumerate(rivals):
            sums[number, 0] += moments(np.subtract(wrong[number + 1], wrong[0], dtype=np.float64), *amounts)
            sums[number, side] = moments((placed - base) / (others[0] or 1), *amounts)
    return {0: sums}
