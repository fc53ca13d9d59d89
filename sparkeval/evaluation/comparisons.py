"""Paired tests of each model against a baseline. In every list of models here, the baseline comes first."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkeval.counts.chunks import Chunk
from sparkeval.counts.engine import Counted
from sparkeval.counts.placements import Placements, Ranks, ranked
from sparkeval.evaluation.request import Request
from sparkeval.metrics.counts import Floats
from sparkeval.metrics.paired import PairedTest, delong, holm, mcnemar, moments
lazy from sparkeval.evaluation.tasks.base import Assessor


class RankedRows(NamedTuple):
    """A chunk's rows of one class: their ranks under each model, and their weights."""

    positive: bool
    ranks: list[Ranks]
    amounts: tuple[Floats | None, Floats | None]


def comparison_rows(request: Request, models: Sequence[Assessor], counted: Counted, weighted: bool) -> pd.DataFrame:
    """The `comparisons` table: one row per model and test, with Holm's correction across the models."""
    table = pd.DataFrame(
        {"model": rival.name, "baseline": models[0].name, "metric": metric}
        | (PairedTest(test.difference, note=request.dependent) if request.dependent else test)._asdict()
        for rival, tests in zip(models[1:], request.task.paired_tests(models, counted, weighted), strict=True)
        for metric, test in tests.items()
    )
    return table.assign(p_adjusted=table.groupby("metric")["p_value"].transform(lambda p: holm(p.to_numpy())))


def ranked_by_class(models: Sequence[Assessor], chunk: Chunk, is_positive: NDArray[np.bool_]) -> list[RankedRows]:
    """What the scan must keep of a chunk for `delong_and_mcnemar`."""
    by_class = {positive: np.flatnonzero(is_positive == positive) for positive in (True, False)}
    return [
        RankedRows(positive, [ranked(chunk.scores[m.column].take(rows))[1] for m in models], chunk.amounts(rows))
        for positive, rows in by_class.items()
    ]


def delong_and_mcnemar(models: Sequence[Assessor], counted: Counted, weighted: bool) -> list[dict[str, PairedTest]]:
    """For each binary model after the baseline, DeLong's test of ROC AUC and McNemar's test of the error rate."""
    thresholds = {model.first: model.threshold for model in models}
    by_model = counted.sum_over_chunks(partial(_difference_moments, list(thresholds)), thresholds)
    untested = PairedTest(np.nan, note="one of the models has no threshold")
    return [
        {
            "roc_auc": delong(sums[1:]),
            "error_rate": untested if None in (rival.threshold, models[0].threshold) else mcnemar(sums[0], weighted),
        }
        for rival, sums in zip(models[1:], by_model, strict=True)
    ]


def _difference_moments(rankings: list[int], kept: list[RankedRows], placements: Placements) -> Floats:
    """The `moments` of each model's differences from the baseline: in errors, then in each class's placements."""
    sums = np.zeros((len(rankings) - 1, 3, 6))
    for side, (positive, by_model, amounts) in enumerate(kept, start=1):
        base, *rivals = ((ranking, positive, row_ranks) for ranking, row_ranks in zip(rankings, by_model, strict=True))
        base_placed, base_flagged = placements.of(*base), placements.flagged(*base)
        for number, rival in enumerate(rivals):
            flags = (base_flagged, placements.flagged(*rival))
            extra_errors = np.subtract(*(flags if positive else flags[::-1]), dtype=np.float64)
            sums[number, 0] += moments(extra_errors, *amounts)
            sums[number, side] = moments(placements.of(*rival) - base_placed, *amounts)
    return sums
