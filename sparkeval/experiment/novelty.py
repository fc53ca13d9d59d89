"""Warn when the rows to score are unlike any that a model was trained on."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame, functions as F

from sparkeval.dataset.matching import as_in_training
from sparkeval.ml.features.steps import Feature
from sparkeval.progress import log

# A feature is reported if it is strange in this share of the rows.
LEAST_SHARE = 0.1
# Spark takes long to plan more aggregates than this.
MOST_CHECKED = 200


def warn_of_novelty(frame: DataFrame, levels: Mapping[Feature, Sequence[str]], stats: pd.DataFrame) -> None:
    """Scan the features once. `levels` has each one's encoded values, and `stats` is the run's `feature_stats`."""
    single = dict([(each, known) for each, known in levels.items() if each.kind != "array"][:MOST_CHECKED])
    tests = dict(_tests(as_in_training(frame, single), single, stats.set_index("feature")))
    if not tests:
        return
    shares = frame.agg(*tests.values()).collect()[0]
    for what, share in zip(tests, shares, strict=True):
        if (share or 0) >= LEAST_SHARE:
            log.warning("In %s of these rows, %s. Their scores may be wrong.", f"{share:.0%}", what)


def _tests(
    values: Mapping[Feature, Column], levels: Mapping[Feature, Sequence[str]], stats: pd.DataFrame
) -> Iterator[tuple[str, Column]]:
    """What may be strange, with its share of the rows. Far outside is by half of the training range's width."""
    for feature, value in ((each, value) for each, value in values.items() if each.name in stats.index):
        least, greatest, categories = stats.loc[[feature.name], ["min", "max", "categories"]].to_numpy(float)[0]
        if feature.kind == "number" and least < greatest:
            margin, known = (greatest - least) / 2, f"{least:.6g} to {greatest:.6g}"
            outside = ~value.between(float(least - margin), float(greatest + margin)) & ~F.isnan(value)
            yield f"{feature.name!r} is far outside its range in training, which was {known}", _share(outside)
        elif feature.kind == "category" and levels[feature] and categories - len(levels[feature]) <= 1:
            # Of two values only one is encoded, so it takes two others to show that one is new. With more that were
            # too rare to be encoded, there is no telling.
            other = F.when(~value.isin(*levels[feature]), F.xxhash64(value))
            has_new = F.lit(categories == len(levels[feature])) | (F.min(other) < F.max(other))
            what = (
                "has unseen values"
                if categories == len(levels[feature])
                else "has its commonest value or unseen values"
            )
            yield f"{feature.name!r} {what}", F.when(has_new, _share(other.isNotNull()))


def _share(condition: Column) -> Column:
    return F.count_if(condition) / F.greatest(F.count("*"), F.lit(1))
