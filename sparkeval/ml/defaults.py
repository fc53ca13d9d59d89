"""Spark's own estimators, with the settings that a practitioner would start from."""

from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.classification import DecisionTreeClassifier, LogisticRegression, RandomForestClassifier
from pyspark.ml.regression import DecisionTreeRegressor, RandomForestRegressor

TREE = {"maxDepth": 10, "maxBins": 64, "minInstancesPerNode": 5, "minWeightFractionPerNode": 0.005}
FOREST = {"numTrees": 50, "maxDepth": 12, "maxBins": 64, "minWeightFractionPerNode": 0.0005}
# Deep trees over out-of-fold scores learn their noise, so a leaf holds at least 2% of the rows.
BAGGED = {"numTrees": 30, "maxDepth": 6, "maxBins": 64, "minWeightFractionPerNode": 0.02}


def logistic(rows: int, **params: Any) -> LogisticRegression:
    """By default the penalty is scikit-learn's `C = 1`. Without one, the fit is exact enough to test coefficients."""
    tolerance = 1e-12 if params.get("regParam") == 0 else 1e-6
    return LogisticRegression(**{"regParam": 1 / rows, "maxIter": 200, "tol": tolerance} | params)


def tree(classes: int, **params: Any) -> Estimator[Any]:
    if regression := _as_regression(classes, TREE | params):
        return DecisionTreeRegressor(**regression)
    return DecisionTreeClassifier(**TREE | params)


def forest(classes: int, **params: Any) -> Estimator[Any]:
    params = FOREST | params
    if params.get("featureSubsetStrategy", "auto") == "auto":
        params["featureSubsetStrategy"] = "sqrt" if params["numTrees"] > 1 else "all"
    if regression := _as_regression(classes, params):
        return RandomForestRegressor(**regression)
    return RandomForestClassifier(**params)


def bagged_trees(classes: int, **params: Any) -> Estimator[Any]:
    return forest(classes, **BAGGED | {"featureSubsetStrategy": "all"} | params)


def _as_regression(classes: int, params: dict[str, Any]) -> dict[str, Any] | None:
    """The settings of a regression tree with the same splits, if there is one.

    Spark merges sibling leaves that predict the same class, which loses their probabilities: with a rare class, most
    of the tree. The variance of a 0/1 label is half its gini impurity, and its leaves stay apart.
    """
    if classes > 2 or params.get("impurity", "gini").lower() != "gini":
        return None
    return params | {"impurity": "variance", "minInfoGain": params.get("minInfoGain", 0) / 2}
