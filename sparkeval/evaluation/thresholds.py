"""Search every distinct score for the best threshold, and estimate the optimism that this choice causes."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkeval.counts.plan import Series
from sparkeval.errors import InputError
from sparkeval.evaluation.checks import Condition, parse_condition
from sparkeval.metrics import METRICS, Metric, lookup
from sparkeval.metrics.counts import Confusion, Counts, Floats, Units, sigmoid
from sparkeval.metrics.declarations import LOWER, ThresholdMetric
from sparkeval.metrics.names import MONEY, UnknownMetricError
from sparkeval.metrics.totals import SeriesTotals

RESAMPLES = 200
# A resample's best threshold follows the sample's noise as well as its own, so the bootstrap finds only part of the
# optimism: 2 ** (-1 / 3) of it at a smooth peak, and 2 ** (-1 / 2) where the curve is flat.
UNDERSTATED_BY = 4 / 3


@dataclass(frozen=True)
class ThresholdRule:
    """How to find each model's threshold. Give one goal, and any constraints.

    Goals: `value`, a fixed probability; `maximize`, a threshold metric (one where lower is better is minimised);
    or `cost_fp` and `cost_fn`, the price of each error. Constraints: `subject_to`, such as `"precision >= 0.97"`,
    several joined by `and`; `top`, the most rows to flag; `share`, the greatest share of rows to flag. With only `top`
    or `share`, as many rows as allowed are flagged. Of equally good thresholds the highest wins. If flagging no row is
    cheapest, the threshold is just above every score. Raises InputError for any other combination.
    """

    value: float | None = None
    maximize: str | None = None
    subject_to: str | None = None
    cost_fp: float | None = None
    cost_fn: float | None = None
    top: int | None = None
    share: float | None = None

    def __post_init__(self) -> None:
        costs = [cost for cost in (self.cost_fp, self.cost_fn) if cost is not None]
        goals = (self.value is not None) + (self.maximize is not None) + bool(costs)
        capacity = self.top is not None or self.share is not None
        if goals > 1 or (self.value is not None and (capacity or self.subject_to)):
            raise InputError("A threshold has one goal: a fixed value, a metric to maximize, or the two costs.")
        if self.subject_to and not (goals or capacity):
            raise InputError(f"Say what to maximize subject to {self.subject_to!r}: recall, for instance.")
        if len(costs) == 1 or not all(0 <= cost < math.inf for cost in costs) or (costs and not any(costs)):
            raise InputError("Give both cost_fp and cost_fn, neither negative and not both zero.")
        if self.value is not None and not 0 <= self.value <= 1:
            raise InputError(f"The threshold's value is a probability, from 0 to 1, not {self.value}.")
        if (self.top is not None and self.top < 1) or (self.share is not None and not 0 < self.share <= 1):
            raise InputError("top is a number of rows, from 1 up, and share is above 0 and at most 1.")
        # The name may still be defined by the `metrics` argument of the call that receives this rule.
        with suppress(UnknownMetricError):
            self.search()

    def __str__(self) -> str:
        with suppress(UnknownMetricError):
            return self.describe()
        return repr(self)

    @property
    def has_only_costs(self) -> bool:
        return self.cost_fp is not None and self == ThresholdRule(cost_fp=self.cost_fp, cost_fn=self.cost_fn)

    def describe(self, defined: Sequence[Metric] = ()) -> str:
        """The rule in words, as the `thresholds` table has it."""
        if (search := self.search(defined)) is None:
            return "default" if self.value is None else "given"
        if self.maximize:
            goal = f"{'least' if search.sign < 0 else 'greatest'} {self.maximize}"
        else:
            goal = "most rows" if self.cost_fp is None else f"least {self.cost_fp:g} * fp + {self.cost_fn:g} * fn"
        return " with ".join(filter(None, [goal, " and ".join(map(str, search.constraints))]))

    def search(self, defined: Sequence[Metric] = ()) -> ThresholdSearch | None:
        """The search for this rule, or None if the threshold is fixed. `defined` holds the user's own metrics."""
        rules = self.subject_to.split(" and ") if self.subject_to else []
        rules += [f"tp + fp <= {self.top}"] if self.top is not None else []
        rules += [f"(tp + fp) / total <= {self.share}"] if self.share is not None else []
        if self.cost_fp is not None:
            goal, sign = lookup(f"{self.cost_fp} * fp + {self.cost_fn} * fn"), -1
        elif self.maximize or rules:
            goal = lookup(self.maximize or "tp + fp", defined)
            sign = -1 if goal.direction == LOWER else 1
        else:
            return None
        constraints = tuple(parse_condition(rule, defined) for rule in rules)
        for constraint in constraints:
            _at_threshold(constraint.metric)
        return ThresholdSearch(_at_threshold(goal), sign, constraints, may_flag_none=self.cost_fp is not None)


def met_in_single_precision(threshold: float) -> float:
    """A float32 0.7 is slightly below 0.7, but it should still meet a threshold of 0.7."""
    return min(threshold, float(np.float32(threshold)))


def with_costs(metrics: Sequence[str], cost_fp: float, cost_fn: float) -> list[str]:
    """These names and formulas, after those of the total cost and the savings. A user's own `cost` replaces all."""
    fp, fn = (repr(float(cost)).removesuffix(".0") for cost in (cost_fp, cost_fn))
    formulas = dict(
        zip(MONEY, [f"{fp} * fp + {fn} * fn", f"{fn} * tp - {fp} * fp", f"{fp} * tn - {fn} * fn"], strict=True)
    )
    taken = {*METRICS, *(text.partition("=")[0].strip() for text in metrics if "=" in text)}
    added = [f"{name} = {formula}" for name, formula in formulas.items() if not {name, "cost"} & taken]
    return [*added, *metrics]


class ThresholdCandidate(NamedTuple):
    """The best threshold in one range. Candidates compare as tuples, and the greatest is the best."""

    feasible: bool
    nearness: float
    objective: float
    threshold: float
    constrained: tuple[float, ...]


@dataclass(frozen=True)
class ThresholdSearch:
    """Maximises `sign * goal` under the constraints. Call it on each range, then `choose` among the results."""

    goal: ThresholdMetric
    sign: int
    constraints: tuple[Condition, ...]
    may_flag_none: bool

    def __call__(self, series: Series, counts: Counts) -> ThresholdCandidate | None:
        thresholds = counts.thresholds()
        if self.may_flag_none and not (counts.positive.above or counts.negative.above):
            thresholds = np.append(thresholds, np.nextafter(thresholds[-1:], np.inf))
        confusion = counts.confusion(thresholds)
        feasible, nearness, objective, values = self.rate(confusion)
        best = np.flatnonzero(~np.isnan(objective + nearness))
        if not len(best):
            return None
        for criterion in (feasible, nearness, objective):
            best = best[criterion[best] == criterion[best].max()]
        at = best[-1]
        constrained = tuple(value[at] for value in values)
        return ThresholdCandidate(bool(feasible[at]), nearness[at], objective[at], thresholds[at] + 0.0, constrained)

    def rate(self, confusion: Confusion) -> tuple[NDArray[np.bool_], Floats, Floats, list[Floats]]:
        """At each threshold: feasibility, minus the total violation, the objective, and the constrained values."""
        objective = self.sign * self.goal.formula(confusion)
        values = [_at_threshold(constraint.metric).formula(confusion) for constraint in self.constraints]
        feasible, nearness = np.ones(objective.shape, bool), np.zeros_like(objective)
        for constraint, value in zip(self.constraints, values, strict=True):
            holds = constraint.holds(value)
            feasible &= holds
            nearness -= np.where(holds, 0, np.abs(value - constraint.bound))
        return feasible, nearness, objective, values

    def choose(
        self, candidates: Iterable[ThresholdCandidate | None], units: Units = "unknown"
    ) -> tuple[float | None, str | None]:
        """The best of the ranges' thresholds, or else None and the reason."""
        best = max(filter(None, candidates), default=None)
        if best is None:
            return None, f"the rule is undefined at every threshold: {self.goal.undefined}"
        if best.feasible:
            return float(best.threshold), None
        wanted = " and ".join(map(str, self.constraints))
        pairs = zip(self.constraints, best.constrained, strict=True)
        nearest = " and ".join(f"{constraint.metric.name} {value:.6g}" for constraint, value in pairs)
        at = sigmoid(np.array(best.threshold)) if units == "log_odds" else best.threshold
        return None, f"no threshold gives {wanted}; the nearest is {nearest}, at {at:.6g}"


def _at_threshold(metric: Metric) -> ThresholdMetric:
    if not isinstance(metric, ThresholdMetric):
        raise InputError(f"{metric.name} is the same at every threshold. Choose by f1, recall or the like.")
    return metric


def optimism(
    search: ThresholdSearch, thresholds: Floats, curve: Confusion, totals: SeriesTotals
) -> tuple[float, float]:
    """How much higher the recall and the false positive rate are on these rows than they will be on new ones.

    This is Efron's optimism bootstrap, on the curve (highest threshold first) in place of the rows. It resamples
    the counts between thresholds, repeats the search, and compares the resample's rates there with the sample's.
    """
    random, flagged, weights = np.random.default_rng(0), thresholds >= totals.threshold, totals.row_weights
    drawn = []
    for total, above, below in ((curve.tp, weights.tp, weights.fn), (curve.fp, weights.fp, weights.tn)):
        row_weight = np.where(flagged, above, below)
        # Rounded, so that the order of a sum cannot change the draws.
        rows = (np.diff(total, prepend=0) / row_weight).round(6)
        steps = random.poisson(rows, (RESAMPLES, len(rows))) * row_weight
        drawn.append(np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0))))
    tp, fp = drawn
    feasible, _, objective, _ = search.rate(Confusion(tp, fp, tp[:, -1:] - tp, fp[:, -1:] - fp))
    feasible[:, 0] &= search.may_flag_none
    feasible &= ~np.isnan(objective)
    met = np.flatnonzero(feasible.any(axis=1))
    chosen = np.where(feasible, objective, -np.inf).argmax(axis=1)[met]
    gains = []
    for resampled, seen in ((tp[met], np.append(0, curve.tp)), (fp[met], np.append(0, curve.fp))):
        gain = resampled[np.arange(len(met)), chosen] / resampled[:, -1] - seen[chosen] / seen[-1]
        gains.append(UNDERSTATED_BY * float(np.nansum(gain)) / max(len(met), 1))
    return gains[0], gains[1]
