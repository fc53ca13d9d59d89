"""Parquet, including the types that pandas and Arrow write but that Spark rejects or reads as bare numbers.

Spark reads the stored values, and column expressions convert them to the type that a pandas column would get.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyarrow.dataset import ParquetFileFormat
from pyspark.sql import Column, DataFrame, functions as F
from pyspark.sql.pandas.functions import arrow_udf
from pyspark.sql.pandas.types import from_arrow_schema

from sparkeval import storage
from sparkeval.errors import InputError
from sparkeval.sources.loading import load, union
from sparkeval.sources.locating import FILE_THREADS
from sparkeval.sources.options import ModelOptions, ReadOptions
from sparkeval.sources.source import Location, Source, unreadable
from sparkeval.spark.columns import column, nested_fields
from sparkeval.spark.dtypes import NO_FRACTION, WIDER, in_spark_type, is_shown_as_text
from sparkeval.spark.parallel import in_parallel

PARQUET = ParquetFileFormat(coerce_int96_timestamp_unit="us")
MICROSECONDS = {"s": 1_000_000, "ms": 1_000, "us": 1}
# The types that Spark itself uses for the numeric types that it lacks.
WIDENED = WIDER | {pa.uint8(): pa.int16(), pa.uint16(): pa.int32()}


class Decoding(NamedTuple):
    """The type to ask Spark for, and the function that converts it to the real values, if they need converting."""

    stored: pa.DataType
    decode: Callable[[Column], Column] | None = None


def read_parquet(location: Location, options: ReadOptions) -> Source:
    """Each file is read by its own schema. Raises InputError if one is damaged, or if their columns' types clash."""
    files = defaultdict(list)
    schemas = in_parallel(partial(_schema, storage.opener(location.files[0])), location.files, threads=FILE_THREADS)
    for file, schema in zip(location.files, schemas, strict=True):
        files[schema].append(file)
    raw = options.raw if isinstance(options, ModelOptions) else ()
    frames = [_read(location, group, schema, raw) for schema, group in files.items()]
    if len(frames) > 1:
        _refuse_clashes(location, frames)
    return Source(union(frames))


def _schema(open_file: Callable[[str], pa.NativeFile], file: str) -> pa.Schema:
    try:
        with open_file(file) as opened:
            return PARQUET.inspect(opened).remove_metadata()
    except OSError, pa.ArrowException:
        raise unreadable(file, "parquet") from None


def _read(location: Location, files: list[str], schema: pa.Schema, raw: Collection[str]) -> DataFrame:
    decodings = {field.name: _decoding(field.type, field.name.casefold(), raw) for field in schema}
    all_null = Decoding(pa.int32(), lambda _: F.lit(None))
    decodings |= {field.name: all_null for field in schema if field.type == pa.null()}
    decoded = {name: decode(column(name)) for name, (_, decode) in decodings.items() if decode}
    if not decoded:
        return load(location, files)
    stored = pa.schema({name: each.stored for name, each in decodings.items()})
    return load(location, files, from_arrow_schema(stored, prefer_timestamp_ntz=True)).withColumns(decoded)


def _decoding(kind: pa.DataType, name: str, raw: Collection[str]) -> Decoding:
    if isinstance(kind, pa.BaseExtensionType):
        inner = _decoding(kind.storage_type, name, raw)
        if not is_shown_as_text(kind) or name in raw or f"{name}.left" in raw or f"{name}.right" in raw:
            return inner
        return Decoding(_as_integers(kind.storage_type), partial(_as_text, kind))
    if pa.types.is_dictionary(kind):
        return _decoding(kind.value_type, name, raw)
    if pa.types.is_nested(kind):
        return _nested(kind, name, raw)
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return Decoding(pa.int64(), lambda count: F.timestamp_micros(_microseconds(count, "ns")))
    if pa.types.is_duration(kind):
        return Decoding(pa.int64(), None if name in raw else partial(_duration, kind.unit))
    if pa.types.is_time(kind):
        return Decoding(pa.int32() if kind.bit_width == 32 else pa.int64(), partial(_time_of_day, kind.unit))
    if pa.types.is_float16(kind):
        return Decoding(pa.binary(), _half_float)
    return Decoding(pa.int32() if pa.types.is_null(kind) else WIDENED.get(kind, kind))


def _nested(kind: pa.DataType, name: str, raw: Collection[str]) -> Decoding:
    def decoded(decoding: Decoding, value: Column) -> Column:
        return decoding.decode(value) if decoding.decode else value

    def struct(value: Column) -> Column:
        fields = (decoded(each, value[field]).alias(field) for field, each in inner.items())
        return F.when(value.isNotNull(), F.struct(*fields))

    def mapping(value: Column) -> Column:
        value = F.transform_keys(value, lambda key, _: decoded(inner["key"], key))
        return F.transform_values(value, lambda _, item: decoded(inner["item"], item))

    def array(value: Column) -> Column:
        return F.transform(value, lambda item: decoded(inner["item"], item))

    if pa.types.is_struct(kind):
        inner = {field.name: _decoding(field.type, f"{name}.{field.name.casefold()}", raw) for field in kind}
        stored, decode = pa.struct({field: each.stored for field, each in inner.items()}), struct
    elif pa.types.is_map(kind):
        inner = {"key": _element(kind.key_type, name, raw), "item": _element(kind.item_type, name, raw)}
        stored, decode = pa.map_(inner["key"].stored, inner["item"].stored), mapping
    else:
        inner = {"item": _element(kind.value_type, name, raw)}
        stored, decode = pa.list_(inner["item"].stored), array
    return Decoding(stored, decode if any(each.decode for each in inner.values()) else None)


def _element(kind: pa.DataType, name: str, raw: Collection[str]) -> Decoding:
    """Read an extension type as it is stored, since Spark cannot call a UDF on each element of an array or a map."""
    return _decoding(getattr(kind, "storage_type", kind), name, raw)


def _microseconds(count: Column, unit: str) -> Column:
    return F.call_function("div", count, F.lit(1000)) if unit == "ns" else count.cast("bigint") * MICROSECONDS[unit]


def _duration(unit: str, count: Column) -> Column:
    return F.expr("INTERVAL '0.000001' SECOND") * _microseconds(count, unit)


def _time_of_day(unit: str, count: Column) -> Column:
    moment = F.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'") + _duration(unit, count)
    return F.regexp_replace(F.date_format(moment, "HH:mm:ss.SSSSSS"), NO_FRACTION, "")


def _half_float(data: Column) -> Column:
    """Two bytes, the low one first: a sign, five bits of exponent and ten of fraction."""
    bits = F.conv(F.hex(F.concat(data.substr(2, 1), data.substr(1, 1))), 16, 10).cast("int")
    exponent, fraction = F.shiftright(bits, 10) % 32, bits % 1024
    size = (
        F.when(exponent == 0, fraction * 2.0**-24)
        .when(exponent < 31, (1024 + fraction) * F.pow(2, exponent - 25))
        .when(exponent == 31, F.when(fraction == 0, float("inf")).otherwise(float("nan")))
    )
    return F.when(bits < 2**15, size).otherwise(-size).cast("float")


def _as_integers(kind: pa.DataType) -> pa.DataType:
    """The type with int64 in place of timestamps and durations, such as the ends of an interval."""
    if pa.types.is_struct(kind):
        return pa.struct({field.name: _as_integers(field.type) for field in kind})
    return pa.int64() if pa.types.is_duration(kind) or pa.types.is_timestamp(kind) else WIDENED.get(kind, kind)


def _as_text(kind: pa.BaseExtensionType, value: Column) -> Column:
    def show(stored: pa.Array) -> pa.Array:
        return in_spark_type(kind.wrap_array(stored.cast(kind.storage_type))).cast(pa.string())

    text: Column = arrow_udf(show, "string")(value)  # type: ignore[call-overload]
    return text


def _refuse_clashes(location: Location, frames: list[DataFrame]) -> None:
    """Raise InputError if a column is text in only some files, because Spark would cast that text to numbers."""
    kinds = defaultdict(set)
    for frame in frames:
        for name, kind in nested_fields(frame.schema):
            kinds[name.casefold()].add(kind.simpleString())
    for name, found in kinds.items():
        if "string" in found and len(found - {"void"}) > 1:
            raise InputError(
                f"The files of {location.name} differ: {name!r} is {' and '.join(sorted(found))}. Give it one type."
            )
