"""What the training rows say against a feature: it is constant, an identifier, numbers as text, or a leak."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame

from sparkeval.errors import InputError, listed
from sparkeval.experiment.config import Config
from sparkeval.experiment.rows import LABEL, Rows
from sparkeval.ml.preparation import Feature
from sparkeval.ml.preparation.summary import Levels, Summary, summarise

# The first rows, which are in a random order, are enough to recognise an identifier or a leak.
JUDGED_ROWS, JUDGED_CELLS = 20_000, 2_000_000
# With fewer rows than this, having no two values alike says nothing.
FEWEST_TO_JUDGE = 20
NEARLY_ALL = 0.95
MOSTLY = 0.8
MANY_IDS = 100
FEW_CODES = 10
GIVEN_AWAY = 0.98

ID_WORD = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_])|[a-z](ID|Id)$")
SERIAL_WORD = re.compile(r"(?i:(?<![aeioubp])id|(^|[\W_])(no|nr|number|code))$|[a-z](No|Number|Code)$")
FIRST_UNNAMED = re.compile(r"(?i)_?(c|col|column|unnamed:?)[ _]?0*[01]")


@dataclass(frozen=True)
class Verdicts:
    """By feature name: why it is left out, or what to beware of in one that is kept."""

    left_out: dict[str, str]
    cautions: dict[str, str]


def screen(rows: Rows, summary: Summary, config: Config, dates: set[str]) -> Verdicts:
    """Judge every feature on the training rows. One that the config names is never taken for an identifier."""
    scalars = [feature.column for feature in rows.features if feature.kind != "array"]
    limit = min(JUDGED_ROWS, JUDGED_CELLS // (len(scalars) + 1))
    sample = rows.training.select(LABEL, *scalars).limit(limit).toArrow().to_pandas()
    categories = {name.casefold() for name in config.data.categories}
    vouched = categories | {name.casefold() for name in [*config.data.numbers, *dates]}
    verdicts = Verdicts({}, {})
    for feature in rows.features:
        if reason := _uselessness(feature, summary):
            verdicts.left_out[feature.name] = reason
        if reason or feature.kind == "array":
            continue
        levels, values = summary.levels.get(feature.column), sample[feature.column]
        numeric = levels is not None and feature.name.casefold() not in categories and _numeric(feature, levels)
        if numeric:
            _refuse_unless_whole(rows.frame, feature)
        asked = config.data.features or feature.name.casefold() in vouched
        if not asked and (reason := _identifies(feature, values, summary, rows.train_rows + rows.test_rows)):
            verdicts.left_out[feature.name] = f"it looks like an identifier ({reason}); name it in `features` to use it"
        elif _gives_label_away(values, sample[LABEL]):
            verdicts.cautions[feature.name] = "alone gives the label away; exclude it if it is not known in advance"
        elif numeric:
            verdicts.cautions[feature.name] = (
                "holds whole numbers as text, so it is one-hot encoded; name it in `numbers` or `categories`"
            )
        elif levels and len(levels.counts) > (most := config.features.max_categories):
            verdicts.cautions[feature.name] = f"has over {most:,} values; the rarer ones are pooled (max_categories)"
    return verdicts


def _uselessness(feature: Feature, summary: Summary) -> str | None:
    """Why the training rows can teach nothing about it, if so."""
    if feature.kind == "category":
        levels = summary.levels[feature.column]
        values, varies = len(levels.counts), len(levels.counts) + bool(levels.missing) > 1
    else:
        elements = summary.numbers[feature.column]
        values, varies = sum(len(each.values) for each in elements), any(each.std for each in elements)
        varies |= feature.kind == "number" and elements[0].is_flag
    return "it is empty" if not values else None if varies else "it is constant"


def _identifies(feature: Feature, sample: "pd.Series[Any]", summary: Summary, rows: int) -> str | None:
    """Why it looks like an identifier, if so. `sample` is its value in some training rows; `rows` counts all rows."""
    present = sample.dropna()
    distinct = present.nunique()
    if len(present) < FEWEST_TO_JUDGE or (feature.kind == "number" and (present % 1 != 0).any()):
        return None
    if ID_WORD.search(feature.name) and distinct > min(MANY_IDS, len(present) / 2):
        return "its name says so"
    if feature.kind == "category":
        single = (summary.levels[feature.column].counts == 1).mean() >= MOSTLY
        return "nearly every row has its own value" if single and distinct >= NEARLY_ALL * len(present) else None
    if distinct < len(present):
        return None
    if SERIAL_WORD.search(feature.name):
        return "its name says so"
    numbers = summary.numbers[feature.column][0]
    span = numbers.greatest - numbers.least + 1
    # Measurements this close together would have repeated ten times over.
    if distinct**2 > 20 * span or NEARLY_ALL * rows <= span <= rows:
        return "it numbers the rows"
    unlike_a_size = len(f"{numbers.greatest:.0f}") - len(f"{numbers.least:.0f}") not in (1, 2)
    if unlike_a_size and FIRST_UNNAMED.fullmatch(feature.name):
        return "it is an unnamed first column of whole numbers, all different"
    return None


def _numeric(feature: Feature, levels: Levels) -> bool:
    """Whether a text column is really numbers, whose order one-hot encoding would throw away."""
    values = _parsed(levels)
    coded = ID_WORD.search(feature.name) or values.index.astype(str).str.match(r"0\d").any()
    return bool(not coded and values.count() > FEW_CODES and values.notna().mean() >= MOSTLY)


def _refuse_unless_whole(frame: DataFrame, feature: Feature) -> None:
    """Raise InputError for numbers as text, unless they are all whole, and so may be codes."""
    # The one word that made it text may be in a test row.
    everywhere = summarise(frame, [feature]).levels[feature.column]
    values = _parsed(everywhere)
    words = everywhere.counts[values.isna()]
    if len(words) or (values % 1).any():
        but = f"but for {listed(words.index)} in {words.sum():,} of its rows" if len(words) else "stored as text"
        raise InputError(
            f"The column {feature.name!r} holds numbers, {but}. Under [data], name it in `numbers` to read it as "
            "numbers (any words count as missing), or in `categories` or `exclude`."
        )


def _parsed(levels: Levels) -> "pd.Series[float]":
    return pd.to_numeric(levels.counts.index.to_series().astype(str).str.strip(), errors="coerce")


def _gives_label_away(sample: "pd.Series[Any]", labels: "pd.Series[float]") -> bool:
    """Whether, in the feature's order, nearly every row of every class lies beside one of its own class."""
    ordered = labels[sample.sort_values(kind="stable").index]
    beside_its_own = (ordered == ordered.shift(1)) | (ordered == ordered.shift(-1))
    return len(sample) >= FEWEST_TO_JUDGE and bool(beside_its_own.groupby(ordered).mean().mean() >= GIVEN_AWAY)
