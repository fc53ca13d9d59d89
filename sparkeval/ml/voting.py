"""A forest whose trees vote. Spark's averages their leaves' class shares."""

import re
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkeval.ml import members
from sparkeval.ml.arrays import ArrayModel
from sparkeval.ml.preparation.scan import Floats
from sparkeval.ml.stage import Classifier, class_count, param

LEAVES = "_sparkeval_leaves"


class VotingForestModel(ArrayModel):
    @staticmethod
    def scores(rows: Floats, learned: dict[str, Any]) -> Floats:
        votes = learned["votes"][learned["starts"] + rows.astype(int)]
        return np.column_stack([(votes == label).mean(axis=1) for label in range(learned["classes"])])

    def scored(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        leaves = members.transformed(self.learned["model"], frame, features, output, F.col(LEAVES))
        return super().scored(leaves, F.col(output), output)


class VotingForest(Classifier):
    """A class's probability is the share of the trees that predict it."""

    estimator = param("estimator", "A random forest")

    def learn(self, rows: DataFrame) -> VotingForestModel:
        forest: Any = members.fit(self._value("estimator").copy().setLeafCol(LEAVES), rows)
        # Only this text gives each leaf's prediction. It lists the leaves in the order that Spark numbers them.
        trees = [re.findall(r"Predict: (\S+)", tree) for tree in re.split(r"Tree \d+", forest.toDebugString)[1:]]
        votes = np.concatenate(trees).astype(float).round()
        starts = np.cumsum([0, *map(len, trees[:-1])])
        return VotingForestModel.of(class_count(rows), model=forest, votes=votes, starts=starts)
