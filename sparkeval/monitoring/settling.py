"""Settle what a monitor watches, from its config, its saved model and the rows of its reference."""

import re
from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame, functions as F
from pyspark.sql.types import FloatType

from sparkeval.dataset.candidates import feature_kind, leaf_fields
from sparkeval.dataset.entities import is_named_as_id
from sparkeval.dataset.values import TIME_TYPES, stored_as
from sparkeval.errors import InputError
from sparkeval.evaluation.arguments import DECISIONS, MARKS
from sparkeval.evaluation.thresholds import met_in_single_precision
from sparkeval.experiment.deployed import SavedModel, marked_scores
from sparkeval.metrics.counts import Units
from sparkeval.ml.features.steps import Feature
from sparkeval.monitoring.config import MonitorConfig
from sparkeval.monitoring.labels import FILE, code_of_label
from sparkeval.monitoring.reading import Sources
from sparkeval.monitoring.subject import MODEL_SCORE, SCORE, Subject, find_feature
from sparkeval.spark.columns import has_column

MOST_FEATURES = 1_000
# Such a column moves on with time by its nature, as a table's partition column does.
CALENDAR_WORD = re.compile(r"(?i)(.*[\W_])?(date|dt|ds|hour|day|week|month|year|time|timestamp|ts)")


def first_subject(sources: Sources) -> Subject:
    """What the config and the model say. `with_observed` then settles the rest."""
    config, scored, model, label = sources.config, sources.scored, sources.model, sources.label
    sources.calendar.key(scored)  # Raises for a time that is not there, which is the likelier mistake.
    data, trained_on = config.data, model.described[0] if model else []
    named = list(data.classes) or (trained_on if len(trained_on) > 2 else [])
    positive = data.positive or (model.positive if model else None)
    classes: list[str | None] = [*named] if named else [None, positive]
    scores = list(data.classes.values()) if isinstance(data.classes, dict) else [data.score or MODEL_SCORE]
    # A saved model's threshold and reference are in probabilities, whatever its `score` is.
    if model and scores in ([MODEL_SCORE], ["score"]) and not named and has_column(scored, "probability"):
        scores = ["probability"]
    one_vs_rest = data.one_vs_rest or bool(model and model.config["data"]["one_vs_rest"])
    units: Units = "log_odds" if data.margins else "probability"
    features = _features(config, scored, model, [label, *scores])
    return Subject(label, classes, one_vs_rest, scores, units, config.evaluate.threshold, features)


def with_observed(
    subject: Subject, reference: DataFrame, labels: Collection[int], scored: DataFrame, model: SavedModel | None
) -> Subject:
    """The subject with its positive class, its units and its threshold. `labels` are the reference's labels' codes."""
    if not subject.task.has_threshold:
        if subject.threshold is not None:
            raise InputError("With several classes the most probable is predicted, so there is no threshold to set.")
        return subject
    if subject.classes == [None, None]:
        if set(labels) - set(map(code_of_label, ("-1", "0", "1"))):
            raise InputError(f"Say which label in {subject.label!r} is `positive`, under [data].")
        subject = subject._replace(classes=[None, "1"])
    units, usual = _units_and_threshold(subject, reference, scored, model)
    threshold = usual if subject.threshold is None else subject.threshold
    if threshold is not None and isinstance(reference.schema[SCORE].dataType, FloatType):
        threshold = met_in_single_precision(threshold)
    return subject._replace(units=units, threshold=threshold)


def _units_and_threshold(
    subject: Subject, reference: DataFrame, scored: DataFrame, model: SavedModel | None
) -> tuple[Units, float | None]:
    """The threshold is the saved model's, or else the one that `predict` used, or else the default."""
    if model:
        return "probability", model.threshold_as_probability
    if subject.threshold is None and (marked := marked_scores(scored, subject.scores[:1]).get(subject.scores[0])):
        return marked.units, marked.threshold
    if subject.units == "log_odds":
        return "log_odds", 0.0
    return ("probability", 0.5) if reference.where(~F.col(SCORE).between(0, 1)).isEmpty() else ("margin", None)


def _features(
    config: MonitorConfig, scored: DataFrame, model: SavedModel | None, roles: Sequence[str]
) -> list[Feature]:
    """Those that are named, or else the model's, or else every column that has no role and is no id or time."""
    own = list(model.described[1]) if model else []
    names, kinds = config.data.features, {each.name.casefold(): each.kind for each in own}
    if names is None and model:
        names = [each.name for each in own if each.kind != "array"]
    if names is None:
        on = config.labels.on if config.labels else ()
        taken = {name.casefold() for name in (*roles, *on, config.data.time, *DECISIONS, *MARKS, FILE)}
        fields = ((name, field.dataType) for name, field in leaf_fields(scored.schema) if name.casefold() not in taken)
        single = (
            name
            for name, kind in fields
            if feature_kind(kind) in ("number", "category") and not isinstance(kind, TIME_TYPES)
        )
        names = [name for name in single if not (is_named_as_id(name) or CALENDAR_WORD.fullmatch(name))]
    if len(names) > MOST_FEATURES:
        raise InputError(
            f"A monitor watches up to {MOST_FEATURES:,} features, not {len(names):,}. Name some under [data]."
        )
    features: list[Feature] = []
    for name in dict.fromkeys(names):
        field = find_feature(scored, name)[1]
        if (kind := kinds.get(name.casefold()) or feature_kind(field.dataType)) not in ("number", "category"):
            raise InputError(f"{name!r} holds {field.dataType.simpleString()}. Only numbers and categories can drift.")
        features.append(Feature(name, f"f{len(features)}", kind, stored_as=stored_as(field)))
    return features
