"""Spark SQL's operators in Arrow, with exactly Spark's meaning.

Where Spark's answer would depend on its settings, as for an overflow or a division by zero, these raise an error.
The rows then go through Spark.
"""

from collections.abc import Callable, Collection
from functools import partial, reduce
from itertools import batched
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sparkeval.spark.dtypes import FLOATS, INTEGERS
from sparkeval.spark.plans import NeedsSpark

NUMBERS = {*INTEGERS, *FLOATS}
UTC_NAMES = {"UTC", "Etc/UTC", "GMT", "Z", "+00:00"}


class Operator(NamedTuple):
    """`accepts` limits the first operand's type. `takes_literal` means that the second must be a constant."""

    function: Callable[..., Any]
    accepts: Collection[str] | None = None
    takes_literal: bool = False


def _equal(left: Any, right: Any) -> Any:
    """In Spark, NaN equals NaN and is greater than every number."""
    equal = pc.equal(left, right)
    return pc.or_(equal, pc.and_(pc.is_nan(left), pc.is_nan(right))) if pa.types.is_floating(left.type) else equal


def _less(left: Any, right: Any) -> Any:
    less = pc.less(left, right)
    return pc.or_(less, pc.and_not(pc.is_nan(right), pc.is_nan(left))) if pa.types.is_floating(left.type) else less


def _is_true(condition: Any) -> Any:
    return pc.coalesce(condition, False)


def _case(*operands: Any) -> Any:
    """The operands are pairs of a condition and a value, and then perhaps a value for all other rows."""
    paired = len(operands) // 2 * 2
    result = operands[-1] if paired < len(operands) else pa.scalar(None, operands[1].type)
    for condition, value in reversed(list(batched(operands[:paired], 2, strict=True))):
        result = pc.if_else(_is_true(condition), value, result)
    return result


def _remainder(left: Any, right: Any) -> Any:
    return pc.subtract(left, pc.multiply(pc.divide_checked(left, right), right))


def _in_ascii(function: str, text: Any) -> Any:
    if pc.any(pc.invert(pc.string_is_ascii(text))).as_py():
        raise NeedsSpark("the letter case of text beyond ASCII depends on the version of Unicode")
    return pc.call_function(function, [text])


def _array_max(elements: list[Any]) -> Any:
    has_nan = reduce(pc.or_, (_is_true(pc.is_nan(each)) for each in elements))
    return pc.if_else(has_nan, pa.scalar(float("nan"), elements[0].type), pc.max_element_wise(*elements))


def _array_position(elements: list[Any], value: Any) -> Any:
    cases = (part for at, each in enumerate(elements, 1) for part in (_equal(each, value), pa.scalar(at)))
    return _case(*cases, pc.if_else(pc.is_null(value), pa.scalar(None, pa.int64()), 0))


def is_in_set(members: list[Any], values: Any) -> Any:
    """`members` has no NULL and no floating-point number."""
    found = pc.is_in(values, pa.array(members, values.type))
    return pc.if_else(pc.is_null(values), pa.scalar(None, pa.bool_()), found)


# By the names of Catalyst's classes. Only those that name an array type take an array, and only CreateArray makes one.
OPERATORS = {
    "EqualTo": Operator(_equal),
    "EqualNullSafe": Operator(lambda a, b: pc.coalesce(_equal(a, b), pc.and_(pc.is_null(a), pc.is_null(b)))),
    "LessThan": Operator(_less),
    "GreaterThan": Operator(lambda left, right: _less(right, left)),
    "LessThanOrEqual": Operator(lambda left, right: pc.invert(_less(right, left))),
    "GreaterThanOrEqual": Operator(lambda left, right: pc.invert(_less(left, right))),
    "In": Operator(lambda value, *members: reduce(pc.or_kleene, (_equal(value, each) for each in members))),
    "And": Operator(pc.and_kleene),
    "Or": Operator(pc.or_kleene),
    "Not": Operator(pc.invert),
    "IsNull": Operator(pc.is_null),
    "IsNotNull": Operator(pc.is_valid),
    "IsNaN": Operator(lambda value: _is_true(pc.is_nan(value))),
    "If": Operator(_case),
    "CaseWhen": Operator(_case),
    "Coalesce": Operator(pc.coalesce),
    "Add": Operator(pc.add_checked, NUMBERS),
    "Subtract": Operator(pc.subtract_checked, NUMBERS),
    "Multiply": Operator(pc.multiply_checked, NUMBERS),
    "Divide": Operator(pc.divide_checked, {"double"}),
    "Remainder": Operator(_remainder, INTEGERS),
    "UnaryMinus": Operator(pc.negate_checked, NUMBERS),
    "Abs": Operator(pc.abs_checked, NUMBERS),
    "Floor": Operator(lambda value: pc.floor(value).cast(pa.int64()), {"double"}),
    "Ceil": Operator(lambda value: pc.ceil(value).cast(pa.int64()), {"double"}),
    "Year": Operator(lambda day: pc.year(day).cast(pa.int32()), {"date"}),
    "Month": Operator(lambda day: pc.month(day).cast(pa.int32()), {"date"}),
    "DayOfMonth": Operator(lambda day: pc.day(day).cast(pa.int32()), {"date"}),
    "Lower": Operator(partial(_in_ascii, "ascii_lower"), {"string"}),
    "Upper": Operator(partial(_in_ascii, "ascii_upper"), {"string"}),
    "StartsWith": Operator(lambda text, part: pc.starts_with(text, part.as_py()), {"string"}, takes_literal=True),
    "EndsWith": Operator(lambda text, part: pc.ends_with(text, part.as_py()), {"string"}, takes_literal=True),
    "Contains": Operator(lambda text, part: pc.match_substring(text, part.as_py()), {"string"}, takes_literal=True),
    "CreateArray": Operator(lambda *elements: list(elements)),
    "GetArrayItem": Operator(
        lambda elements, at: dict(enumerate(elements))[at.as_py()], {"array<float>", "array<double>"}, True
    ),
    "ArrayMax": Operator(_array_max, {"array<float>", "array<double>"}),
    "ArrayPosition": Operator(_array_position, {f"array<{each}>" for each in (*NUMBERS, "string", "boolean")}),
}


def cast(source: pa.DataType, target: pa.DataType, time_zone: Callable[[], str]) -> Callable[[Any], Any]:
    """The function that casts as Spark does. Raises NeedsSpark if there is none."""
    types = pa.types
    if types.is_list(source) and types.is_list(target):
        each = cast(source.value_type, target.value_type, time_zone)
        return lambda elements: list(map(each, elements))
    is_whole = types.is_integer(source) or types.is_boolean(source)
    if types.is_floating(target) and (is_whole or types.is_floating(source)):
        return partial(pc.cast, target_type=target, safe=False)
    if target == pa.float64() and types.is_decimal(source):
        # Arrow's own cast can be off in the last place, which would change ties and thresholds.
        return lambda values: values.cast(pa.string()).cast(target)
    if types.is_integer(target) and types.is_floating(source):
        return lambda values: pc.trunc(values).cast(target)
    if types.is_decimal(target) and (types.is_integer(source) or types.is_decimal(source)):
        # In 128 bits, a change of scale can overflow unnoticed.
        wide, rescaled = (pa.decimal256(76, getattr(each, "scale", 0)) for each in (source, target))
        return lambda values: values.cast(wide).cast(rescaled).cast(target)
    to_text = target == pa.string() and (is_whole or types.is_date(source))
    to_day = types.is_timestamp(source) and types.is_date(target) and (not source.tz or time_zone() in UTC_NAMES)
    if source == target or to_text or to_day or (types.is_integer(target) and is_whole):
        return partial(pc.cast, target_type=target)
    raise NeedsSpark(f"an expression casts {source} to {target}")
