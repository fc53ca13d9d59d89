"""From a table's columns to the vector that a model is fitted on, learned from training rows."""

from sparkeval.ml.preparation.learning import fit_preparation
from sparkeval.ml.preparation.selection import select_by_correlation
from sparkeval.ml.preparation.steps import Feature, FeatureSteps
from sparkeval.ml.preparation.transform import Preparation

__all__ = ["Feature", "FeatureSteps", "Preparation", "fit_preparation", "select_by_correlation"]
