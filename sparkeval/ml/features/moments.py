"""Means and covariances that merge without losing precision."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame

from sparkeval.metrics.counts import Floats
from sparkeval.spark.mapreduce import aggregate

# Sums of squares of larger numbers could overflow. They usually mean infinity, as `numpy.nan_to_num`'s 1.8e308 does.
HUGE = 1e100


def matrix(values: pa.ChunkedArray, size: int | None = None) -> Floats:
    """A column of numbers, or of equally long arrays, as a 2-D array. Missing values become NaN.

    Give the arrays' `size` if all of them may be missing.
    """
    if not (pa.types.is_list(values.type) or pa.types.is_large_list(values.type)):
        return np.array(values.to_numpy(), float).reshape(-1, 1)
    size = size or pc.max(pc.list_value_length(values)).as_py()
    present = np.asarray(pc.list_flatten(values).to_numpy(), float).reshape(-1, size)
    if not values.null_count:
        return present
    numbers = np.full((len(values), size), np.nan)
    numbers[values.is_valid().to_numpy()] = present
    return numbers


@dataclass(frozen=True)
class Moments:
    """Weighted moments. `products` sums the centred products of every column with the columns indexed by `against`."""

    weight: float
    mean: Floats
    squares: Floats
    products: Floats
    against: list[int]

    @staticmethod
    def of(values: Floats, against: list[int], weights: Floats | None = None) -> Moments:
        weights = np.ones(len(values)) if weights is None else weights
        # Subtracting the first row makes a constant column's mean exact, so its variance is exactly 0.
        mean = values[0] + weights @ (values - values[0]) / weights.sum()
        centred = (values - mean) * np.sqrt(weights)[:, None]
        squares = np.einsum("ij,ij->j", centred, centred)
        return Moments(float(weights.sum()), mean, squares, centred.T @ centred[:, against], against)

    def merge(self, other: Moments) -> Moments:
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        between = self.weight * other.weight / weight
        return Moments(
            weight,
            self.mean + gap * other.weight / weight,
            self.squares + other.squares + between * gap**2,
            self.products + other.products + between * np.outer(gap, gap[self.against]),
            self.against,
        )

    @property
    def correlations(self) -> Floats:
        """Pearson's correlations, which are NaN for a constant column."""
        spread = np.sqrt(np.where(self.squares > 0, self.squares, np.nan))
        return np.asarray(np.clip(self.products / np.outer(spread, spread[self.against]), -1, 1))


def array_moments(frame: DataFrame, values: Column) -> Moments:
    """The moments of a column of equally long arrays, every element against every other."""

    def of_chunk(chunk: pa.Table) -> Moments:
        rows = matrix(chunk[0])
        return Moments.of(rows, list(range(rows.shape[1])))

    return aggregate(frame.select(values.alias("values")), of_chunk, Moments.merge)


def scatters(frame: DataFrame, vector: Column, group: Column, weight: Column) -> dict[int, Moments]:
    """The weighted moments of the vectors in each group that has a positive weight."""

    def of_chunk(chunk: pa.Table) -> dict[int, Moments]:
        rows, groups, weights = matrix(chunk[0]), chunk[1].to_numpy(), chunk[2].to_numpy()
        every = list(range(rows.shape[1]))
        members = {int(each): (groups == each) & (weights > 0) for each in np.unique(groups[weights > 0])}
        return {each: Moments.of(rows[mask], every, weights[mask]) for each, mask in members.items()}

    def merge(one: dict[int, Moments], other: dict[int, Moments]) -> dict[int, Moments]:
        return one | {key: one[key].merge(each) if key in one else each for key, each in other.items()}

    columns = vector_to_array(vector).alias("vector"), group.alias("group"), weight.alias("weight")
    return aggregate(frame.select(*columns), of_chunk, merge)
