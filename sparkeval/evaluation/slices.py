"""Resolve the columns and expressions to slice by, and name the slices in result tables."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, functions as F
from pyspark.sql.types import BooleanType, DataType, IntegralType

from sparkeval.counts.plan import Key
from sparkeval.errors import InputError, listed
from sparkeval.evaluation.bands import SearchedColumn, searched_columns
from sparkeval.spark.causes import causes
from sparkeval.spark.columns import as_text, find
from sparkeval.spark.sql import split_sql

ALIASED = re.compile(r"(?is)(.*\S)\s+AS\s+(?:(\w+)|`((?:[^`]|``)+)`)\s*")


class Slices(NamedTuple):
    """`columns` maps each user-facing name to its internal column. A slicing is one name, or several crossed.

    `fair` maps the names whose groups are compared to their reference groups, where None is the largest. `searched` has
    the columns for `discover`.
    """

    columns: Mapping[str, str] = {}
    slicings: Sequence[tuple[str, ...]] = ()
    fair: Mapping[str, object] = {}
    searched: Sequence[SearchedColumn] = ()

    @property
    def counted(self) -> list[tuple[str, ...]]:
        """The slicings, and then those that only `fair` needs."""
        return list(dict.fromkeys([*self.slicings, *((name,) for name in self.fair)]))

    def too_many(self, most: int) -> InputError:
        return InputError(
            f"Slicing by {listed(self.columns)} gives more than {most:,} slices, the limit for these models. "
            "Slice by fewer columns or by bands, such as 'floor(age / 10)'."
        )


class AskedSlices(NamedTuple):
    """The user's `by`, `fair` and `discover`. `discover` is True for every column that has no other role."""

    by: Sequence[Sequence[str]] = ()
    fair: Mapping[str, object] = {}
    discover: Sequence[str] | bool = False


def resolve_slices(
    frame: DataFrame, asked: AskedSlices, with_role: Sequence[str | None]
) -> tuple[Slices, list[Column]]:
    """The slices that are asked for, and the columns to select for them. `with_role` starts with the label.

    Each text in `by` is a column, an SQL expression with or without an alias, or several of those with commas between
    them. Raises InputError for any other text, or for two with the same name.
    """
    crossed = [[part for text in texts for part in _parts(frame, text)] for texts in asked.by]
    names, columns, selected = {}, dict[str, str](), []
    for text in dict.fromkeys([*(part for parts in crossed for part in parts), *asked.fair]):
        names[text], values, data_type = _resolved(frame, text)
        if names[text] in columns:
            raise InputError(f"Two slicings are both named {names[text]!r}. Give one of them another name with AS.")
        columns[names[text]] = f"slice{len(columns)}"
        selected.append(as_key(values, data_type).alias(columns[names[text]]))
    slicings = list(dict.fromkeys(tuple(names[part] for part in parts) for parts in crossed))
    fair, searched = {names[text]: given for text, given in asked.fair.items()}, _searched(frame, asked, with_role)
    return Slices(columns, slicings, fair, list(searched)), [*selected, *searched.values()]


def as_key(values: Column, data_type: DataType) -> Column:
    """Integers and booleans reach the engine faster as they are than as text."""
    return values if isinstance(data_type, IntegralType | BooleanType) else as_text(values, data_type)


def _searched(frame: DataFrame, asked: AskedSlices, with_role: Sequence[str | None]) -> dict[SearchedColumn, Column]:
    roles = [(name or "").casefold() for name in with_role]
    if asked.discover is True:
        return searched_columns(frame, [name for name in frame.columns if name.casefold() not in roles], strict=False)
    if not asked.discover:
        return {}
    if roles[0] in map(str.casefold, asked.discover):
        raise InputError(f"discover cannot search the label {with_role[0]!r}. Its classes' errors are in the metrics.")
    return searched_columns(frame, list({name.casefold(): name for name in asked.discover}.values()), strict=True)


def _parts(frame: DataFrame, text: str) -> list[str]:
    is_column = text.casefold() in map(str.casefold, frame.columns)
    return [text] if is_column else [part.strip() for part in split_sql(text, ",")]


def _resolved(frame: DataFrame, text: str) -> tuple[str, Column, DataType]:
    try:
        values, field = find(frame, text)
    except InputError as not_a_column:
        aliased = ALIASED.fullmatch(text)
        expression, name = (aliased[1], aliased[2] or aliased[3].replace("``", "`")) if aliased else (text, text)
        try:
            # A filter rejects aggregates, windows and generators, which do not give one value per row.
            _ = frame.where(F.expr(expression).isNull()).schema
            return name, F.expr(expression), frame.select(F.expr(expression)).schema[0].dataType
        except AnalysisException as error:
            if text.isidentifier():
                raise not_a_column from None
            cause = causes(error)[0].line
            raise InputError(f"Cannot slice by {text!r}, which is no column or SQL expression: {cause}") from None
    return text, values, field.dataType


def slice_names(slicing: tuple[str, ...], keys: Sequence[Key]) -> pd.DataFrame:
    """The `slice_by` and `slice` columns, one row per key."""
    return pd.DataFrame({"slice_by": _name(slicing), "slice": pd.Series([_name(key) for key in keys], dtype=object)})


def _name(parts: Key) -> str | None:
    return parts[0] if len(parts) == 1 else json.dumps(parts, ensure_ascii=False, separators=(",", ":"))
