"""Estimators, with the settings that a practitioner would start from."""

from math import log10, sqrt
from typing import Any, NamedTuple

from pyspark.ml import Estimator
from pyspark.ml.classification import DecisionTreeClassifier, LogisticRegression, RandomForestClassifier
from pyspark.ml.regression import DecisionTreeRegressor, RandomForestRegressor

from sparkeval.ml.models.boosting import XGBoost
from sparkeval.ml.models.monotone import MonotoneStack
from sparkeval.ml.models.ridge import UnitPenalty

# The share of the rows that each tree samples, when its features are other models' scores.
SCORES_SAMPLED = 0.4
# Early stopping holds out enough rows to have this many in all, and this many of the rarest class, up to a fifth.
HELD_OUT_ROWS, HELD_OUT_OF_A_CLASS = 20_000, 2_000
# With fewer rows, held-out ones would say too little about when to stop.
FEWEST_TO_STOP_EARLY = 200
FEWEST_TO_CACHE_NODES, FEWEST_LEVELS_TO_CACHE_NODES = 5_000, 64
# The JVM gives each of Spark's default 1 MB blocks 2 MB of heap. Spark counts only the 1 MB, and runs out of memory.
SMALL_BLOCKS: dict[str, Any] = {"maxBlockSizeInMB": 0.25}


class Shape(NamedTuple):
    """What the defaults depend on: the rows in each class, and whether the features are other models' scores.

    `levels` is the most values of any category that the model reads as one feature.
    """

    counts: list[int]
    stacked: bool = False
    levels: int = 0

    @property
    def rows(self) -> int:
        return sum(self.counts)

    @property
    def classes(self) -> int:
        return len(self.counts)

    @property
    def bins(self) -> int:
        """Spark's trees need a bin for each value of a category."""
        return max(64, self.levels)

    def leaf(self, usual: float) -> float:
        """The least share of the rows in a leaf: `usual`, or less if the rarest class needs smaller leaves."""
        return min(usual, min(self.counts) / self.rows / 4)


def logistic(shape: Shape, **params: Any) -> LogisticRegression:
    """The default penalty is scikit-learn's `C = 1`. With no penalty, the fit is precise enough to test coefficients.

    Other models' scores are not scaled, and have a small range when a class is rare, so Spark standardises them.
    """
    usual: dict[str, Any] = {"maxIter": 200, "tol": 1e-12 if params.get("regParam") == 0 else 1e-6} | SMALL_BLOCKS
    if shape.stacked or "regParam" in params:
        usual["regParam"] = 1 / shape.rows
        return LogisticRegression(**usual | params)
    usual["standardization"] = False
    return UnitPenalty(**usual | params)


def tree(shape: Shape, **params: Any) -> Estimator[Any]:
    usual = {"maxDepth": 10, "maxBins": shape.bins, "minWeightFractionPerNode": shape.leaf(0.005)}
    params = _with_defaults(usual, params)
    if regression := _as_regression(shape, params):
        return DecisionTreeRegressor(**regression)
    return DecisionTreeClassifier(**params)


def forest(shape: Shape, **params: Any) -> Estimator[Any]:
    usual = {"numTrees": 50, "maxDepth": 12, "maxBins": shape.bins, "minWeightFractionPerNode": shape.leaf(0.0015)}
    # Otherwise each level of the trees sends every row down from the root again. That is slow past a category's split.
    is_worth_caching = shape.rows >= FEWEST_TO_CACHE_NODES or shape.levels >= FEWEST_LEVELS_TO_CACHE_NODES
    params = _with_defaults(usual | {"cacheNodeIds": is_worth_caching}, params)
    if params.get("featureSubsetStrategy", "auto") == "auto":
        params["featureSubsetStrategy"] = "sqrt" if params["numTrees"] > 1 else "all"
    if regression := _as_regression(shape, params):
        return RandomForestRegressor(**regression)
    return RandomForestClassifier(**params)


def bagged_trees(shape: Shape, **params: Any) -> Estimator[Any]:
    """A forest that tries every feature at each split. On models' scores its leaves stay large, not to fit noise."""
    usual: dict[str, Any] = {"featureSubsetStrategy": "all"}
    if shape.stacked:
        leaf = shape.leaf(min(3 / sqrt(shape.rows), 0.1))
        usual |= {
            "numTrees": 30,
            "subsamplingRate": SCORES_SAMPLED,
            "maxDepth": min(max(int(log10(shape.rows)), 3) + shape.classes - 2, 30),
            "minWeightFractionPerNode": leaf * params.get("subsamplingRate", SCORES_SAMPLED),
            # Bins are finer than a leaf, up to the point where finding them would cost more than growing the trees.
            "maxBins": max(round(2 / max(leaf, 0.008)), 64),
        }
    return forest(shape, **_with_defaults(usual, params))


def stack(shape: Shape) -> LogisticRegression:
    """Level 1 of a two-level ensemble. Its inputs are nearly collinear, so a tighter `tol` would not alter ranks."""
    return MonotoneStack(maxIter=200, tol=1e-4, regParam=1 / shape.rows, **SMALL_BLOCKS)


def boosting(shape: Shape, **params: Any) -> XGBoost:
    """Few rows get small, randomised steps, which overfit least. Many rows get XGBoost's own, which cost least.

    A given `n_estimators` is the number of rounds, unless early stopping is asked for too.
    """
    rate = round(min(max(0.1 * sqrt(shape.rows / 30_000), 0.1), 0.3), 2)
    usual: dict[str, Any] = {"learning_rate": rate, "max_depth": 6, "reg_lambda": 5, "max_cat_to_onehot": 16}
    if rate < 0.2:
        usual |= {"subsample": 0.8, "colsample_bynode": 0.5}
    if "n_estimators" not in params and params.get("early_stopping_rounds", shape.rows >= FEWEST_TO_STOP_EARLY):
        patience = max(round(2 / params.get("learning_rate", rate)), 10)
        usual |= {"n_estimators": 25 * patience, "early_stopping_rounds": patience}
    share = max(HELD_OUT_ROWS / shape.rows, HELD_OUT_OF_A_CLASS / max(min(shape.counts), 1))
    return XGBoost(**usual | {"validation_fraction": min(share, 0.2)} | params)


def _with_defaults(usual: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """The user's parameters over the defaults. A leaf size in rows turns off the default leaf size as a share."""
    in_rows = {"minWeightFractionPerNode": 0.0} if "minInstancesPerNode" in params else {}
    return usual | in_rows | params


def _as_regression(shape: Shape, params: dict[str, Any]) -> dict[str, Any] | None:
    """The settings of a regression tree that makes the same splits, or None if there is none.

    The variance of a 0/1 label is half its gini impurity, and a regression tree scores rows in two thirds of the time.
    """
    if shape.classes > 2 or params.get("impurity", "gini").lower() != "gini" or params.get("pruneTree"):
        return None
    same = {name: value for name, value in params.items() if name != "pruneTree"}
    return same | {"impurity": "variance", "minInfoGain": params.get("minInfoGain", 0) / 2}
