"""Turn a user's frame and arguments into a `Request` and a frame with fixed column names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pyspark.sql import DataFrame

from sparkeval.errors import InputError
from sparkeval.evaluation.arguments import Arguments
from sparkeval.evaluation.hard_labels import read_predicted
from sparkeval.evaluation.inputs import LABEL, SavedScore, numeric_column, read_scores
from sparkeval.evaluation.request import Request, Scorer
from sparkeval.evaluation.slices import as_key, resolve_slices
from sparkeval.evaluation.tasks import TASKS
from sparkeval.metrics.counts import logit
from sparkeval.progress import log
from sparkeval.spark.columns import find
from sparkeval.spark.errors import as_input_error

WEIGHT, GROUP = "weight", "group"


def resolve(
    frame: DataFrame, arguments: Arguments, saved: Mapping[str, SavedScore], also: Sequence[str] = ()
) -> tuple[DataFrame, Request]:
    """Return the narrowed frame and its request. `saved` has the scores that saved models gave, by name.

    The frame keeps the columns `also`. Raises InputError for a missing column or one of the wrong type.
    """
    with_role = [*arguments.with_role, *also, *(each.column for each in saved.values())]
    slices, other_columns = resolve_slices(frame, arguments.slices, with_role)
    other_columns += [numeric_column(frame, arguments.weight).alias(WEIGHT)] if arguments.weight else []
    if arguments.group:
        values, field = find(frame, arguments.group)
        other_columns.append(as_key(values, field.dataType).alias(GROUP))
    with as_input_error("Cannot read these scores"):
        if arguments.predicted:
            given, positive = read_predicted(frame, arguments)
            arguments = replace(arguments, positive=positive)
        else:
            given = read_scores(frame, arguments, saved)
        task, labels, scores = next(filter(None, (each.of_scores(given, arguments) for each in TASKS)))
    if arguments.has_costs and not task.has_threshold:
        raise InputError("cost_fp and cost_fn are for two classes. With several, there is no threshold or false alarm.")
    names = [*arguments.models, *arguments.scores, *arguments.predicted] or list(scores)
    scorers = [Scorer(name, f"score{n}", scores[name].units, scores[name].caution) for n, name in enumerate(names)]
    shown_as = {LABEL: arguments.label, WEIGHT: str(arguments.weight)}
    for scorer in scorers:
        if scorer.caution:
            log.warning("In %s, %s.", scorer.name, scorer.caution)
        per_class = given.class_columns or [scorer.name] * len(labels.names)
        shown_as |= {scorer.column: scorer.name} | {f"{scorer.column}_{n}": name for n, name in enumerate(per_class)}
    fixed, own = _thresholds(arguments, saved)
    request = Request(
        task=task,
        labels=labels,
        scorers=scorers,
        weight=WEIGHT if arguments.weight else None,
        group=GROUP if arguments.group else None,
        slices=slices,
        rule=arguments.rule,
        thresholds={**fixed, **own},
        saved=list(own),
        baseline=arguments.baseline,
        checks=arguments.checks,
        metrics=arguments.metrics,
        drop_missing=arguments.drop_missing,
        shown_as=shown_as,
    )
    columns = [given.label.column.alias(LABEL), *(scores[each.name].column.alias(each.column) for each in scorers)]
    with as_input_error("Cannot evaluate these rows"):
        return frame.select(*columns, *other_columns, *also), request


def _thresholds(
    arguments: Arguments, saved: Mapping[str, SavedScore]
) -> tuple[dict[str, float], dict[str, float | None]]:
    """The user's thresholds and the saved models' own, in their scores' units. Costs alone do not move a saved one."""
    fixed = dict(arguments.thresholds)
    for name in (name for name in fixed if name in saved and saved[name].units == "log_odds"):
        fixed[name] = float(logit(np.array(fixed[name])))
    keeps_own = arguments.rule is None or arguments.rule.has_only_costs
    return fixed, {name: each.threshold for name, each in saved.items() if keeps_own and name not in fixed}
