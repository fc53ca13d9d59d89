"""Learn a preparation from training rows. Labels play no part."""

from collections.abc import Sequence

import numpy as np
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkeval.errors import InputError
from sparkeval.ml.preparation.moments import array_moments
from sparkeval.ml.preparation.steps import Feature, FeatureSteps
from sparkeval.ml.preparation.summary import Levels, Numbers, Summary, summarise
from sparkeval.ml.preparation.transform import Encoding, Preparation, Scaling

MOST_ELEMENTS = 50_000
MOST_CORRELATED = 4_096


def fit_preparation(
    frame: DataFrame, features: Sequence[Feature], steps: FeatureSteps, summary: Summary | None = None
) -> Preparation:
    """Learn every step but selection from the frame's rows. Given their `summary`, only PCA reads them.

    Raises InputError if the vector would be too long, or shorter than the components asked for.
    """
    summary = summary or summarise(frame, features)
    scaled = {part.feature: part for part in scalings(features, steps, summary)}
    parts = [scaled.get(feature) or _encoding(feature, steps, summary.levels[feature.column]) for feature in features]
    preparation = Preparation(parts)
    size = len(preparation.names)
    limit = MOST_CORRELATED if steps.pca or steps.select else MOST_ELEMENTS
    if size > limit:
        raise InputError(
            f"The features come to {size:,} numbers a row, and the limit is {MOST_ELEMENTS:,} ({MOST_CORRELATED:,} "
            "with pca or select). Exclude some, or lower max_categories."
        )
    if not steps.pca:
        return preparation
    if steps.pca > size:
        raise InputError(f"pca = {steps.pca} asks for more components than the {size} features there are.")
    moments = array_moments(preparation.transform(frame, "_prepared"), vector_to_array(F.col("_prepared")))
    axes = np.linalg.eigh(moments.products).eigenvectors.T[::-1][: steps.pca]
    # An axis's sign is arbitrary; make its largest loading positive.
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1, keepdims=True), axis=1))
    return Preparation(parts, moments.mean.tolist(), axes.tolist())


def scalings(features: Sequence[Feature], steps: FeatureSteps, summary: Summary) -> list[Scaling]:
    """How each number and array is filled, clipped and scaled."""
    given = {feature: summary.numbers[feature.column] for feature in features if feature.kind != "category"}
    flags = {feature for feature, elements in given.items() if feature.kind == "number" and elements[0].is_flag}
    given |= {feature: [_with_blanks(given[feature][0])] for feature in flags}
    clip = steps.outliers == "clip"
    kept = {feature: [_clipped(each) if clip else each for each in elements] for feature, elements in given.items()}
    everything = [each for elements in kept.values() for each in elements]
    rows = max(sum(each.rows for each in everything), 1)
    mean = sum(each.mean * each.rows for each in everything) / rows
    std = (sum(each.squares + each.rows * (each.mean - mean) ** 2 for each in everything) / rows) ** 0.5

    def origin_and_unit(numbers: Numbers) -> tuple[float, float]:
        return {
            "standard": (numbers.mean, numbers.std),
            "minmax": (numbers.least, numbers.greatest - numbers.least) if numbers.rows else (0.0, 1.0),
            "global": (mean, std),
            "none": (0.0, 1.0),
        }[steps.scale]

    parts = []
    for feature, elements in kept.items():
        origins, units = zip(*map(origin_and_unit, elements), strict=True)
        # Centring would fill in a sparse array, and it changes no distance, tree or model with an intercept.
        sparse = feature.kind == "array" and sum(2 * each.zeros - each.rows for each in elements) > 0
        usual = [each.quantile(0.5) if steps.impute == "median" else each.mean for each in elements]
        part = Scaling(
            feature,
            fill=[given[feature][0].least] if feature in flags else usual,
            shift=[0.0] * feature.size if sparse and steps.scale != "minmax" else list(origins),
            factor=[1 / unit if unit else 1.0 for unit in units],
            low=[_limits(each)[0] for each in given[feature]] if clip else None,
            high=[_limits(each)[1] for each in given[feature]] if clip else None,
        )
        parts.append(part)
    return parts


def _with_blanks(flag: Numbers) -> Numbers:
    """A blank counts as 1 less than the flag's one value, since filling it with that value would erase the feature."""
    blank = flag.least - 1
    return flag.merge(Numbers(np.array([blank]), np.array([float(flag.missing)]), 0, blank, 0, blank, blank, True), 2)


def _limits(numbers: Numbers) -> tuple[float, float]:
    """Where half the values are equal the fences meet, and clipping to them would erase the feature."""
    low, high = numbers.fences
    return (numbers.least, numbers.greatest) if low == high and numbers.rows else (low, high)


def _clipped(numbers: Numbers) -> Numbers:
    return numbers.clipped(*_limits(numbers))


def _encoding(feature: Feature, steps: FeatureSteps, seen: Levels) -> Encoding:
    levels: list[str | None] = list(seen.counts.index[: steps.max_categories])
    if seen.missing:
        levels.append(None)
    # Of two values, one says it all. The commonest goes, so that a value never seen counts as the usual one.
    two = len(levels) == 2 and len(seen.counts) <= steps.max_categories
    drop = len(levels) > 1 and (two or steps.encode == "reference")
    return Encoding(feature, levels[1:] if drop else levels)
