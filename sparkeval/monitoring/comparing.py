"""Set each window beside the reference: its drift, its estimated metrics, and the alerts on its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from sparkeval.evaluation.estimates import Measurement, estimate, metric_rows
from sparkeval.evaluation.summaries import Partial, Summariser, Summary
from sparkeval.metrics import METRICS, Metric, drift
from sparkeval.metrics.counts import ClassScores, Counts, Floats, Scale
from sparkeval.metrics.declarations import ScoreMetric, ThresholdMetric
from sparkeval.monitoring import alerts
from sparkeval.monitoring.bins import Binning, by_key
from sparkeval.monitoring.measuring import withheld_where
from sparkeval.monitoring.reference import Reference, with_binned_scores
from sparkeval.monitoring.subject import WINDOW

AREAS = [each for name in ("roc_auc", "average_precision") if isinstance(each := METRICS[name], ScoreMetric)]
ASSUMPTION = "estimated without labels; it assumes that a score still means what it did in the reference"
MOST_EXTRAPOLATED = 0.1
EXTRAPOLATED = "over a tenth of the scores are outside the reference's range, where their meaning is not known"


class Compared(NamedTuple):
    """One window's rows of `drift` and of `alerts`, and the sums from which its metrics are estimated."""

    drift: list[tuple[str, str, float]]
    alerts: list[tuple[str, str]]
    expected: Partial | None
    is_extrapolated: bool


@dataclass(frozen=True)
class _Comparer:
    """Runs on the executors. `flagged_from` is the first of the score's bins that is predicted positive."""

    binnings: Sequence[Binning]
    counts: Sequence[Floats]
    chances: Floats
    labelled: int
    flagged_from: int | None

    @property
    def summariser(self) -> Summariser:
        """A bin's index stands for its scores. With several classes, every row is flagged as predicted rightly."""
        return Summariser(Scale("margin"), self.flagged_from or 0, AREAS)

    def __call__(self, counts: list[Floats]) -> Compared:
        level = alerts.level_of_each(len(self.binnings))
        measures, found = [], list(alerts.on_flags(counts[0], self.counts[0], self.flagged_from))
        for binning, own, reference in zip(self.binnings, counts, self.counts, strict=True):
            shift = drift.shift_of(own, reference, is_number=binning.levels is None)
            measures += [(binning.name, measure, value) for measure, value in shift.measures.items()]
            found += alerts.on_column(binning, own, reference, shift, level)
        scores, seen = counts[0][:-1], np.flatnonzero(self.counts[0][:-1])
        is_extrapolated = scores[seen[0] : seen[-1] + 1].sum() < (1 - MOST_EXTRAPOLATED) * scores.sum()
        return Compared(measures, found, self._expected(scores), bool(is_extrapolated))

    def _expected(self, rows: Floats) -> Partial | None:
        """Each row counts as positive by its chance. The squares also allow for the reference's own sampling error."""
        if not len(self.chances) or not rows.any():
            return None
        sides = []
        for weights in (rows * self.chances, rows * (1 - self.chances)):
            bins = np.flatnonzero(weights)
            squares = weights[bins] * (1 + rows.sum() / self.labelled)
            sides.append(ClassScores(bins.astype(np.float64), weights[bins], squares, round(weights.sum())))
        return self.summariser(Counts(*sides))


def compared(rows: DataFrame, reference: Reference, metrics: Sequence[Metric]) -> dict[str, pd.DataFrame]:
    """The rows of `drift`, `window_estimates` and `alerts`, with each window's key in WINDOW."""
    subject = reference.subject
    flagged_from = None if subject.threshold is None else reference.binnings[0].bin_at(subject.threshold)
    counts = list(map(np.array, reference.counts))
    comparer = _Comparer(reference.binnings, counts, np.array(reference.chances), reference.labelled, flagged_from)
    found = by_key(with_binned_scores(rows, subject), WINDOW, reference.binnings, comparer)

    def stacked(part: str, *columns: str) -> pd.DataFrame:
        listed = [(key, *row) for key, each in found.items() for row in getattr(each, part)]
        return pd.DataFrame(listed, columns=[WINDOW, *columns])

    tables = {
        "drift": stacked("drift", "column", "measure", "value"),
        "alerts": stacked("alerts", "subject", "message"),
    }
    if partials := [((str(key),), each.expected) for key, each in found.items() if each.expected]:
        summary = comparer.summariser.join(partials)
        windows = pd.DataFrame({WINDOW: [int(str(key)) for (key,) in summary.keys]})
        with np.errstate(all="ignore"):
            estimates = metric_rows(list(_estimates(summary, reference, metrics)), windows, None)
        beyond = estimates[WINDOW].isin([key for key, each in found.items() if each.is_extrapolated])
        tables["window_estimates"] = withheld_where(beyond, estimates, EXTRAPOLATED)
    return tables


def _estimates(summary: Summary, reference: Reference, asked: Sequence[Metric]) -> Iterator[Measurement]:
    totals, subject = summary.totals(None), reference.subject
    if not subject.task.has_threshold:
        for metric in (METRICS["accuracy"], METRICS["error_rate"]):
            yield Measurement(metric, estimate(metric, totals, {}), caution=ASSUMPTION)
        return
    usual = [metric for metric in METRICS.values() if metric.always_reported]
    at_threshold = {
        m.name: m for m in (*usual, *asked) if isinstance(m, ThresholdMetric) and subject.threshold is not None
    }
    for metric in (METRICS["prevalence"], *at_threshold.values(), *AREAS):
        yield Measurement(metric, estimate(metric, totals, summary.sums), caution=ASSUMPTION)
