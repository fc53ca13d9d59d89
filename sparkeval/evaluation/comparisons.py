"""Paired tests against a baseline. A row's influence on a difference is the difference of its two influences."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparkeval.counts.chunks import KeptChunk
from sparkeval.counts.influences import Influenced, RowInfluences
from sparkeval.counts.plan import Key
from sparkeval.counts.returns import Returns
from sparkeval.evaluation.grouped import Decider, OneClass, by_class
from sparkeval.metrics.counts import Floats, Indices
from sparkeval.metrics.declarations import ThresholdMetric
from sparkeval.metrics.design_effects import InfluenceSums
from sparkeval.metrics.intervals import unbiased
from sparkeval.metrics.paired import PairedTest, at_thresholds, delong, holm, of_classes
from sparkeval.metrics.totals import SeriesTotals

WHOLE: Mapping[Key, int] = {(): 0}
NO_THRESHOLD = PairedTest(np.nan, note="one of the models has no threshold")
ONE_SIDED = "only one of the thresholds was chosen on these rows, which favours its model; fix that one too"


class Pairing(NamedTuple):
    """What to add up for one model and the baseline, and how to get their tests from the sums, by metric."""

    influenced: Influenced
    tests: Callable[[InfluenceSums], dict[str, PairedTest]]


class Decisions(NamedTuple):
    """A multiclass model's value of each metric, and its slopes for each class's tp, fn and fp, in that order."""

    decider: Decider
    values: dict[str, float]
    slopes: Floats


def comparison_rows(tests: Mapping[str, Mapping[str, PairedTest]], baseline: str) -> pd.DataFrame:
    """The `comparisons` table: one row per model and test, with Holm's correction across the models."""
    table = pd.DataFrame(
        {"model": rival, "baseline": baseline, "metric": metric} | test._asdict()
        for rival, by_metric in tests.items()
        for metric, test in by_metric.items()
    )
    return table.assign(p_adjusted=table.groupby("metric")["p_value"].transform(lambda p: holm(p.to_numpy())))


def binary_pairing(
    base: OneClass,
    rival: OneClass,
    totals: SeriesTotals,
    metrics: Sequence[ThresholdMetric],
    *,
    decided: bool,
    one_sided: bool,
) -> Pairing:
    """Each model has ROC AUC as its one metric, or none. `decided` says that both have a threshold.

    `one_sided` says that only one of those was chosen on these rows.
    A row's cell is its cell under the baseline, plus 4 if the rival does not flag it.
    """
    ranked = bool(base.metrics and rival.metrics)
    rows = np.array([totals.effective_negatives[0], totals.effective_positives[0]])
    bessel = np.sqrt(unbiased(np.ones(2), rows))

    def of(kept: KeptChunk, returns: Returns, key: Key, _: Indices | None) -> Iterator[RowInfluences]:
        for positive, own in by_class(kept.chunk, base.label, None):
            cells = rival.unflagged(kept.chunk, own) * np.int8(4) + base.unflagged(kept.chunk, own) * np.int8(2)
            both = (each.influences(kept.chunk, returns, key, positive, own)[0] for each in (rival, base))
            gaps = [np.subtract(*both) * bessel[int(positive)]] if ranked else []
            yield RowInfluences(own, cells + np.int8(not positive), gaps)

    def tests(sums: InfluenceSums) -> dict[str, PairedTest]:
        areas = {"roc_auc": delong(float(rival.values[0, 0] - base.values[0, 0]), sums, rows)} if ranked else {}
        if not decided:
            return areas | {metric.name: NO_THRESHOLD for metric in metrics}
        found = at_thresholds(metrics, sums, weighted=not totals.unweighted[0])
        return areas | {
            name: PairedTest(test.difference, note=ONE_SIDED) if one_sided else test for name, test in found.items()
        }

    return Pairing(Influenced(0, WHOLE, 8, ["roc_auc"] if ranked else [], of), tests)


def multiclass_pairing(base: Decisions, rival: Decisions, weighted: bool) -> Pairing:
    """A row's cell is 1 if the baseline is wrong, plus 2 if the rival is."""
    names = list(base.values)

    def of(kept: KeptChunk, _: Returns, __: Key, ___: Indices | None) -> Iterator[RowInfluences]:
        actual, cells, gaps = kept.chunk.classes, np.int8(0), np.zeros((len(names), len(kept.chunk.classes)))
        for sign, cell, model in ((-1, 1, base), (1, 2, rival)):
            predicted = model.decider.predicted(kept.chunk)
            wrong = predicted != actual
            cells = cells + wrong * np.int8(cell)
            for gap, (tp, fn, fp) in zip(gaps, sign * model.slopes, strict=True):
                gap += np.where(wrong, fn.take(actual) + fp.take(predicted), tp.take(actual))
        yield RowInfluences(np.arange(len(actual)), np.asarray(cells), list(gaps))

    differences = {name: rival.values[name] - base.values[name] for name in names}
    return Pairing(Influenced(0, WHOLE, 4, names, of), lambda sums: of_classes(differences, sums, weighted))
