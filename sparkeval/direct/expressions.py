"""Translate a plan's filters and projections into functions of Arrow columns, and apply them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sparkeval.direct import functions
from sparkeval.direct.types import Values, arrow_type, constant
from sparkeval.spark.dtypes import FLOATS
from sparkeval.spark.plans import NeedsSpark, Term

# Columns are known by their ids in the plan.
type Expression = Callable[[Mapping[int, Values]], Values]
type Step = Expression | dict[int, Expression]

# For `column <operator> literal`: whether the literal is a lower limit, and whether it is an upper one.
COMPARISONS = {
    "EqualTo": (True, True),
    **dict.fromkeys(("GreaterThan", "GreaterThanOrEqual"), (True, False)),
    **dict.fromkeys(("LessThan", "LessThanOrEqual"), (False, True)),
}


class Limit(NamedTuple):
    """Every row that passes the filters has this column within these inclusive limits. None is no limit."""

    column: int
    least: Any
    greatest: Any


def translated(step: Term | list[Term]) -> Step:
    """A filter's condition, or a projection's columns. Raises NeedsSpark for an expression that Arrow cannot match."""
    return _expression(step) if isinstance(step, Term) else {term.column: _expression(term) for term in step}


def applied(steps: Sequence[Step], columns: dict[int, Values], rows: int) -> dict[int, Values]:
    """The columns after all of the steps. Any of the given ones may be a scalar, but none of the result's is."""
    columns = {id: _filled(values, rows) for id, values in columns.items()}
    for step in steps:
        if isinstance(step, dict):
            columns = {id: _filled(expression(columns), rows) for id, expression in step.items()}
        elif (passing := _filled(step(columns), rows)).true_count < rows:  # type: ignore[union-attr]
            kept = pc.indices_nonzero(passing)
            columns, rows = {id: _taken(values, kept) for id, values in columns.items()}, len(kept)
    return columns


def limits(condition: Term) -> Iterator[Limit]:
    """The limits that a condition sets. Statistics leave NaN out, so floating-point columns have none."""
    if condition.operator == "And":
        for part in condition.children:
            yield from limits(part)
    elif ends := COMPARISONS.get(condition.operator):
        column, literal = condition.children
        if (column.operator, literal.operator) == ("AttributeReference", "Literal") and column.type not in FLOATS:
            value = pa.scalar(constant(literal.value, arrow_type(literal.type))).as_py()
            yield Limit(column.column, *(value if is_limit else None for is_limit in ends))


def _expression(term: Term) -> Expression:
    kind = arrow_type(term.type)
    if term.operator == "AttributeReference":
        return itemgetter(term.column)
    if term.operator == "Literal":
        value = constant(term.value, kind)
        return lambda _: value
    children = term.children
    if term.operator == "Alias":
        return _expression(*children)
    function, operands = _function(term, children), list(map(_expression, children))
    return lambda columns: function(*(operand(columns) for operand in operands))


def _function(term: Term, children: list[Term]) -> Callable[..., Values]:
    first = children[0].type if children else ""
    if term.operator == "Cast":
        return functions.cast(arrow_type(first), arrow_type(term.type), lambda: term.time_zone)
    if term.operator == "InSet" and first not in FLOATS and None not in (members := term.value):
        return partial(functions.is_in_set, [constant(each, arrow_type(first)) for each in members])
    if operator := functions.OPERATORS.get(term.operator):
        has_array = any(each.type.startswith("array") for each in children)
        fits = first in operator.accepts if operator.accepts else not has_array
        if fits and (not operator.takes_literal or children[1].operator == "Literal"):
            return operator.function
    raise NeedsSpark(f"an expression has {term.operator}" + (f" of {first}" if first else ""))


def _filled(values: Values, rows: int) -> Values:
    if isinstance(values, list):
        return [_filled(each, rows) for each in values]
    return pa.repeat(values, rows) if isinstance(values, pa.Scalar) else values


def _taken(values: Values, rows: pa.Array) -> Values:
    return [_taken(each, rows) for each in values] if isinstance(values, list) else pc.take(values, rows)
