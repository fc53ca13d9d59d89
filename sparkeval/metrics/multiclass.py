"""Metrics of several classes at once. Arrays have one row per class and one column per series."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from sparkeval.metrics.counts import Confusion, Floats
from sparkeval.metrics.declarations import METRICS, Estimate, Metric, ThresholdMetric
from sparkeval.metrics.intervals import Interval, wilson
from sparkeval.metrics.totals import Flags, are_balanced

AVERAGES = {
    "macro": "the plain mean over classes",
    "weighted": "the mean over classes, weighed by their rows",
    "micro": "over every pair of row and class, pooled",
}
ALWAYS_AVERAGED = ("precision", "recall", "f1", "roc_auc", "average_precision")


class ClassCounts(NamedTuple):
    """One-vs-rest counts for each class, where the prediction is the class with the highest score.

    `design_effect` is that of the accuracy, if the rows are in groups.
    """

    counts: Confusion
    squares: Confusion
    rows: Floats
    partials: Mapping[str, Floats]
    design_effect: Floats | float = 1.0

    @property
    def actual(self) -> Floats:
        return self.counts.tp + self.counts.fn

    @property
    def predicted(self) -> Floats:
        return self.counts.tp + self.counts.fp

    @property
    def total(self) -> Floats:
        return _over_classes(self.actual)

    @property
    def balanced(self) -> Flags:
        return are_balanced(self.actual, self.squares.tp + self.squares.fn, self.rows)


@dataclass(frozen=True, kw_only=True)
class AverageMetric(Metric):
    """A binary metric, averaged over the classes."""

    of: Metric
    average: str

    def mean(self, values: Floats, classes: ClassCounts) -> Floats:
        """Skips a class that is neither present nor predicted. Any other undefined class makes the mean undefined."""
        weights = classes.actual if self.average == "weighted" else np.sign(classes.actual + classes.predicted)
        return _over_classes(np.where(weights > 0, values * weights, 0)) / _over_classes(weights)


def averaged(metric: Metric, average: str) -> AverageMetric:
    inherited = {field.name: getattr(metric, field.name) for field in fields(Metric)}
    inherited |= {"name": f"{metric.name}_{average}", "definition": f"{metric.name} of each class: {AVERAGES[average]}"}
    inherited["undefined"] = f"for one of the classes, {metric.undefined}"
    return AverageMetric(**inherited, of=metric, average=average)


def _over_classes(values: Floats) -> Floats:
    return np.asarray(values.sum(axis=0))


def share_of_first(sums: Floats, squares: Floats, design_effect: Floats) -> tuple[Floats, Interval]:
    """The first of two cells' share of their weight, with Wilson's interval on their effective numbers of rows."""
    total = sums.sum(axis=0)
    row_weights = np.where(sums > 0, squares / sums, squares.sum(axis=0) / total)
    first, second = sums / row_weights
    ends = np.array(wilson(first / (first + second), (first + second) / design_effect))
    return sums[0] / total, Interval(*ends * row_weights[0] / (ends * row_weights[0] + (1 - ends) * row_weights[1]))


def _accuracy(classes: ClassCounts) -> Estimate:
    counts, squares = classes.counts, classes.squares
    sums, square_sums = (np.array([_over_classes(cells.tp), _over_classes(cells.fn)]) for cells in (counts, squares))
    share = sums[0] / classes.total
    # With balanced class weights only the within-class variance remains, which is like having more rows.
    within = _over_classes(counts.tp * counts.fn / classes.rows)
    overall = (1 - share) ** 2 * square_sums[0] + share**2 * square_sums[1]
    effect = np.where(classes.balanced & (within > 0), within / overall, 1) * classes.design_effect
    return Estimate(*share_of_first(sums, square_sums, effect))


def _error_rate(classes: ClassCounts) -> Estimate:
    interval = _accuracy(classes).interval
    assert interval is not None
    return Estimate(_over_classes(classes.counts.fn) / classes.total, Interval(1 - interval.upper, 1 - interval.lower))


def _mean_loss(losses: Floats, classes: ClassCounts) -> Estimate:
    return Estimate(_over_classes(losses) / classes.total)


def _balanced_accuracy(classes: ClassCounts) -> Estimate:
    present = classes.actual > 0
    return Estimate(_over_classes(np.where(present, classes.counts.tp / classes.actual, 0)) / present.sum(axis=0))


def _agreement(classes: ClassCounts) -> Floats:
    return _over_classes(classes.counts.tp * classes.total - classes.actual * classes.predicted)


def _disagreement_by_chance(first: Floats, second: Floats) -> Floats:
    return _over_classes(first * (_over_classes(second) - second))


def _mcc(classes: ClassCounts) -> Estimate:
    spread = _disagreement_by_chance(classes.actual, classes.actual)
    spread *= _disagreement_by_chance(classes.predicted, classes.predicted)
    return Estimate(_agreement(classes) / np.sqrt(spread))


# The binary metrics that have a multiclass form of the same name.
OVERALL: dict[str, Callable[[ClassCounts], Estimate]] = {
    "rows": lambda classes: Estimate(_over_classes(classes.rows)),
    "accuracy": _accuracy,
    "error_rate": _error_rate,
    "balanced_accuracy": _balanced_accuracy,
    "kappa": lambda classes: Estimate(_agreement(classes) / _disagreement_by_chance(classes.actual, classes.predicted)),
    "mcc": _mcc,
    "log_loss": lambda classes: _mean_loss(classes.partials["log_loss"][..., 0], classes),
    "brier": lambda classes: _mean_loss(classes.partials["brier"][..., :2].sum(axis=-1), classes),
}


def of_decisions(metric: Metric, cells: Floats) -> Floats:
    """A threshold metric or its average, from one array with every class's tp, then their fn, then their fp."""
    tp, fn, fp = np.split(cells, 3)
    counts = Confusion(tp, fp, fn, _over_classes(tp + fn) - tp - fn - fp)
    classes = ClassCounts(counts, counts, tp + fn, {})
    if not isinstance(metric, AverageMetric):
        return OVERALL[metric.name](classes).value
    assert isinstance(metric.of, ThresholdMetric)
    if metric.average == "micro":
        return metric.of.formula(Confusion(*np.sum(counts, axis=1)))
    return metric.mean(metric.of.formula(Confusion(*(each.ravel() for each in counts))).reshape(tp.shape), classes)


def multiclass_metrics() -> list[Metric]:
    """The metrics that a multiclass evaluation reports by default."""
    averages = [averaged(METRICS[name], average) for name in ALWAYS_AVERAGED for average in AVERAGES]
    return [*(METRICS[name] for name in OVERALL), *averages]
