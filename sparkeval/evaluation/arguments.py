"""The arguments of `sparkeval.evaluate`, validated as far as possible without the data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pandas.api.types import is_list_like

from sparkeval.errors import InputError, unknown
from sparkeval.evaluation.checks import Check, parse_check, require_scopes
from sparkeval.evaluation.slices import AskedSlices
from sparkeval.evaluation.thresholds import ThresholdRule, with_costs
from sparkeval.metrics.declarations import Metric
from sparkeval.metrics.names import lookup_all

# What `predict` adds to its rows: the decisions, and then the marks.
DECISIONS = ("score", "probability", "predicted")
SCORED_BY = "scored_by"
MARKS = (SCORED_BY, "score_threshold", "probability_threshold")
AS_GIVEN = ("positive", "margins", "one_vs_rest", "drop_missing", "keep_trained")


@dataclass(frozen=True)
class Arguments:
    """What `sparkeval.evaluate` was given, with every name as text and every rule parsed.

    Its `classes` become either `class_columns`, a score column for each label, or `class_order`, a vector's labels.
    Its `threshold` becomes either `thresholds`, by model, or a `rule`. `formulas` are the texts of the `metrics`.
    """

    label: str
    scores: list[str]
    models: list[str]
    predicted: list[str]
    positive: object
    class_columns: dict[object, str]
    class_order: list[object]
    weight: str | None
    group: str | None
    slices: AskedSlices
    thresholds: dict[str, float]
    rule: ThresholdRule | None
    has_costs: bool
    baseline: str | None
    checks: list[Check]
    formulas: list[str]
    metrics: list[Metric]
    margins: bool
    one_vs_rest: bool
    drop_missing: bool
    keep_trained: bool

    @property
    def with_role(self) -> list[str | None]:
        """The columns that `discover` does not search unless it names them, starting with the label."""
        scores = [*self.scores, *self.predicted, *self.class_columns.values()]
        return [self.label, *scores, self.weight, self.group, *DECISIONS, *MARKS]

    def mentions(self, column: object) -> bool:
        """Whether the column may be needed, because its name appears in one of the given names or expressions."""
        by, fair, discover = self.slices
        if self.models or discover is True:
            return True
        texts = [*filter(None, self.with_role), *(text for texts in by for text in texts), *fair, *(discover or ())]
        return any(str(column).casefold() in text.casefold() for text in texts)


def model_names(given: Mapping[str, Any]) -> dict[str, list[str]]:
    """The `scores`, `predicted` and saved `models`. A baseline that is not among them joins the first that has any."""
    # pandas allows names of any type, and each reaches Spark as its text.
    names = {kind: list(dict.fromkeys(map(str, _as_list(given[kind])))) for kind in ("scores", "predicted", "models")}
    if given["baseline"] is not None and not any(str(given["baseline"]) in each for each in names.values()):
        next(filter(None, names.values()), []).append(str(given["baseline"]))
    return names


def parse_arguments(given: Mapping[str, Any]) -> Arguments:
    """Parse the keyword arguments of `sparkeval.evaluate`. Raises InputError for one that is invalid for any data."""
    weight, group, baseline = (
        None if given[name] is None else str(given[name]) for name in ("weight", "group", "baseline")
    )
    if given["label"] is None:
        raise InputError("Name the label, the column of true classes. Only saved models bring their own.")
    names, classes, threshold = model_names(given), given["classes"], given["threshold"]
    formulas, costs = _as_list(given["metrics"]), _costs(given)
    formulas = with_costs(formulas, *costs) if costs else formulas
    metrics, discover = lookup_all(formulas), given["discover"]
    arguments = Arguments(
        label=str(given["label"]),
        scores=names["scores"],
        models=names["models"],
        predicted=names["predicted"],
        class_columns={label: str(name) for label, name in classes.items()} if isinstance(classes, Mapping) else {},
        class_order=[] if isinstance(classes, Mapping) else list(classes),
        weight=weight,
        group=group,
        slices=AskedSlices(
            [list(map(str, _as_list(slicing))) for slicing in _as_list(given["by"])],
            references(given["fair"]),
            discover if isinstance(discover, bool) else list(map(str, _as_list(discover))),
        ),
        thresholds=_thresholds(threshold, [*names["models"], *names["scores"]] or ["model"]),
        rule=threshold if isinstance(threshold, ThresholdRule) else None,
        has_costs=bool(costs),
        baseline=baseline,
        checks=[parse_check(text, metrics) for text in _as_list(given["checks"])],
        formulas=formulas,
        metrics=metrics,
        **{name: given[name] for name in AS_GIVEN},
    )
    _refuse_combinations(arguments)
    if arguments.rule:
        arguments.rule.search(metrics)
    asked = arguments.slices
    require_scopes(arguments.checks, sliced=bool(asked.by), paired=bool(baseline), fair=bool(asked.fair))
    return arguments


def references(fair: Any) -> dict[str, object]:
    """Each column of `fair` with its reference group, or with None for the largest."""
    pairs = fair.items() if isinstance(fair, Mapping) else ((name, None) for name in _as_list(fair))
    return {str(name): reference for name, reference in pairs}


def _refuse_combinations(given: Arguments) -> None:
    if bool(given.scores or given.models) + bool(given.predicted) + bool(given.class_columns) != 1:
        raise InputError(
            "Give either scores, one column per model, or classes, one column per label, or predicted, a column of "
            "labels. Saved models can be given alone or beside scores."
        )
    if given.class_columns and given.positive is not None:
        raise InputError("With a score per class there is no positive label. Leave it out.")
    if given.predicted and (given.thresholds or given.rule or given.margins or given.class_order):
        raise InputError("Predicted labels have no scores, so they take no threshold, margins or classes.")
    if given.models and not given.scores and (given.margins or given.class_order):
        raise InputError("Saved models know their own classes and units. Leave out margins and classes.")
    if both := set(given.models) & set(given.scores):
        raise InputError(f"{min(both)!r} is both a score and a saved model. Name the model as RUN:MODEL.")
    if given.keep_trained and not given.models:
        raise InputError("keep_trained is for saved models. Name some, or leave it out.")
    if given.group is not None and given.group.casefold() == given.label.casefold():
        raise InputError("The group cannot be the label. Name the column that says whose row it is.")
    for name in given.models:
        if not 0 <= given.thresholds.get(name, 0) <= 1:
            raise InputError(f"A saved model's threshold is a probability, from 0 to 1, not {given.thresholds[name]}.")


def _costs(given: Mapping[str, Any]) -> tuple[float, float] | None:
    """The price of a false positive and of a false negative, whether a rule has them or they are given alone."""
    rule, alone = given["threshold"], ThresholdRule(cost_fp=given["cost_fp"], cost_fn=given["cost_fn"])
    if isinstance(rule, ThresholdRule) and rule.cost_fp is not None:
        if alone.has_only_costs:
            raise InputError("Give the costs once: in the threshold's rule, or as cost_fp and cost_fn.")
        alone = rule
    return None if alone.cost_fp is None or alone.cost_fn is None else (alone.cost_fp, alone.cost_fn)


def _thresholds(given: Any, models: list[str]) -> dict[str, float]:
    if given is None or isinstance(given, ThresholdRule):
        return {}
    by_model = (
        {str(name): each for name, each in given.items()}
        if isinstance(given, Mapping)
        else dict.fromkeys(models, given)
    )
    for name, threshold in by_model.items():
        if name not in models:
            raise unknown("model to give a threshold", name, models)
        if not isinstance(threshold, Real) or math.isnan(threshold):
            raise InputError(
                f"The threshold is a number, a dict of them by model or a sparkeval.ThresholdRule, not {threshold!r}."
            )
    return {name: float(threshold) for name, threshold in by_model.items()}


def _as_list(given: Any) -> list[Any]:
    return [] if given is None else list(given) if is_list_like(given) else [given]
