"""In seeded simulations, each 95% interval covers the true value 93% to 97% of the time."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_auc_score

from sparkeval import ThresholdRule
from sparkeval.counts.scores import WeightedScores, ascending, collapsed
from sparkeval.evaluation.estimates import estimate
from sparkeval.evaluation.summaries import Summariser, curve_points
from sparkeval.evaluation.thresholds import optimism
from sparkeval.metrics import METRICS, lookup
from sparkeval.metrics.counts import ClassScores, Counts, Scale, logit
from sparkeval.metrics.declarations import ScoreMetric
from sparkeval.metrics.design_effects import InfluenceSums
from sparkeval.metrics.intervals import Z
from sparkeval.metrics.paired import at_thresholds, delong, mcnemar, moments

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TRIALS = 2_500
SCALE = Scale("probability")
USUAL = [*(metric for metric in METRICS.values() if metric.always_reported), lookup("cost = (fp + 5 * fn) / total")]
SUMMARISER = Summariser(SCALE, 0.5, [metric for metric in USUAL if isinstance(metric, ScoreMetric)])
PAIRED = [lookup(name) for name in ("recall", "f1", "cost = (fp + 5 * fn) / total")]
APART_995, APART_98 = 2**0.5 * norm.ppf([0.995, 0.98])


def as_drawn(y, score):
    return np.ones(len(y))


def one_negative_in(many):
    return lambda y, score: np.where(y, 1, 1 / many)


def fewer_low_scores(y, score):
    return np.clip(1.5 * score, 0.1, 1)


def design(rows, prevalence, apart, centre=1.0, keep=as_drawn, weigh=as_drawn, decimals=12):
    """Draws labels, each model's scores and weights. A row is kept with the chance `keep`, and weighed up for it."""

    def draw(random, models=1, population=False):
        y = random.random(1_500_000 if population else rows) < prevalence
        if population:
            # Every class gets as many rows, so that a rare one's figures are precise too.
            y = np.arange(len(y)) % 2 == 0
        chance = keep(y, np.ones(len(y))) if keep is not fewer_low_scores and not population else np.ones(len(y))
        kept = random.random(len(y)) < chance
        y, chance = y[kept], chance[kept]
        noise = 0.5**0.5 * (random.normal(size=len(y)) + random.normal(size=(models, len(y))))
        scores = expit(apart * y - centre + noise).round(decimals).clip(1e-3, 1 - 1e-3)
        if population:
            chance = 1 / np.where(y, prevalence, 1 - prevalence)
        elif keep is fewer_low_scores:
            chance = keep(y, scores.mean(axis=0))
            kept = random.random(len(y)) < chance
            y, scores, chance = y[kept], scores[:, kept], chance[kept]
        return y, scores, weigh(y, scores.mean(axis=0)) / chance if weigh != "balanced" else balanced(y)

    return draw


def balanced(y):
    return np.where(y, 1 / y.sum(), 1 / (~y).sum())


DESIGNS = {
    "unweighted": design(200, 0.3, 1.5),
    "rare": design(1_000, 0.1, 1.5),
    "tied": design(1_000, 0.1, 1.5, decimals=1),
    "class weights": design(1_000, 0.1, 1.5, weigh=lambda y, score: np.where(y, 9.0, 1.0)),
    "balanced on the sample": design(1_000, 0.1, 1.5, weigh="balanced"),
    "1 in 10": design(20_000, 0.01, 2, 2, keep=one_negative_in(10)),
    "1 in 50": design(40_000, 0.01, 2, 2, keep=one_negative_in(50)),
    "kept by score": design(2_000, 0.2, 1.5, keep=fewer_low_scores),
    "weighed by score": design(800, 0.3, 1.5, weigh=lambda y, score: 0.2 + 3 * score),
    "AUC 0.995": design(1_000, 0.3, APART_995, APART_995 / 2),
}


def counts_of(y, scores, weights):
    sides = []
    for own in (y, ~y):
        side = collapsed(ascending(WeightedScores(scores[0][own], weights[own])))
        sides.append(ClassScores(side.values, side.weights, side.all_squares(), own.sum()))
    return Counts(*sides)


def estimates(samples):
    summary = SUMMARISER.join([((f"{n:05}",), SUMMARISER(counts_of(*sample))) for n, sample in enumerate(samples)])
    sample = summary.totals(0.5)
    return {metric.name: estimate(metric, sample, summary.sums) for metric in USUAL}


def coverage(draw):
    random = np.random.default_rng(0)
    truth, found = estimates([draw(random, population=True)]), estimates(draw(random) for _ in range(TRIALS))
    shares = {}
    for name, (_, interval) in found.items():
        if interval is not None and not np.isnan(interval.lower).all():
            assert (interval.upper > interval.lower).all(), name
            shares[name] = np.mean((interval.lower <= truth[name].value) & (truth[name].value <= interval.upper))
    return shares


@pytest.mark.parametrize(
    "name", [name if name == "unweighted" else pytest.param(name, marks=pytest.mark.slow) for name in DESIGNS]
)
def test_coverage(name):
    shares = coverage(DESIGNS[name])
    if name == "balanced on the sample":
        # These weights make the prevalence exactly a half in every sample, so no interval can miss it.
        assert shares.pop("prevalence") == 1
    assert {"roc_auc", "average_precision", "pr_auc", "f1", "mcc", "precision", "log_loss", "cost"} <= set(shares)
    assert {metric: share for metric, share in shares.items() if not 0.93 <= share <= 0.97} == {}


@pytest.mark.parametrize(("rows", "positives", "apart"), [(330, 30, APART_98), (156, 42, APART_995)])
def test_coverage_of_areas_near_1_on_few_rows(rows, positives, apart):
    shares = coverage(design(rows, positives / rows, apart, apart / 2))
    assert all(0.93 <= shares[name] <= 0.97 for name in ("roc_auc", "average_precision")), shares


def placements(y, scores, weights):
    order, placed = np.argsort(scores), np.empty(len(y))
    positives, negatives = (np.cumsum((weights * own)[order]) for own in (y, ~y))
    placed[order] = np.where(y[order], negatives / negatives[-1], 1 - positives / positives[-1])
    return placed


def paired(y, one, other, weights, groups=None):
    """The tests of two models, from sums that are made here row by row."""
    gaps, rows = placements(y, other, weights) - placements(y, one, weights), np.zeros(2)
    difference, influences = np.average(gaps[y], weights=weights[y]), np.zeros(len(y))
    for side, own in enumerate((~y, y)):
        rows[side] = weights[own].sum() ** 2 / (weights[own] ** 2).sum()
        influences[own] = (weights * (gaps - difference))[own] / weights[own].sum() / np.sqrt(1 - 1 / rows[side])
    cells = ~y + 2 * (one < 0.5) + 4 * (other < 0.5)
    sums = [len(y), np.bincount(cells, weights, 8), np.bincount(cells, weights**2, 8), [(influences**2).sum()]]
    if groups is not None:
        by_group = np.bincount(groups * 8 + cells, weights, 8 * (groups.max() + 1)).reshape(-1, 8)
        fourth_powers = (by_group.reshape(-1, 4, 2).sum(axis=1) ** 4).sum(axis=0)
        sums += [by_group.T @ by_group, [(np.bincount(groups, influences) ** 2).sum()], fourth_powers]
    found = InfluenceSums(["roc_auc"], *(np.array(each, float)[..., None] for each in sums))
    return {"roc_auc": delong(difference, found, rows)} | at_thresholds(PAIRED, found, weighted=np.ptp(weights) > 0)


@pytest.mark.parametrize("name", ["rare", "class weights", "1 in 50", "kept by score", "AUC 0.995"])
@pytest.mark.slow
def test_paired_tests_reject_about_5_percent_of_equal_models(name):
    random, tests = np.random.default_rng(0), []
    for _ in range(TRIALS):
        y, (one, other), weights = DESIGNS[name](random, models=2)
        tests.append(
            [
                (test.p_value < 0.05, not test.lower <= 0 <= test.upper)
                for test in paired(y, one, other, weights).values()
            ]
        )
    rates = np.mean(tests, axis=0)
    assert ((rates >= 0.03) & (rates <= 0.07)).all(), rates


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.slow
def test_coverage_of_differences_between_unequal_models_in_groups_of_unequal_size(size):
    def draw(count):
        groups = np.arange(count).repeat(random.geometric(1 / size, count))
        shared, noise = random.normal(size=(3, count))[:, groups], random.normal(size=(2, len(groups)))
        y = random.random(len(groups)) < expit(shared[0] - 0.8)
        return y, *expit(np.outer([1.2, 2], y - 0.6) + 0.7 * (shared[1:] + noise)), np.ones(len(y)), groups

    random = np.random.default_rng(0)
    truth = {name: test.difference for name, test in paired(*draw(1_600_000 // size)).items()}
    trials = (paired(*draw(800 // size)) for _ in range(TRIALS))
    shares = np.mean(
        [[test.lower <= truth[name] <= test.upper for name, test in each.items()] for each in trials], axis=0
    )
    assert ((shares >= 0.93) & (shares <= 0.97)).all(), dict(zip(truth, shares, strict=True))


def test_coverage_of_a_difference_in_errors():
    differences = np.random.default_rng(0).choice([-1.0, 0, 1], (TRIALS, 300), p=[0.04, 0.9, 0.06])
    tests = [mcnemar(moments(trial)) for trial in differences]
    assert 0.93 <= np.mean([test.lower <= 0.02 <= test.upper for test in tests]) <= 0.97


@pytest.mark.parametrize("rule", [ThresholdRule(maximize="f1"), ThresholdRule(maximize="youden_j")], ids=str)
@pytest.mark.slow
def test_an_interval_covers_the_true_value_at_a_threshold_that_its_rows_chose(rule):
    random, draw, search = np.random.default_rng(0), design(200, 0.3, 0.5), rule.search()
    population, names, covered = counts_of(*draw(random, population=True)), ("f1", "youden_j", "precision"), []
    chosen = []
    for _ in range(2_000):
        counts = counts_of(*draw(random))
        chosen.append(threshold := search.choose([search(None, counts)])[0])
        summariser = Summariser(SCALE, threshold, curve=True)
        whole = summariser.join([((), summariser(counts))])
        flattery = optimism(search, *curve_points(whole.points[0], threshold), whole.totals(threshold))
        covered.append([np.ravel(lookup(name).estimate(whole.totals(threshold, flattery)).interval) for name in names])
    truth = np.array([lookup(name).formula(population.confusion(np.array(chosen))) for name in names]).T
    lower, upper = np.moveaxis(covered, -1, 0)
    shares = ((lower <= truth) & (truth <= upper)).mean(axis=0)
    assert ((shares >= 0.93) & (shares <= 0.97)).all(), shares


def trapezoid(y, scores, sample_weight):
    precision, recall, _ = precision_recall_curve(y, scores, sample_weight=sample_weight)
    return auc(recall, precision)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [("roc_auc", roc_auc_score), ("average_precision", average_precision_score), ("pr_auc", trapezoid)],
)
def test_an_areas_variance_is_the_sum_of_squared_influences(name, oracle):
    """Each influence is scikit-learn's slope in that row's weight. With many copies, nothing else shows."""
    random, copies = np.random.default_rng(1), 10_000_000
    y, weights = random.random(60) < 0.4, random.uniform(0.2, 5, 60)
    scores = expit(y + random.normal(size=60)).round(1)
    value = oracle(y, scores, sample_weight=weights)
    slopes = [(oracle(y, scores, sample_weight=weights * (1 + 1e-6 * own)) - value) / 1e-6 for own in np.eye(60)]
    once = counts_of(y, [scores], weights)
    many = Counts(
        *(
            ClassScores(s.values, s.weights * copies, s.squares * copies, s.rows * copies)
            for s in (once.positive, once.negative)
        )
    )
    summary = SUMMARISER.join([((), SUMMARISER(many))])
    lower, upper = estimate(METRICS[name], summary.totals(0.5), summary.sums).interval
    error = (logit(upper) - logit(lower)) / (2 * Z) * value * (1 - value)
    assert error**2 * copies == pytest.approx(np.sum(np.square(slopes)), rel=1e-3)
