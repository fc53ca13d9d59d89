"""Slices: their columns, their names in the tables, and which are worst."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, DataType, IntegralType

from sparkeval.columns import find
from sparkeval.counts import Key
from sparkeval.errors import InputError
from sparkeval.metrics import Metric

WORST_KEPT = 10
# A slice is ranked only on enough rows, and on an interval that rules out at least half of the metric's range.
FEWEST_RANKED_ROWS, WIDEST_RANKED_INTERVAL = 20, 0.5


def slice_columns(frame: DataFrame, by: Sequence[str | Sequence[str]]) -> dict[str, Column]:
    """The column for each name or SQL expression in `by`. Raises InputError for one that is neither."""
    texts = (text for slicing in by for text in ([slicing] if isinstance(slicing, str) else slicing))
    return {text: as_key(*_resolved(frame, text)) for text in dict.fromkeys(texts)}


def as_key(values: Column, data_type: DataType) -> Column:
    """Integers and booleans reach the engine as they are, which is quicker than as text."""
    return values if isinstance(data_type, IntegralType | BooleanType) else values.cast("string")


def _resolved(frame: DataFrame, text: str) -> tuple[Column, DataType]:
    try:
        values, field = find(frame, text)
    except InputError as not_a_column:
        try:
            # A filter takes only what has one value per row: no aggregate, window or generator.
            _ = frame.where(F.expr(text).isNull()).schema
            return F.expr(text), frame.select(F.expr(text)).schema[0].dataType
        except AnalysisException as error:
            if text.isidentifier():
                raise not_a_column from None
            cause = str(error).strip().splitlines()[0].split(" SQLSTATE")[0]
            raise InputError(f"Cannot slice by {text!r}, which is no column or SQL expression: {cause}") from None
    return values, field.dataType


def slice_names(slicing: tuple[str, ...], keys: Sequence[Key]) -> pd.DataFrame:
    """The `slice_by` and `slice` columns, one row per key."""
    return pd.DataFrame({"slice_by": _name(slicing), "slice": pd.Series([_name(key) for key in keys], dtype=object)})


def _name(parts: Key) -> str | None:
    return parts[0] if len(parts) == 1 else json.dumps(parts, ensure_ascii=False, separators=(",", ":"))


def worst_slices(slices: pd.DataFrame, overall: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """One model's slices that are worse than the whole, in order of the best that their intervals allow."""
    rows = slices.loc[slices["metric"] == "rows", "value"].to_numpy()
    whole = overall.loc[overall["metric"] == metric.name, "value"].iloc[0]
    own = slices[slices["metric"] == metric.name].assign(rows=rows, overall=whole)
    widest = WIDEST_RANKED_INTERVAL * np.ptp(metric.bounds)
    sure = (own["rows"] >= FEWEST_RANKED_ROWS) & (own["upper"] - own["lower"] < widest)
    worse = own[sure & (metric.direction * (own["value"] - whole) < 0)]
    hope = metric.direction * worse["upper" if metric.direction > 0 else "lower"].to_numpy()
    worst: pd.DataFrame = worse.iloc[np.argsort(hope, kind="stable")[:WORST_KEPT]].drop(columns="note")
    return worst.assign(rank=np.arange(1, len(worst) + 1))
