"""The report's plots. Each draws result tables on a matplotlib `ax`, and raises `NothingToPlot` if they lack its rows.

`model` defaults to the run's best, and `split` to the test rows (all rows, for an evaluation).
"""

from sparkeval.report.plots.curves import calibration, gains, lift, precision_recall, roc
from sparkeval.report.plots.data import class_shares, correlations, importances, permutation_importances, scaling
from sparkeval.report.plots.decisions import boundary, confusion, example_images
from sparkeval.report.plots.estimates import bias_variance, fairness, leaderboard, worst_slices
from sparkeval.report.plots.marks import NothingToPlot
from sparkeval.report.plots.saving import save
from sparkeval.report.plots.thresholds import (
    cost_by_threshold,
    precision_recall_by_threshold,
    rates_by_threshold,
    score_distribution,
)

__all__ = [
    "NothingToPlot",
    "bias_variance",
    "boundary",
    "calibration",
    "class_shares",
    "confusion",
    "correlations",
    "cost_by_threshold",
    "example_images",
    "fairness",
    "gains",
    "importances",
    "leaderboard",
    "lift",
    "permutation_importances",
    "precision_recall",
    "precision_recall_by_threshold",
    "rates_by_threshold",
    "roc",
    "save",
    "scaling",
    "score_distribution",
    "worst_slices",
]
