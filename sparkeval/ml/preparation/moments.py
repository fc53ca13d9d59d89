"""Means and covariances that merge without losing precision."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame

from sparkeval.ml.preparation.scan import Floats, matrix, scan


@dataclass(frozen=True)
class Moments:
    """`products` are the sums of centred products of every column with the columns at `against`."""

    weight: float
    mean: Floats
    squares: Floats
    products: Floats
    against: list[int]

    @staticmethod
    def of(values: Floats, against: list[int], weights: Floats | None = None) -> "Moments":
        weights = np.ones(len(values)) if weights is None else weights
        # Measured from a row, a constant's mean is exact, and so its variance is exactly 0.
        mean = values[0] + weights @ (values - values[0]) / weights.sum()
        centred = (values - mean) * np.sqrt(weights)[:, None]
        squares = np.einsum("ij,ij->j", centred, centred)
        return Moments(float(weights.sum()), mean, squares, centred.T @ centred[:, against], against)

    def merge(self, other: "Moments") -> "Moments":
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
        """Pearson's, and NaN for a constant."""
        spread = np.sqrt(np.where(self.squares > 0, self.squares, np.nan))
        return np.asarray(np.clip(self.products / np.outer(spread, spread[self.against]), -1, 1))


def array_moments(frame: DataFrame, values: Column) -> Moments:
    """The moments of a column of equally long arrays, every element against every other."""

    def of_block(block: pa.Table) -> Moments:
        size = len(block[0][0])
        return Moments.of(matrix(block[0], size), list(range(size)))

    return scan(frame.select(values.alias("values")), of_block, Moments.merge)
