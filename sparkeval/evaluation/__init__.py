"""Check the input, run the engine, choose thresholds, compare, and shape the result tables."""

from sparkeval.evaluation.assessment import assess, measure
from sparkeval.evaluation.conditions import Check, parse_check
from sparkeval.evaluation.labels import Labels, evident_positive, is_label
from sparkeval.evaluation.request import Assessment, Request, Scorer, usual_metric
from sparkeval.evaluation.slices import slice_columns
from sparkeval.evaluation.thresholds import ThresholdRule

__all__ = [
    "Assessment",
    "Check",
    "Labels",
    "Request",
    "Scorer",
    "ThresholdRule",
    "assess",
    "evident_positive",
    "is_label",
    "measure",
    "parse_check",
    "slice_columns",
    "usual_metric",
]
