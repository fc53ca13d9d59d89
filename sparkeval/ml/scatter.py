"""Weighted means and scatter matrices of each class, from one distributed pass."""

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame

from sparkeval.ml.preparation.moments import Moments
from sparkeval.ml.preparation.scan import matrix, scan


def scatters(frame: DataFrame, vector: Column, group: Column, weight: Column) -> dict[int, Moments]:
    """The scatter of each group that has any weight."""

    def of_block(block: pa.Table) -> dict[int, Moments]:
        rows, groups, weights = matrix(block[0], len(block[0][0])), block[1].to_numpy(), block[2].to_numpy()
        every = list(range(rows.shape[1]))
        members = {int(each): (groups == each) & (weights > 0) for each in np.unique(groups[weights > 0])}
        return {each: Moments.of(rows[own], every, weights[own]) for each, own in members.items()}

    def merge(one: dict[int, Moments], other: dict[int, Moments]) -> dict[int, Moments]:
        return one | {key: one[key].merge(each) if key in one else each for key, each in other.items()}

    columns = vector_to_array(vector).alias("vector"), group.alias("group"), weight.alias("weight")
    return scan(frame.select(*columns), of_block, merge)
