"""Spark's own estimators, with the settings that a practitioner would start from."""

from typing import Any, NamedTuple

from pyspark.ml import Estimator
from pyspark.ml.classification import DecisionTreeClassifier, LogisticRegression, RandomForestClassifier
from pyspark.ml.regression import DecisionTreeRegressor, RandomForestRegressor


class Shape(NamedTuple):
    """The training data, as far as defaults depend on it: the rows of each class."""

    counts: list[int]

    @property
    def rows(self) -> int:
        return sum(self.counts)

    @property
    def classes(self) -> int:
        return len(self.counts)

    def leaf(self, usual: float) -> float:
        """The least share of the rows in a leaf: the usual one, unless that would drown the rarest class."""
        return min(usual, min(self.counts) / self.rows / 4)


def logistic(shape: Shape, **params: Any) -> LogisticRegression:
    """By default the penalty is scikit-learn's `C = 1`. Without one, the fit is exact enough to test coefficients."""
    tolerance = 1e-12 if params.get("regParam") == 0 else 1e-6
    return LogisticRegression(**{"regParam": 1 / shape.rows, "maxIter": 200, "tol": tolerance} | params)


def tree(shape: Shape, **params: Any) -> Estimator[Any]:
    usual = {"maxDepth": 10, "maxBins": 64, "minWeightFractionPerNode": shape.leaf(0.005)}
    params = _with_defaults(usual, params)
    if regression := _as_regression(shape, params):
        return DecisionTreeRegressor(**regression)
    return DecisionTreeClassifier(**params)


def forest(shape: Shape, **params: Any) -> Estimator[Any]:
    usual = {"numTrees": 50, "maxDepth": 12, "maxBins": 64, "minWeightFractionPerNode": shape.leaf(0.0005)}
    params = _with_defaults(usual, params)
    if params.get("featureSubsetStrategy", "auto") == "auto":
        params["featureSubsetStrategy"] = "sqrt" if params["numTrees"] > 1 else "all"
    if regression := _as_regression(shape, params):
        return RandomForestRegressor(**regression)
    return RandomForestClassifier(**params)


def bagged_trees(shape: Shape, **params: Any) -> Estimator[Any]:
    """Made for out-of-fold scores, whose noise small leaves would learn. The bins are finer than a leaf."""
    leaf = shape.leaf(0.05)
    usual = {
        "numTrees": 30,
        "maxDepth": min(4 + shape.classes, 30),
        "maxBins": round(4 / max(leaf, 0.004)),
        "minWeightFractionPerNode": leaf,
        "featureSubsetStrategy": "all",
    }
    return forest(shape, **_with_defaults(usual, params))


def _with_defaults(usual: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """A user who gives a leaf's size in rows does not also get ours as a share."""
    return usual | ({"minWeightFractionPerNode": 0.0} if "minInstancesPerNode" in params else {}) | params


def _as_regression(shape: Shape, params: dict[str, Any]) -> dict[str, Any] | None:
    """The settings of a regression tree with the same splits, if there is one.

    Spark merges sibling leaves that predict the same class, which loses their probabilities: with a rare class, most
    of the tree. The variance of a 0/1 label is half its gini impurity, and its leaves stay apart.
    """
    if shape.classes > 2 or params.get("impurity", "gini").lower() != "gini":
        return None
    return params | {"impurity": "variance", "minInfoGain": params.get("minInfoGain", 0) / 2}
