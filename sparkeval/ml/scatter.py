"""Weighted means and scatter matrices of each class, from one distributed pass."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame

from sparkeval.ml.preparation.scan import Floats, matrix, scan


class Scatter(NamedTuple):
    """`products` is the weighted sum of outer products of the rows less their mean."""

    weight: float
    mean: Floats
    products: Floats

    def merge(self, other: "Scatter") -> "Scatter":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        between = np.outer(gap, gap) * self.weight * other.weight / weight
        return Scatter(weight, self.mean + gap * other.weight / weight, self.products + other.products + between)


def scatters(frame: DataFrame, vector: Column, group: Column, weight: Column) -> dict[int, Scatter]:
    """The scatter of each group that has any weight."""

    def of_block(block: pa.Table) -> dict[int, Scatter]:
        rows, groups, weights = matrix(block[0], len(block[0][0])), block[1].to_numpy(), block[2].to_numpy()
        found = {}
        for each in np.unique(groups[weights > 0]):
            own, own_weights = rows[groups == each], weights[groups == each]
            # Measured from a row, a constant's mean is exact and so its scatter is exactly 0.
            mean = own[0] + np.average(own - own[0], axis=0, weights=own_weights)
            centred = (own - mean) * np.sqrt(own_weights)[:, None]
            found[int(each)] = Scatter(float(own_weights.sum()), mean, centred.T @ centred)
        return found

    def merge(one: dict[int, Scatter], other: dict[int, Scatter]) -> dict[int, Scatter]:
        return one | {key: one[key].merge(each) if key in one else each for key, each in other.items()}

    columns = vector_to_array(vector).alias("vector"), group.alias("group"), weight.alias("weight")
    return scan(frame.select(*columns), of_block, merge)
