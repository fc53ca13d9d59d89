"""From what a user writes to a metric: a name, an F-beta, an average, or a formula of the counts."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sparkeval.errors import InputError, unknown
from sparkeval.metrics.at_threshold import f_beta
from sparkeval.metrics.counts import Confusion, Floats
from sparkeval.metrics.declarations import HIGHER, LOWER, METRICS, Metric, ThresholdMetric, declare
from sparkeval.metrics.multiclass import AVERAGES, averaged, multiclass_metrics

Formula = Callable[[Confusion], Floats]

LONGEST_FORMULA = 500
COUNTS = (*Confusion._fields, "total")
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}

_own: set[str] = set()


def lookup(text: str) -> Metric:
    """The metric meant by `roc_auc`, `f2`, `recall_macro`, `5 * tp - fp`, or `profit = 5 * tp - fp`.

    The last form also makes `profit` a name from then on. Raises InputError, with the nearest name, for anything else.
    """
    name = text.strip()
    if name in METRICS:
        return METRICS[name]
    if beta := re.fullmatch(r"f(\d+(?:\.\d+)?)", name):
        return f_beta(name, float(beta[1]))
    of, _, average = name.rpartition("_")
    if average in AVERAGES and (of in METRICS or re.fullmatch(r"f[\d.]+", of)):
        return averaged(lookup(of), average)
    if named := re.fullmatch(r"(\w+)\s*=(.+)", name):
        return _declare_own(replace(_of_formula(named[2].strip()), name=named[1], always_reported=False))
    if name.isidentifier() and name not in COUNTS:
        raise unknown("metric", name, [*METRICS, *(metric.name for metric in multiclass_metrics())])
    return _of_formula(name)


def metric(*, higher_is_better: bool = True) -> Callable[[Formula], Formula]:
    """Decorate a function of the confusion counts, and every later evaluation reports it under the function's name.

    The function takes an object whose `tp`, `fp`, `fn`, `tn` and `total` are NumPy arrays, and returns an array.
    Raises InputError if the name is that of a built-in metric.
    """

    def register(formula: Formula) -> Formula:
        own = _unbounded(formula.__name__, formula, formula.__doc__ or formula.__name__)
        _declare_own(replace(own, direction=HIGHER if higher_is_better else LOWER))
        return formula

    return register


def _declare_own(own: ThresholdMetric) -> ThresholdMetric:
    if own.name in COUNTS or (own.name in METRICS and own.name not in _own):
        raise InputError(f"{own.name!r} is a built-in metric. Give yours another name.")
    _own.add(own.name)
    return declare(own)


def _unbounded(name: str, formula: Formula, definition: str) -> ThresholdMetric:
    undefined = "its formula has no value for these counts"
    return ThresholdMetric(
        name=name, formula=formula, definition=definition, bounds=(-np.inf, np.inf), undefined=undefined
    )


def _of_formula(text: str) -> ThresholdMetric:
    if len(text) > LONGEST_FORMULA:
        raise InputError(f"A formula can have {LONGEST_FORMULA} characters at most. Write it with sparkeval.metric.")
    try:
        return _unbounded(text, _compiled(ast.parse(text, mode="eval").body), text)
    except SyntaxError:
        way_out = "Give a metric's name, or a formula of tp, fp, fn, tn, total, numbers and + - * / **."
        raise InputError(f"{text!r} is not a metric. {way_out}") from None


def _compiled(node: ast.expr) -> Formula:
    """Arithmetic only: a config is never run as code."""
    match node:
        case ast.Constant(int(number) | float(number)):
            return lambda c: np.full_like(c.tp, number)
        case ast.Name(name) if name in COUNTS:
            return operator.attrgetter(name)
        case ast.Name(name):
            found = lookup(name)
            if not isinstance(found, ThresholdMetric):
                raise InputError(f"{name} does not depend on a threshold, so it cannot be part of a formula.")
            return found.formula
        case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
            return _applied(OPERATORS[type(sign)], _compiled(operand))
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            return _applied(OPERATORS[type(sign)], _compiled(left), _compiled(right))
    raise SyntaxError


def _applied(operation: Callable[..., Floats], *operands: Formula) -> Formula:
    return lambda c: operation(*(operand(c) for operand in operands))
