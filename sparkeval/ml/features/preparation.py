"""Feature preparation after it has been learned: plain numbers that are applied as column expressions."""

import math
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from pyspark.ml.feature import ElementwiseProduct, OneHotEncoder, VectorAssembler
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.ml.linalg import Vectors
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.ml.features.packing import PACKED
from sparkeval.ml.features.steps import Feature
from sparkeval.ml.features.udfs import in_numpy
from sparkeval.ml.stage import vector_metadata

MISSING_LEVEL = "(missing)"
# What Spark stores for a vector besides its elements.
VECTOR_BYTES = 64


@dataclass(frozen=True)
class Scaling:
    """A number, or each element of an array, becomes `(clip(value or fill, low, high) - shift) * factor`.

    A value as large as `huge` counts as missing, and becomes NaN where `fill` is None. Where a `step` is not 0, values
    are rounded to its multiples.
    """

    feature: Feature
    fill: list[float | None]
    shift: list[float]
    factor: list[float]
    low: list[float] | None = None
    high: list[float] | None = None
    step: list[float] | None = None
    huge: float = math.inf

    @property
    def names(self) -> list[str]:
        return self.feature.elements

    @property
    def _fills(self) -> list[float]:
        return [math.nan if each is None else each for each in self.fill]

    def number(self) -> Column:
        value = self._usable_or(F.col(self.feature.column), F.lit(self._fills[0]))
        if self.step:
            value = _rounded(value, F.lit(self.step[0]))
        if self.low and self.high:
            value = _at_most(F.greatest(value, F.lit(self.low[0])), F.lit(self.high[0]))
        return (value - self.shift[0]) * self.factor[0]

    def unscaled_array(self) -> Column:
        """Every step but the factor. Spark interprets functions over elements slowly, so complete rows skip filling."""
        given = F.col(self.feature.column).cast("array<double>")
        size = self.feature.size
        # NaN sorts above infinity, so it is out of range. array_contains is NULL for an array with a NULL in it.
        in_range = (F.array_max(given) < self.huge) & (F.array_min(given) > -self.huge)
        values = (
            F.when(given.isNull(), _constants(self._fills))
            .when(F.size(given) != size, F.raise_error(f"The column {self.feature.name!r} must hold {size} numbers."))
            .when(~F.array_contains(given, -math.inf) & in_range, given)
            .otherwise(F.zip_with(given, _constants(self._fills), self._usable_or))
        )
        if self.step:
            values = F.zip_with(values, _constants(self.step), _rounded)
        if self.low and self.high:
            values = F.zip_with(values, _constants(self.low), lambda value, low: F.greatest(value, low))
            values = F.zip_with(values, _constants(self.high), _at_most)
        if any(self.shift):
            values = F.zip_with(values, _constants(self.shift), lambda value, shift: value - shift)
        return values

    def _usable_or(self, value: Column, fill: Column) -> Column:
        return F.when(F.abs(value) < self.huge, value).otherwise(fill)


@dataclass(frozen=True)
class Encoding:
    """One-hot encoding of a category's `levels`, where None means missing. Any other value gives all zeros.

    With `as_index`, the category is instead one element that holds its `index`, for models that split on categories.
    """

    feature: Feature
    levels: list[str | None]
    as_index: bool = False

    @property
    def names(self) -> list[str]:
        if self.as_index:
            return [self.feature.name]
        return [f"{self.feature.name}={MISSING_LEVEL if level is None else level}" for level in self.levels]

    def index(self) -> Column:
        """The index of the value's level, or `len(levels)` for an unknown value."""
        value, other = F.col(self.feature.column), len(self.levels)
        known = F.array_position(F.lit(self.levels).cast("array<string>"), value)
        missing = self.levels.index(None) if None in self.levels else other
        return F.when(value.isNull(), missing).when(known > 0, known - 1).otherwise(other)


@dataclass(frozen=True)
class Preparation:
    """Turns features into one vector. With PCA, `centre` is subtracted and `components` has a row per component."""

    parts: list[Scaling | Encoding]
    centre: list[float] | None = None
    components: list[list[float]] | None = None

    @property
    def names(self) -> list[str]:
        """A name for each element of the vector."""
        if self.components:
            return [f"PC{index + 1}" for index in range(len(self.components))]
        return [name for part in self.parts for name in part.names]

    @property
    def categories(self) -> dict[int, int]:
        """For each element that holds a category's index: its position, and how many values it can take."""
        positions = accumulate((len(part.names) for part in self.parts), initial=0)
        encodings = {at: part for at, part in zip(positions, self.parts, strict=False) if isinstance(part, Encoding)}
        return {at: len(part.levels) + 1 for at, part in encodings.items() if part.as_index}

    @property
    def row_bytes(self) -> int:
        """About the most that a vector takes: 8 bytes an element if it is dense, or 12 for each that is not 0."""
        filled = len(self.names) if self.components else sum(part.feature.size for part in self.parts)
        return VECTOR_BYTES + min(8 * len(self.names), 12 * filled)

    def transform(self, frame: DataFrame, output: str) -> DataFrame:
        """The frame with the vector added as `output`, sparse where that is smaller. Starts no job."""
        parts = _by_column(self.parts)
        inputs = [f"{output}_part{index}" for index in range(len(parts))]
        assembled = f"{output}_assembled"
        assembler = VectorAssembler(inputCols=inputs, outputCol=assembled, handleInvalid="keep")
        frame = assembler.transform(self._with_parts(frame, dict(zip(inputs, parts, strict=True))))
        vector = F.col(assembled)
        if self.components and self.centre:
            vector = array_to_vector(_projected(vector_to_array(vector), self.centre, self.components))
        # The assembler's metadata is replaced, because it would make trees treat 0/1 elements as categories.
        described = vector.alias(output, metadata=vector_metadata(len(self.names), self.categories))
        return frame.withColumn(output, described).drop(*inputs, assembled)

    @staticmethod
    def _with_parts(frame: DataFrame, parts: dict[str, Scaling | Encoding]) -> DataFrame:
        columns, encoded, arrays = [], [], {}
        for name, part in parts.items():
            if isinstance(part, Encoding) and part.as_index:
                columns.append(part.index().alias(name))
            elif isinstance(part, Encoding):
                nominal = {"ml_attr": {"type": "nominal", "num_vals": len(part.levels) + 1}}
                columns.append(part.index().alias(f"{name}_raw", metadata=nominal))
                encoded.append(name)
            elif part.feature.kind == "array":
                columns.append(_sized(array_to_vector(part.unscaled_array()), f"{name}_raw", part.feature.size))
                arrays[name] = Vectors.dense(part.factor)
            else:
                columns.append(part.number().alias(name))
        frame = frame.select("*", *columns)
        if encoded:
            # With the sizes in the metadata, fitting reads no rows.
            encoder = OneHotEncoder(inputCols=[f"{name}_raw" for name in encoded], outputCols=encoded)
            frame = encoder.fit(frame).transform(frame)
        for name, factor in arrays.items():
            frame = ElementwiseProduct(scalingVec=factor, inputCol=f"{name}_raw", outputCol=name).transform(frame)
            frame = frame.withColumn(name, _sized(F.col(name), name, len(factor)))
        return frame.drop(*(f"{name}_raw" for name in [*encoded, *arrays]))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_dict(saved: dict[str, Any]) -> Preparation:
        parts = [
            (Encoding if "levels" in part else Scaling)(**part | {"feature": Feature(**part["feature"])})
            for part in saved["parts"]
        ]
        return Preparation(parts, saved["centre"], saved["components"])


def _by_column(parts: list[Scaling | Encoding]) -> list[Scaling | Encoding]:
    """One part for each of the frame's columns: the numbers that share an array are scaled as that array."""
    packed = [part for part in parts if isinstance(part, Scaling) and part.feature.slot is not None]
    if not packed:
        return parts
    together = Scaling(
        Feature(PACKED, PACKED, "array", len(packed)),
        fill=[part.fill[0] for part in packed],
        shift=[part.shift[0] for part in packed],
        factor=[part.factor[0] for part in packed],
        low=[limit for part in packed for limit in part.low or ()] or None,
        high=[limit for part in packed for limit in part.high or ()] or None,
        step=[part.step[0] if part.step else 0.0 for part in packed] if any(part.step for part in packed) else None,
        huge=packed[0].huge,
    )
    return [together, *parts[len(packed) :]]


def _rounded(value: Column, step: Column) -> Column:
    return F.coalesce(F.rint(F.try_divide(value, step)) * step, value)


def _at_most(value: Column, high: Column) -> Column:
    """Unlike `least`, this keeps a NaN, which Spark sorts above every number."""
    return -F.greatest(-value, -high)


def _constants(values: list[float]) -> Column:
    """An array literal. `lit` would make a call to the JVM for each element."""
    return F.split(F.lit(" ".join(map(repr, values))), " ").cast("array<double>")


def _sized(vector: Column, name: str, size: int) -> Column:
    """The vector with its size in the metadata, so that no stage has to read a row to find it."""
    return vector.alias(name, metadata=vector_metadata(size))


def _projected(values: Column, centre: list[float], components: list[list[float]]) -> Column:
    origin, axes = np.array(centre), np.array(components).T
    return in_numpy(lambda rows: (rows - origin) @ axes, values, "array<double>")
