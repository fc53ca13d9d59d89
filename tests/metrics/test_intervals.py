"""In seeded simulations, each interval covers the true value about 95% of the time."""

import numpy as np
import pytest

from sparkeval.counts.scores import Scores, ascending
from sparkeval.evaluation.estimates import estimate
from sparkeval.evaluation.summaries import Summariser
from sparkeval.metrics import METRICS
from sparkeval.metrics.counts import Counts, Side
from sparkeval.metrics.declarations import ScoreMetric
from sparkeval.metrics.paired import mcnemar, moments

TRIALS = 1_000
USUAL = [metric for metric in METRICS.values() if metric.always_reported]
SUMMARISER = Summariser("probability", 0.5, [metric for metric in USUAL if isinstance(metric, ScoreMetric)])


def draw(random, rows, prevalence, weighted):
    y = random.random(rows) < prevalence
    scores = 1 / (1 + np.exp(-(1.5 * y - 1 + random.normal(size=rows))))
    weights = random.uniform(0.2, 2, rows) if weighted else None
    sides = []
    for own in (y, ~y):
        side = ascending(Scores(scores[own], weights[own] if weighted else None))
        sides.append(Side(side.values, side.weights, side.weights**2 if weighted else None, own.sum()))
    return SUMMARISER(Counts(*sides))


def estimates(partials):
    summary = SUMMARISER.join([((f"{n:05}",), partial) for n, partial in enumerate(partials)])
    return {metric.name: estimate(metric, summary.sample(0.5), summary.sums) for metric in USUAL}


@pytest.mark.parametrize(("rows", "prevalence", "weighted"), [(200, 0.3, False), (1_000, 0.1, False), (400, 0.5, True)])
def test_coverage(rows, prevalence, weighted):
    random = np.random.default_rng(rows)
    with np.errstate(all="ignore"):
        truth = estimates([draw(random, 2_000_000, prevalence, False)])
        found = estimates([draw(random, rows, prevalence, weighted) for _ in range(TRIALS)])
    coverage = {}
    for name, (_, interval) in found.items():
        if interval is not None:
            assert (interval.upper > interval.lower).all(), name
            coverage[name] = np.mean((interval.lower <= truth[name].value) & (truth[name].value <= interval.upper))
    assert {"roc_auc", "average_precision", "f1", "mcc", "kappa", "precision", "log_loss"} <= set(coverage)
    assert {name: share for name, share in coverage.items() if not 0.925 <= share <= 0.975} == {}


def test_coverage_of_a_difference_in_errors():
    differences = np.random.default_rng(0).choice([-1.0, 0, 1], (TRIALS, 300), p=[0.04, 0.9, 0.06])
    tests = [mcnemar(np.array(moments(trial, None))) for trial in differences]
    assert 0.93 <= np.mean([test.lower <= 0.02 <= test.upper for test in tests]) <= 0.975
