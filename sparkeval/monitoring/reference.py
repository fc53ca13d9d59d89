"""Freeze the reference: settle what is watched, and count its rows once."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame, Window, functions as F

from sparkeval.dataset.matching import ISO_DAY
from sparkeval.errors import InputError
from sparkeval.metrics.calibrating import calibrated
from sparkeval.ml.features.steps import Feature
from sparkeval.monitoring.bins import Binning, by_key, quantile_edges
from sparkeval.monitoring.measuring import measured_whole
from sparkeval.monitoring.subject import LABEL, SCORE, Subject
from sparkeval.progress import log

SAMPLED_ROWS = 100_000
MOST_LEVELS = 10_000
# What is binned of a score: itself, or with several classes the highest probability and the class that has it.
CONFIDENCE, PREDICTED, OUTCOME = "confidence", "predicted", "outcome"
UNLABELLED = 2

type Figures = dict[str, list[float | None]]


class Reference(NamedTuple):
    """`counts` has the rows in the bins of each of the `binnings`, of which the score's is first.

    `chances` has, for each of the score's bins, the calibrated chance of a positive label or, with several classes, of
    a right prediction. It is empty if `labelled` rows were too few. `metrics` has each value with its interval.
    """

    subject: Subject
    binnings: list[Binning]
    counts: list[list[float]]
    labelled: int
    chances: list[float]
    metrics: Figures

    def to_json(self) -> Any:
        subject = self.subject._replace(features=[vars(each) for each in self.subject.features])  # type: ignore[misc]
        return self._replace(subject=subject)

    @classmethod
    def from_json(cls, saved: Any) -> Reference:
        subject, binnings, *rest = saved
        own = Subject(*subject)
        own = own._replace(features=[Feature(**each) for each in subject[-1]])
        return cls(own, [Binning(*each) for each in binnings], *rest)


def with_binned_scores(rows: DataFrame, subject: Subject) -> DataFrame:
    """The rows with CONFIDENCE and, for several classes, PREDICTED."""
    score = F.col(SCORE)
    if subject.task.has_threshold:
        return rows.withColumn(CONFIDENCE, score)
    _, highest, predicted = subject.task.decisions(score, subject.units, list(map(str, subject.classes)), None)
    return rows.select("*", highest.alias(CONFIDENCE), predicted)


def frozen(subject: Subject, scores: DataFrame, features: DataFrame, score_name: str, are_named: bool) -> Reference:
    """`scores` has the reference's SCORE and LABEL, and `features` its features. They may be one cached frame.

    Unless the features `are_named` by the user or a model, any that holds dates as text is left out.
    """
    scores = with_binned_scores(scores, subject)
    (edges,) = _edges(scores, [CONFIDENCE], [] if subject.threshold is None else [subject.threshold])
    of_scores = [Binning(score_name, CONFIDENCE, edges)]
    outcome = F.col(LABEL)
    if not subject.task.has_threshold:
        of_scores.append(Binning(PREDICTED, PREDICTED, levels=list(map(str, subject.classes))))
        outcome = (F.get(F.lit(subject.classes), LABEL) == F.col(PREDICTED)).cast("int")
    by_outcome = by_key(scores.withColumn(OUTCOME, F.coalesce(outcome, F.lit(UNLABELLED))), OUTCOME, of_scores, list)
    counts = [np.sum(each, axis=0) for each in zip(*by_outcome.values(), strict=True)]
    if not counts or not counts[0][:-1].any():
        raise InputError("The reference has no rows with a score. Check the `where` or the `source` under [reference].")
    of_features = _feature_binnings(features, subject.features, are_named)
    if of_features:
        if not (found := by_key(features.withColumn(OUTCOME, F.lit(0)), OUTCOME, of_features, list)):
            raise InputError("The rows that the model was trained on are no longer in its source. Give a [reference].")
        counts += found[0]
    negatives, positives = (by_outcome[each][0][:-1] if each in by_outcome else 0 * counts[0][:-1] for each in (0, 1))
    labelled, chances = int(negatives.sum() + positives.sum()), calibrated(positives, negatives)
    if not len(chances):
        log.warning("The reference has too few labelled rows, so there are no estimates or alerts on metrics yet.")
    kept = subject._replace(
        features=[each for each in subject.features if any(each.column == b.column for b in of_features)]
    )
    metrics = measured_whole(scores, subject) if labelled else {}
    if subject.threshold is not None:
        flagged = counts[0][of_scores[0].bin_at(subject.threshold) : -1].sum()
        metrics["flagged_share"] = [float(flagged / counts[0][:-1].sum()), None, None]
    return Reference(
        kept, [*of_scores, *of_features], [each.tolist() for each in counts], labelled, chances.tolist(), metrics
    )


def _edges(rows: DataFrame, columns: Sequence[str], also: Sequence[float] = ()) -> list[list[float]]:
    """Each column's edges, from all of the rows or from a sample of many. Every row is then counted between them."""
    if not columns:
        return []
    share = SAMPLED_ROWS / max(rows.count(), 1)
    sample = rows.select(*columns).sample(fraction=min(share, 1.0), seed=0).toArrow()
    return [quantile_edges(sample[name].to_numpy().astype(np.float64), also) for name in columns]


def _feature_binnings(rows: DataFrame, features: Sequence[Feature], are_named: bool) -> list[Binning]:
    numbers = [each.column for each in features if each.kind == "number"]
    edges = dict(zip(numbers, _edges(rows, numbers), strict=True))
    levels = _levels(rows, [each.column for each in features if each.kind == "category"])
    binnings = []
    for each in features:
        if each.kind == "category" and levels[each.column] is None:
            log.warning("Left out %r: with over %s values, it is no category.", each.name, f"{MOST_LEVELS:,}")
        elif not are_named and (own := levels.get(each.column)) and all(re.match(ISO_DAY, level) for level in own):
            log.warning("Left out %r: it holds dates, which are new in every window.", each.name)
        else:
            binnings.append(Binning(each.name, each.column, edges.get(each.column), levels.get(each.column)))
    return binnings


def _levels(rows: DataFrame, columns: Sequence[str]) -> dict[str, list[str] | None]:
    """Each category's values, or None if it has too many."""
    if not columns:
        return {}
    values = rows.select(F.posexplode(F.array(*columns))).dropna().distinct()
    rank = F.row_number().over(Window.partitionBy("pos").orderBy("col"))
    found = values.withColumn("rank", rank).where(F.col("rank") <= MOST_LEVELS + 1).toArrow().to_pandas()
    by_column = {name: sorted(found["col"][found["pos"] == at]) for at, name in enumerate(columns)}
    return {name: own if len(own) <= MOST_LEVELS else None for name, own in by_column.items()}
