"""Means and covariances that merge without losing precision."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame

from sparkeval.ml.preparation.scan import Floats, matrix, scan


@dataclass(frozen=True)
class Moments:
    """`products` are the sums of centred products of every column with the columns at `against`."""

    rows: int
    mean: Floats
    squares: Floats
    products: Floats
    against: list[int]

    @staticmethod
    def of(values: Floats, against: list[int]) -> "Moments":
        mean = values.mean(axis=0)
        # A constant's mean can be off by a rounding, which would give it a variance.
        centred = np.where(np.ptp(values, axis=0) > 0, values - mean, 0.0)
        squares = np.einsum("ij,ij->j", centred, centred)
        return Moments(len(values), mean, squares, centred.T @ centred[:, against], against)

    def merge(self, other: "Moments") -> "Moments":
        rows = self.rows + other.rows
        gap = other.mean - self.mean
        weight = self.rows * other.rows / rows
        return Moments(
            rows,
            self.mean + gap * other.rows / rows,
            self.squares + other.squares + weight * gap**2,
            self.products + other.products + weight * np.outer(gap, gap[self.against]),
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
