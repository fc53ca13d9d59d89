"""The SQL types on which Spark and Arrow agree, and the stored types that both read as them."""

import re
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sparkeval.spark.dtypes import SCALAR_TYPES
from sparkeval.spark.plans import NeedsSpark

# An SQL array is a list with a column for each position. So all of its rows have one length, and none is NULL.
type Values = pa.Array | pa.Scalar | list[Values]

# Spark may move earlier times to another calendar, and it writes later years with a sign.
FIRST_DAY, LAST_DAY = date(1900, 1, 2), date(9999, 12, 31)


def arrow_type(sql_type: str) -> pa.DataType:
    """Raises NeedsSpark for any other type, such as a struct, or text with a collation."""
    if decimal := re.fullmatch(r"decimal\((\d+),(\d+)\)", sql_type):
        return pa.decimal128(int(decimal[1]), int(decimal[2]))
    if array := re.fullmatch(r"array<(\w+)>", sql_type):
        return pa.list_(arrow_type(array[1]))
    if sql_type not in SCALAR_TYPES:
        raise NeedsSpark(f"a value is of type {sql_type}")
    return SCALAR_TYPES[sql_type]


def constant(value: Any, kind: pa.DataType) -> Values:
    """A literal or a partition value, from the form in which Spark holds it."""
    if pa.types.is_list(kind):
        if value is None:
            raise NeedsSpark("an array is NULL")
        return [constant(each, kind.value_type) for each in value]
    if value is not None and (pa.types.is_decimal(kind) or pa.types.is_floating(kind)):
        value = Decimal(value) if pa.types.is_decimal(kind) else float(value)
    scalar = pa.scalar(value, kind)
    # A time beyond Python's years could not be sent to the workers. This raises OverflowError for it.
    scalar.as_py()
    return scalar


def read_as(stored: pa.Array, kind: pa.DataType) -> Values:
    """A file's column as the table's type. Raises NeedsSpark unless Spark would surely read the same values."""
    if pa.types.is_dictionary(stored.type):
        stored = stored.dictionary_decode()
    if pa.types.is_list(kind) and hasattr(stored, "value_lengths"):
        width = len(stored[0].values) if stored[0].is_valid else 0
        if stored.null_count or not width or not pc.all(pc.equal(pc.list_value_length(stored), width)).as_py():
            raise NeedsSpark("an array is NULL or empty, or its length varies")
        return [read_as(pc.list_element(stored, index), kind.value_type) for index in range(width)]
    if stored.type != kind:
        if not _widens(stored.type, kind):
            raise NeedsSpark(f"a file has {stored.type} for a column of {kind}")
        stored = stored.cast(kind)
    if pa.types.is_temporal(kind) and stored.null_count < len(stored):
        first, last = (pc.cast(each, pa.date32()).as_py() for each in pc.min_max(stored).values())
        if not FIRST_DAY <= first <= last <= LAST_DAY:
            raise NeedsSpark("a date is before 1900")
    return stored


def _widens(stored: Any, kind: Any) -> bool:
    if pa.types.is_integer(stored):
        is_wider = pa.types.is_signed_integer(kind) and kind.bit_width > stored.bit_width
        return bool(is_wider or (kind == pa.float64() and pa.types.is_signed_integer(stored) and stored.bit_width < 64))
    if pa.types.is_decimal(stored) and pa.types.is_decimal(kind):
        return bool(kind.precision - stored.precision >= kind.scale - stored.scale >= 0)
    if pa.types.is_timestamp(stored) and pa.types.is_timestamp(kind):
        return stored.unit in ("ms", "us") and (kind.tz is not None or stored.tz is None)
    is_text = stored in (pa.large_string(), pa.string_view()) and kind == pa.string()
    return is_text or (stored, kind) == (pa.float32(), pa.float64())
