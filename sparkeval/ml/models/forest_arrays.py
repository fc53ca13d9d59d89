"""Score a Spark forest in NumPy, with the same results.

Spark sends one row through every tree, so a large forest never stays in the processor's cache. Here a whole batch of
rows goes down one tree, a level at a time.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyspark.ml.classification import RandomForestClassificationModel
from pyspark.ml.regression import RandomForestRegressionModel
from pyspark.sql import DataFrame

from sparkeval.metrics.counts import Floats, Indices
from sparkeval.spark import private

# Reading a forest out of the JVM takes up to a second, which only many rows repay. A large source has that many, and so
# has a run whose trees were each fitted on many.
FEWEST_SOURCE_BYTES, FEWEST_ROWS_IN_A_TREE = 32 << 20, 20_000
# Every task gets a copy of the arrays, which take about 64 bytes for each node.
MOST_NODES = 500_000
# Handing longer vectors to Python would cost more than it saves.
MOST_FEATURES_PER_TREE = 10


class Tree(NamedTuple):
    """Node `n` has two entries in each array, at `2n` and `2n + 1`. A leaf is both of its own children."""

    feature: Indices
    offset: Indices
    children: Indices
    shares: Floats
    depth: int


def is_worthwhile(model: Any, frame: DataFrame) -> bool:
    """Whether the model is a forest that NumPy would score sooner than Spark, on this frame."""
    is_forest = type(model) in (RandomForestClassificationModel, RandomForestRegressionModel)
    if not (is_forest and private.reaches_jvm(frame)):
        return False
    if model.totalNumNodes > MOST_NODES or model.numFeatures > MOST_FEATURES_PER_TREE * model.getNumTrees:
        return False
    is_large = private.rows_in_a_tree(model) >= FEWEST_ROWS_IN_A_TREE
    return is_large or private.bytes_in_sources(frame) >= FEWEST_SOURCE_BYTES


class ForestArrays:
    """Each value has a code: a category's index, or the number of its feature's `thresholds` that are below a number.

    At any node, a row goes right if `goes_right[offset + code]` is 1. The table starts with a run of zeros and a run
    of ones, which all splits of numbers share. Each split of a category then has entries of its own.
    """

    def __init__(self, forest: Any) -> None:
        trees, thresholds = private.tree_nodes(forest), defaultdict[int, set[float]](set)
        self.levels: dict[int, int] = {}
        for split in (node["split"] for nodes in trees for node in nodes if node["leftChild"] >= 0):
            if split["numCategories"] > 0:
                self.levels[split["featureIndex"]] = split["numCategories"]
            else:
                thresholds[split["featureIndex"]].update(split["leftCategoriesOrThreshold"])
        self.thresholds = {feature: np.array(sorted(values)) for feature, values in thresholds.items()}
        codes = max([0, *map(len, thresholds.values()), *self.levels.values()]) + 1
        table = [False] * codes + [True] * codes
        offsets = {(f, t): codes - 1 - rank for f, each in self.thresholds.items() for rank, t in enumerate(each)}

        def offset(split: dict[str, Any]) -> int:
            feature, left = split["featureIndex"], split["leftCategoriesOrThreshold"]
            if feature not in self.levels:
                return offsets[feature, left[0]] if left else 0
            start, levels = len(table), self.levels[feature]
            # The last entry is for a value that is no category. Spark sends it to the side that has more categories.
            table.extend([*(level not in left for level in range(levels)), len(left) <= levels // 2])
            return start

        is_regression = isinstance(forest, RandomForestRegressionModel)
        self.trees = [_tree(nodes, [offset(node["split"]) for node in nodes], is_regression) for nodes in trees]
        self.goes_right = np.array(table, np.int8)

    def probabilities(self, rows: Floats) -> Floats:
        """A column for each class. A regression forest predicts the share of the second of two."""
        codes, starts = self._codes(rows).ravel(), np.arange(len(rows)) * rows.shape[1]
        total = np.zeros((len(rows), self.trees[0].shares.shape[1]))
        for tree in self.trees:
            node = np.zeros(len(rows), np.intp)
            for _ in range(tree.depth):
                code = codes.take(starts + tree.feature.take(node))
                node = tree.children.take(node + self.goes_right.take(tree.offset.take(node) + code))
            total += tree.shares.take(node, axis=0)
        if total.shape[1] == 1:
            return np.hstack([1 - total / len(self.trees), total / len(self.trees)])
        return np.asarray(total / total.sum(axis=1, keepdims=True))

    def _codes(self, rows: Floats) -> NDArray[np.int32]:
        codes = np.zeros(rows.shape, np.int32)
        for feature, thresholds in self.thresholds.items():
            codes[:, feature] = np.searchsorted(thresholds, rows[:, feature])
        for feature, levels in self.levels.items():
            codes[:, feature] = np.where(np.isin(rows[:, feature], np.arange(levels)), rows[:, feature], levels)
        return codes


def _tree(nodes: Sequence[dict[str, Any]], offsets: Sequence[int], is_regression: bool) -> Tree:
    children, depths = [], [0] * len(nodes)
    for index, node in enumerate(nodes):
        below = [node["leftChild"], node["rightChild"]] if node["leftChild"] >= 0 else []
        children += below or [index, index]
        for child in below:
            depths[child] = depths[index] + 1
    if is_regression:
        shares = np.array([[node["prediction"]] for node in nodes])
    else:
        weights = np.array([node["impurityStats"] for node in nodes])
        totals = weights.sum(axis=1, keepdims=True)
        shares = weights / np.where(totals, totals, 1)
    features = [max(node["split"]["featureIndex"], 0) for node in nodes]
    return Tree(np.repeat(features, 2), np.repeat(offsets, 2), 2 * np.array(children), shares.repeat(2, 0), max(depths))
