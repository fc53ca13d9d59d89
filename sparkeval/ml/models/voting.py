"""A random forest that counts its trees' votes. Spark's own forest averages the class shares of their leaves."""

from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.errors import InputError
from sparkeval.metrics.counts import Floats
from sparkeval.ml import fitting
from sparkeval.ml.models.arrays import NumpyModel
from sparkeval.ml.stage import Classifier, class_count, param
from sparkeval.spark import private

LEAVES = "_sparkeval_leaves"


class VotingForestModel(NumpyModel):
    @staticmethod
    def scores(rows: Floats, learned: dict[str, Any]) -> Floats:
        votes = learned["votes"][learned["starts"] + rows.astype(int)]
        return np.column_stack([(votes == label).mean(axis=1) for label in range(learned["classes"])])

    def scored(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        leaves = fitting.transformed(self.learned["model"], frame, features, output, F.col(LEAVES))
        return super().scored(leaves, F.col(output), output)


class VotingForest(Classifier):
    """A class's probability is the share of the trees that predict it."""

    estimator = param("estimator", "A random forest")

    def learn(self, rows: DataFrame) -> VotingForestModel:
        if not private.reaches_jvm(rows):
            raise InputError('Over Spark Connect, the votes of trees cannot be read. Leave out vote = "majority".')
        forest = fitting.fit(self._value("estimator").copy().setLeafCol(LEAVES), rows)
        trees = [[n["prediction"] for n in nodes if n["leftChild"] < 0] for nodes in private.tree_nodes(forest)]
        votes = np.concatenate(trees).round()
        starts = np.cumsum([0, *map(len, trees[:-1])])
        return VotingForestModel.of(class_count(rows), model=forest, votes=votes, starts=starts)
