"""Look up a metric from what a user writes: a name, an F-beta, an average, or a formula of the counts."""

import re
from collections.abc import Callable, Iterable, Sequence

from sparkeval.errors import InputError, unknown
from sparkeval.metrics.at_threshold import f_beta
from sparkeval.metrics.declarations import HIGHER, LOWER, METRICS, Metric, declare
from sparkeval.metrics.formulas import COUNTS, custom_metric, parse_formula
from sparkeval.metrics.multiclass import AVERAGES, averaged, multiclass_metrics
from sparkeval.metrics.totals import Formula

BUILT_IN = frozenset([*METRICS, *COUNTS, "dropped_rows", "trained_rows"])
# These are defined by the costs of a call or a config.
MONEY = ("cost", "saving_vs_nobody", "saving_vs_everybody")
F_BETA = re.compile(r"f(\d+(?:\.\d+)?)")
REGRESSION_METRICS = re.compile(
    r"(?i)(neg_)?(r?msl?e|s?mape|m(ed)?ae|r_?2(_score)?|r_?squared|explained_variance|\w*(squared|absolute)\w*_error)"
)


class UnknownMetricError(InputError):
    """An unknown metric name. It has its own class because a later argument may still define the name."""


def lookup(text: str, defined: Sequence[Metric] = ()) -> Metric:
    """The metric meant by `roc_auc`, `f2`, `recall_macro`, `5 * tp - fp`, or `profit = 5 * tp - fp`.

    `defined` holds the user's own metrics, whose names are accepted too. Raises InputError for any other text.
    """
    name, known = text.strip(), METRICS | {metric.name: metric for metric in defined}
    if name in known:
        return known[name]
    if beta := F_BETA.fullmatch(name):
        return f_beta(name, float(beta[1]))
    of, _, average = name.rpartition("_")
    if average in AVERAGES and (of in known or F_BETA.fullmatch(of)):
        return averaged(lookup(of, defined), average)
    if REGRESSION_METRICS.fullmatch(name):
        advice = "For the error of a classifier's probabilities, use brier or log_loss."
        raise UnknownMetricError(f"{name} is a metric of regression, and regression is not supported. {advice}")
    if name in MONEY:
        raise UnknownMetricError(f"{name} needs cost_fp and cost_fn, the price of each kind of mistake. Give both.")
    if name.isidentifier() and name not in COUNTS:
        raise UnknownMetricError(str(unknown("metric", name, [*known, *(m.name for m in multiclass_metrics())])))
    named = re.fullmatch(r"(\w+)\s*=\s*(.+)", name)
    name, definition = (_require_unused(named[1]), named[2]) if named else (name, name)
    return custom_metric(name, parse_formula(definition, lambda part: lookup(part, defined)), definition)


def lookup_all(texts: Iterable[str]) -> list[Metric]:
    """Look up each text in turn. A formula may use the name of an earlier one."""
    found: list[Metric] = []
    for text in texts:
        found.append(lookup(text, found))
    return found


def for_ranking(metric: Metric) -> Metric:
    """Return the metric, or raise InputError if it cannot say which of two models is better."""
    if not metric.direction:
        raise InputError(
            f"Neither a higher nor a lower {metric.name} is better, so it cannot pick a model. "
            "Try roc_auc, log_loss, or a formula that only rises or only falls as a model makes fewer mistakes."
        )
    return metric


def metric(*, higher_is_better: bool | None = None) -> Callable[[Formula], Formula]:
    """Decorate a function of the confusion counts, and every later evaluation reports it under the function's name.

    The function takes an object whose `tp`, `fp`, `fn`, `tn` and `total` are NumPy arrays, and returns an array.
    Without `higher_is_better`, the direction is inferred from how the value changes as a model makes fewer mistakes.
    Raises InputError if the name is that of a built-in metric.
    """

    def register(formula: Formula) -> Formula:
        direction = None if higher_is_better is None else HIGHER if higher_is_better else LOWER
        declare(
            custom_metric(_require_unused(formula.__name__), formula, formula.__doc__ or formula.__name__, direction)
        )
        return formula

    return register


def _require_unused(name: str) -> str:
    if name in BUILT_IN:
        raise InputError(f"{name!r} is a built-in metric. Give yours another name.")
    return name
