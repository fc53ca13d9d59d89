"""Evaluate a run's models. Thresholds and the best model are chosen on cross-validation, and only then tested."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import NamedTuple

import pandas as pd
from pyspark.sql import DataFrame, functions as F

from sparkeval.dataset.profile import class_shares, feature_tables
from sparkeval.dataset.rows import FOLD, LABEL, NEVER_HELD_OUT, ROW_ID, WEIGHT, Dataset
from sparkeval.dataset.split import GROUP
from sparkeval.evaluation.assessment import assess, stacked
from sparkeval.evaluation.fairness import reference_index
from sparkeval.evaluation.labels import Labels
from sparkeval.evaluation.request import Assessment, Request, Scorer
from sparkeval.evaluation.scan import assessors, most_slices
from sparkeval.experiment.config import Config
from sparkeval.experiment.diagnostics.boundaries import boundary_tables
from sparkeval.experiment.diagnostics.examples import examples, require_shown
from sparkeval.experiment.diagnostics.permuting import permutation_importances
from sparkeval.experiment.training import Training
from sparkeval.metrics.best import models_by_merit
from sparkeval.metrics.declarations import Metric
from sparkeval.metrics.names import lookup
from sparkeval.progress import log, step
from sparkeval.spark.parallel import in_parallel

FITTED = "no interval: the model was fitted on these rows"
UNCOMPARED = "the model to compare with failed to train"


class RunEvaluation(NamedTuple):
    """The three splits' tables, each model's threshold in its score's units, and the model that leads on `metric`."""

    tables: dict[str, pd.DataFrame]
    thresholds: dict[str, float | None]
    best: str
    metric: str


def require_evaluable(dataset: Dataset, config: Config) -> None:
    """Raise InputError before training for too many slices, an unknown group, or what the task does not allow."""
    request, slices = _request(dataset, config, [Scorer("any", "score", "probability")]), dataset.slices
    tuned_on = filter(None, (config.evaluate.ranking_metric(model.tune_on) for model in config.models.values()))
    (model,) = assessors(replace(request, metrics=[*request.metrics, *tuned_on]))
    most = most_slices(len(model.rankings()) * len(config.models))
    keys = (dataset.test.select([slices.columns[name] for name in slicing]) for slicing in slices.counted)
    at_most = sum(dataset.split_counts["test"]) * len(slices.counted)
    if at_most > most and sum(each.distinct().count() for each in keys) > most:
        raise slices.too_many(most)
    for name, reference in slices.fair.items():
        if reference is not None:
            found = dataset.test.select(F.col(slices.columns[name]).cast("string")).distinct().collect()
            reference_index(name, [value for (value,) in found], reference)
    require_shown(dataset, config.evaluate.show)


def evaluate_run(training: Training, config: Config) -> RunEvaluation:
    """Evaluate the models on the train, cv and test splits. Raises InputError if there are too many slices."""
    dataset, scorers, scored = training.dataset, training.scorers, training.scored
    asked = _request(dataset, config, scorers["test"])
    metric, searched = asked.metric or lookup(dataset.task.usual_metric), asked.search is not None
    unchecked = replace(
        asked, checks=(), metrics=[*asked.metrics, *(c.condition.metric for c in asked.checks if c.scope != "fair")]
    )
    cross_validated = [scorer.name for scorer in scorers["cv"]]
    with step("Evaluating"):
        on_folds = replace(unchecked, scorers=scorers["cv"], split="cv", fold=FOLD)
        cv = _with_search(training, on_folds) if searched else assess(scored["cv"], on_folds)
        # Every model gets an entry, even None, so that no threshold is searched for on the test rows.
        chosen = {scorer.name: cv.thresholds.get(scorer.name) for scorer in scorers["test"] if searched}
        best = _best(cv, cross_validated, metric)
        baseline, named = _baseline(config, asked, best), config.evaluate.baseline
        # A check against a model that failed to train cannot be made, and must not lose the run.
        is_paired = len(scorers["test"]) > 1 and named in (None, baseline)
        unmade = [check for check in asked.checks if check.scope == "baseline" and not is_paired]
        on_test = replace(asked, slices=dataset.slices, checks=[check for check in asked.checks if check not in unmade])
        requests = [
            replace(on_test, split="test", thresholds=chosen, baseline=baseline, gates_baseline=baseline != named),
            replace(
                unchecked, scorers=scorers["train"], split="train", thresholds=chosen, dependent=FITTED, group=None
            ),
        ]
        test, train = in_parallel(lambda each: assess(scored[each.split], each), requests, dataset.frame.sparkSession)
    # An ensemble's out-of-fold scores can set its threshold, but metrics computed from them would be optimistic.
    unbiased = {name: table[table["model"].isin(cross_validated)] for name, table in cv.tables.items()}
    failed = {"model": list(test.thresholds), "split": "test", "passed": False, "note": UNCOMPARED}
    unmade_checks = [("checks", pd.DataFrame(failed | {"rule": check.text})) for check in unmade]
    tables = _stacked([*train.tables.items(), *unbiased.items(), *test.tables.items(), *unmade_checks])
    if dataset.task.has_threshold:
        tables["thresholds"] = (cv if searched else test).tables["thresholds"]
    return RunEvaluation(tables, test.thresholds, best, metric.name)


def run_tables(training: Training, evaluation: RunEvaluation, config: Config) -> dict[str, pd.DataFrame | DataFrame]:
    """Every result table of a run."""
    dataset, thresholds = training.dataset, evaluation.thresholds
    cv, test = (training.predictions(split, thresholds) for split in ("cv", "test"))
    features, earliest = feature_tables(dataset), dataset.frame.where(F.col(FOLD) == NEVER_HELD_OUT)
    slow = {
        "examples": partial(examples, test, dataset, config.evaluate),
        "permutation_importances": partial(permutation_importances, training, features["feature_stats"]),
    }
    return {
        **evaluation.tables,
        **training.tables,
        **boundary_tables(training.planes, dataset, thresholds),
        **features,
        **dict(zip(slow, in_parallel(call, slow.values(), test.sparkSession), strict=True)),
        **({"earliest_rows": earliest.select(ROW_ID, F.lit("train").alias("split"))} if dataset.forward else {}),
        "class_shares": class_shares(dataset),
        "predictions": cv.union(test),
    }


def _with_search(training: Training, request: Request) -> Assessment:
    """Assess the cv split, searching for each model's threshold on the scores of its own fold models."""
    scorers, frame = training.threshold_scorers, training.scored["cv"]

    def alone(scorer: Scorer) -> Assessment:
        return assess(training.threshold_rows[scorer.name], replace(request, scorers=[scorer], fold=None, group=None))

    apart = in_parallel(alone, [each for each in scorers if each.name in training.threshold_rows], frame.sparkSession)
    known = {name: threshold for each in apart for name, threshold in each.thresholds.items()}
    cv = assess(frame, replace(request, scorers=scorers, thresholds=known))
    rest = cv.tables["thresholds"]
    parts = [rest[~rest["model"].isin(list(known))], *(each.tables["thresholds"] for each in apart)]
    return cv._replace(tables=cv.tables | _stacked(("thresholds", part) for part in parts))


def _request(dataset: Dataset, config: Config, scorers: Sequence[Scorer]) -> Request:
    return Request(
        task=dataset.task,
        labels=Labels(LABEL, dataset.classes),
        scorers=scorers,
        weight=dataset.weight,
        rule=config.threshold,
        checks=config.evaluate.parsed_checks,
        metric=config.evaluate.ranking_metric(),
        metrics=config.evaluate.parsed_metrics,
        group=GROUP if dataset.config.split.group else None,
        shown_as={WEIGHT: config.data.weight or WEIGHT, LABEL: config.data.label},
    )


def _best(cv: Assessment, names: list[str], metric: Metric) -> str:
    """The best model, preferring those that can meet the threshold's rule. A tie goes to the first in the config."""
    deciding = [name for name in names if cv.thresholds[name] is not None]
    return models_by_merit(cv.tables["metrics"], deciding or names, metric.name, metric.direction)[0]


def _baseline(config: Config, request: Request, best: str) -> str:
    named = config.evaluate.baseline
    if named and named not in (scorer.name for scorer in request.scorers):
        log.warning("The baseline %s failed to train, so the models are compared with %s.", named, best)
        return best
    return named or best


def _stacked(parts: Iterable[tuple[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Concatenate each table's parts. All-NULL columns are dropped first, so that they do not change the type."""
    return stacked((name, table.dropna(axis="columns", how="all")) for name, table in parts)
