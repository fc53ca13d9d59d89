"""Cut the columns that `discover` searches into a few bands each, and write a range of bands as SQL.

The edges come from a sample. They only decide which conditions are tried, and every row is then counted.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame, types as T

from sparkeval.counts.rows import sample_of
from sparkeval.errors import InputError
from sparkeval.metrics.counts import Floats
from sparkeval.spark.columns import find, path_in_sql

MOST_COLUMNS = 200
NUMBER_BANDS, MOST_LEVELS = 20, 100
SAMPLED_ROWS = 50_000
DAY = 86_400
# The times that a literal can hold.
FIRST_SECOND, LAST_SECOND = (datetime(*day, tzinfo=UTC).timestamp() for day in ((1, 1, 1), (9999, 12, 31)))

type Kind = Literal["number", "integer", "date", "timestamp", "timestamp_ntz", "text", "boolean"]

KINDS: dict[Kind, type[T.DataType]] = {
    "integer": T.IntegralType,
    "number": T.FractionalType,
    "date": T.DateType,
    "timestamp": T.TimestampType,
    "timestamp_ntz": T.TimestampNTZType,
    "text": T.StringType,
    "boolean": T.BooleanType,
}


class SearchedColumn(NamedTuple):
    """`column` is its internal name, and `sql` its name in a condition."""

    column: str
    sql: str
    kind: Kind


def searched_columns(frame: DataFrame, names: Sequence[str], strict: bool) -> dict[SearchedColumn, Column]:
    """The columns to select. One that has no single value per row is an error if `strict`, and else is passed over."""
    found: dict[SearchedColumn, Column] = {}
    for name in names:
        values, field = find(frame, name)
        if kind := next((kind for kind, types in KINDS.items() if isinstance(field.dataType, types)), None):
            searched = SearchedColumn(f"searched{len(found)}", path_in_sql(frame, name), kind)
            found[searched] = (values.cast("double") if kind == "number" else values).alias(searched.column)
        elif strict:
            kind_given = field.dataType.simpleString()
            raise InputError(f"discover searches numbers, text, booleans and times, but {name!r} is {kind_given}.")
    if not 0 < len(found) <= MOST_COLUMNS:
        raise InputError(f"discover searches from 1 to {MOST_COLUMNS} columns, not {len(found):,}. Name some.")
    return found


@dataclass(frozen=True)
class Bands:
    """A column's bands: between its `edges` if it is ordered, and else one for each of its `levels`.

    The last band is for NULL. A category has one more before it, for the values that are too rare to be searched.
    """

    searched: SearchedColumn
    edges: Sequence[float] = ()
    levels: Sequence[object] | None = None

    @property
    def size(self) -> int:
        return len(self.edges if self.levels is None else self.levels) + 2

    def ranges(self) -> NDArray[np.intp]:
        """Every range of bands that a condition can ask for, as a row of starts and a row of ends."""
        null = self.size - 1
        if self.levels is not None:
            return np.array([(band, band + 1) for band in (*range(len(self.levels)), null)]).T
        return np.column_stack([np.array(np.triu_indices(null + 1, 1)), (null, null + 1)])

    def of(self, values: pa.ChunkedArray) -> NDArray[np.uint8]:
        if self.levels is not None:
            found = pc.index_in(values, pa.array(self.levels, values.type)).fill_null(len(self.levels))
            bands = np.asarray(found.to_numpy(), np.uint8)
        else:
            # As in Spark, NaN is above every number.
            numbers, bands = _numbers(values), np.full(len(values), len(self.edges), np.uint8)
            for edge in self.edges:
                bands -= (numbers < edge).view(np.uint8)
        return np.where(values.is_null().to_numpy(), np.uint8(self.size - 1), bands) if values.null_count else bands

    def sql(self, start: int, end: int) -> str:
        """The condition that selects the rows in these bands."""
        name = self.searched.sql
        if start == self.size - 1:
            return f"{name} IS NULL"
        if self.levels is not None:
            return f"{name} = {_literal(self.levels[start], self.searched.kind)}"
        low, high = [None, *self.edges][start], [*self.edges, None][end - 1]
        if self.searched.kind == "integer" and low is not None and high == low + 1:
            return f"{name} = {_literal(low, 'integer')}"
        limits = [(sign, edge) for sign, edge in ((">=", low), ("<", high)) if edge is not None]
        parts = [f"{name} {sign} {_literal(edge, self.searched.kind)}" for sign, edge in limits]
        return " AND ".join(parts) or f"{name} IS NOT NULL"


def bands_of(frame: DataFrame, columns: Sequence[SearchedColumn], needs_spark: str | None) -> list[Bands]:
    """Bands with about equal numbers of rows and round edges, or a category's commonest values."""
    rate = min(SAMPLED_ROWS / max(frame.count(), 1), 1)
    sample = sample_of(frame.select(*(each.column for each in columns)), rate, needs_spark).rows
    return [_bands(each, sample[each.column].drop_null()) for each in columns]


def banded(bands: Sequence[Bands], table: pa.Table) -> NDArray[np.uint8]:
    """The rows' bands, with a row of the result for each column."""
    return np.array([each.of(table[each.searched.column]) for each in bands])


def _bands(searched: SearchedColumn, sample: pa.ChunkedArray) -> Bands:
    if searched.kind in ("text", "boolean"):
        counts = pa.table(sample.value_counts()).sort_by([("counts", "descending"), ("values", "ascending")])
        return Bands(searched, levels=counts["values"][:MOST_LEVELS].to_pylist())
    numbers = np.sort(_numbers(sample))
    numbers = numbers[np.isfinite(numbers)]
    if searched.kind not in ("number", "integer"):
        numbers = np.floor(numbers).clip(FIRST_SECOND, LAST_SECOND)
    if len(distinct := np.unique(numbers)) <= NUMBER_BANDS:
        return Bands(searched, distinct[1:].tolist())
    # An edge may move by a fifth of a band to become a round number. One above a heavy tie sets that value apart.
    at = np.arange(1, NUMBER_BANDS) / NUMBER_BANDS
    low, high = (numbers[((at + shift / NUMBER_BANDS) * (len(numbers) - 1)).astype(int)] for shift in (-0.2, 0.2))
    tied = np.unique(low[:-1][low[:-1] == high[1:]])
    above_ties = distinct[np.minimum(distinct.searchsorted(tied, "right"), len(distinct) - 1)]
    spans = [*zip(low.tolist(), high.tolist(), strict=True), *((each, each) for each in above_ties.tolist())]
    edges = sorted({_roundest(*span, searched.kind) for span in spans})
    return Bands(searched, [edge for edge in edges if edge > numbers[0]])


def _roundest(low: float, high: float, kind: Kind) -> float:
    """The number from `low` to `high` that is shortest to write."""
    if kind not in ("number", "integer"):
        return next((at for step in (DAY, 3_600, 60) if (at := high // step * step) >= low), high)
    if low <= 0 <= high:
        return 0.0
    return next(
        at for digits in count() if low <= (at := float(f"{low / 2 + high / 2:.{digits}e}")) <= high or digits > 17
    )


def _numbers(values: pa.ChunkedArray) -> Floats:
    """The values as doubles, with dates and times in seconds."""
    if pa.types.is_temporal(values.type):
        return np.asarray(values.to_numpy().astype("datetime64[us]").astype(np.int64) / 1e6)
    return np.asarray(values.to_numpy(), np.float64)


def _literal(value: object, kind: Kind) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        # A session could put a variable's value in place of `${...}`.
        return "'" + re.sub(r"(['\\])", r"\\\1", value).replace("${", r"\u0024{") + "'"
    assert isinstance(value, int | float)
    if kind in ("number", "integer"):
        return str(math.ceil(value)) if kind == "integer" else repr(value).removesuffix(".0")
    moment = datetime.fromtimestamp(value, UTC).replace(tzinfo=None)
    return f"DATE '{moment.date()}'" if kind == "date" else f"{kind.upper()} '{moment}{'Z' * (kind == 'timestamp')}'"
