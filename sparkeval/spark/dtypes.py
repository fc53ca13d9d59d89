"""Convert any pandas or Arrow column to a type that Spark supports, or to text where there is none."""

import numbers
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.core.arrays.arrow.extension_types import ArrowIntervalType, ArrowPeriodType  # type: ignore[import-not-found]
from pyspark.ml.linalg import Vector

UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)
MOST_DIGITS = 38
NO_FRACTION = r"\.0+$"
# Arrow's type for each of these SQL types.
INTEGERS = {"tinyint": pa.int8(), "smallint": pa.int16(), "int": pa.int32(), "bigint": pa.int64()}
FLOATS = {"float": pa.float32(), "double": pa.float64()}
TIMES = {"date": pa.date32(), "timestamp": pa.timestamp("us", "UTC"), "timestamp_ntz": pa.timestamp("us")}
SCALAR_TYPES = INTEGERS | FLOATS | TIMES | {"boolean": pa.bool_(), "string": pa.string()}
WIDER = {
    pa.uint8(): pa.int64(),
    pa.uint16(): pa.int64(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
}


def arrow_column(values: pd.Series[Any]) -> pa.ChunkedArray:
    """Convert a pandas column to Arrow, in a type that Spark supports and with null for NaN."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        return arrow_column(values.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if isinstance(values.dtype, pd.SparseDtype):
        values = pd.Series(np.asarray(values))
    array = _infer_array(values.astype(float) if values.dtype == np.longdouble else values)
    if pa.types.is_null(array.type):
        return pa.chunked_array([array.cast(pa.float64())])
    if array.type == pa.uint64():
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.int64())
    chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    return pa.chunked_array([in_spark_type(chunk) for chunk in chunks or [pa.nulls(0, array.type)]])


def in_spark_type(array: pa.Array) -> pa.Array:
    """Cast to a type that Spark supports. Times are cut to microseconds, and fractions over 38 digits to doubles."""
    kind = array.type
    if is_shown_as_text(kind):
        # With a NULL among them, pandas would turn the whole numbers of intervals into doubles.
        texts = _as_text(array.drop_null().to_pandas())
        return pc.replace_with_mask(pa.nulls(len(array), pa.string()), array.is_valid(), texts)
    if isinstance(kind, pa.BaseExtensionType):
        return in_spark_type(array.storage)
    if pa.types.is_dictionary(kind):
        return in_spark_type(array.dictionary).take(array.indices)
    if pa.types.is_nested(kind):
        return _nested(array)
    if pa.types.is_time(kind):
        text = array.cast(pa.time64("us"), safe=False).cast(pa.string())
        return pc.replace_substring_regex(text, NO_FRACTION, "")
    if pa.types.is_duration(kind):
        return array.cast(pa.duration("us"), safe=kind.unit != "ns")
    if pa.types.is_timestamp(kind):
        return array.cast(pa.timestamp("us", kind.tz), safe=kind.unit != "ns")
    if pa.types.is_decimal(kind):
        digits = max(kind.precision - min(kind.scale, 0), kind.scale)
        if digits <= MOST_DIGITS:
            return array.cast(pa.decimal128(digits, max(kind.scale, 0)))
        return array.cast(pa.string()).cast(pa.float64() if kind.scale > 0 else pa.string())
    return array.cast(WIDER.get(kind, kind))


def is_shown_as_text(kind: pa.DataType) -> bool:
    """True for intervals, periods and UUIDs. Their stored numbers mean nothing alone, so pandas' text is used."""
    return isinstance(kind, ArrowIntervalType | ArrowPeriodType) or getattr(kind, "extension_name", "") == "arrow.uuid"


def _nested(array: pa.Array) -> pa.Array:
    kind, missing = array.type, array.is_null()
    if pa.types.is_struct(kind) and kind.num_fields:
        names = [field.name for field in kind]
        return pa.StructArray.from_arrays([in_spark_type(each) for each in array.flatten()], names, mask=missing)
    if pa.types.is_struct(kind) or pa.types.is_union(kind):
        return _as_text(pd.Series(array.to_pylist(), dtype=object))
    if pa.types.is_map(kind):
        copy = pa.concat_arrays([array])
        return pa.MapArray.from_arrays(copy.offsets, in_spark_type(copy.keys), in_spark_type(copy.items), mask=missing)
    ends = np.append(0, np.cumsum(pc.list_value_length(array).fill_null(0)))
    return pa.ListArray.from_arrays(pa.array(ends, pa.int32()), in_spark_type(array.flatten()), mask=missing)


def _infer_array(values: pd.Series[Any]) -> pa.Array | pa.ChunkedArray:
    with suppress(*UNCONVERTIBLE):
        array = pa.array(values, from_pandas=True)
        # If the first value is a date, Arrow infers a date column and drops the time of day from later values.
        if array.type == pa.date32() and values.dtype == object and any(isinstance(each, datetime) for each in values):
            return pa.array(pd.to_datetime(values, utc=True))
        return array
    cells = [None if missing else _to_builtin(cell) for cell, missing in zip(values, values.isna(), strict=True)]
    all_integers = all(isinstance(cell, int | None) for cell in cells)
    with suppress(*UNCONVERTIBLE):
        return pa.array(cells, pa.decimal128(MOST_DIGITS) if all_integers else None, from_pandas=True)
    return _as_text(values)


def _to_builtin(cell: object) -> object:
    """Convert a cell to Python types that Arrow accepts. A mapping becomes a struct, so its keys become text."""
    if isinstance(cell, Mapping):
        return {str(key): _to_builtin(value) for key, value in cell.items()}
    if isinstance(cell, Vector):
        return cell.toArray().tolist()
    if isinstance(cell, list | tuple | np.ndarray):
        return [_to_builtin(each) for each in cell]
    return cell.item() if isinstance(cell, np.generic) and isinstance(cell, numbers.Real) else cell


def _as_text(values: pd.Series[Any]) -> pa.Array:
    return pa.array([str(cell) for cell in values], pa.string(), mask=values.isna().to_numpy())
