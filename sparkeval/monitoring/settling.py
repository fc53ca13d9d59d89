"""Settle what a monitor watches, from its config, its saved model and the rows of its reference."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, functions as F

from sparkeval.dataset.candidates import feature_kind, leaf_fields
from sparkeval.dataset.entities import is_named_as_id
from sparkeval.dataset.values import TIME_TYPES, stored_as
from sparkeval.errors import InputError
from sparkeval.evaluation.arguments import DECISIONS, MARKS
from sparkeval.evaluation.labels import evident_positive
from sparkeval.experiment.deployed import SavedModel, marked_scores
from sparkeval.metrics.counts import Units
from sparkeval.ml.features.steps import Feature
from sparkeval.monitoring.config import MonitorConfig
from sparkeval.monitoring.rows import FILE, LABEL_TEXT, MODEL_SCORE, SCORE, Subject, find_feature
from sparkeval.spark.columns import has_column

MOST_FEATURES = 1_000


def first_subject(config: MonitorConfig, scored: DataFrame, model: SavedModel | None) -> Subject:
    """What the config and the model say. `with_observed` then settles the rest."""
    data, trained_on = config.data, model.described[0] if model else []
    named = list(data.classes) or (trained_on if len(trained_on) > 2 else [])
    positive = data.positive or (model.positive if model else None)
    classes: list[str | None] = [*named] if named else [None, positive]
    scores = list(data.classes.values()) if isinstance(data.classes, dict) else [data.score or MODEL_SCORE]
    # A saved model's threshold and reference are in probabilities, whatever its `score` is.
    if model and scores in ([MODEL_SCORE], ["score"]) and not named and has_column(scored, "probability"):
        scores = ["probability"]
    label = data.label or (model.config["data"]["label"] if model else "")
    one_vs_rest = data.one_vs_rest or bool(model and model.config["data"]["one_vs_rest"])
    units: Units = "log_odds" if data.margins else "probability"
    features = _features(config, scored, model, [label, *scores])
    return Subject(label, classes, one_vs_rest, scores, units, config.evaluate.threshold, features)


def with_observed(subject: Subject, reference: DataFrame, scored: DataFrame, model: SavedModel | None) -> Subject:
    """The subject with its positive class, its units and its threshold. `reference` has SCORE and LABEL_TEXT."""
    if not subject.task.has_threshold:
        if subject.threshold is not None:
            raise InputError("With several classes the most probable is predicted, so there is no threshold to set.")
        return subject
    least, greatest, labels = reference.agg(
        F.min(SCORE), F.max(SCORE), F.slice(F.collect_set(LABEL_TEXT), 1, 20)
    ).collect()[0]
    if subject.classes == [None, None]:
        if set(labels) - {"1"}:
            evident_positive({*labels, "1"}, subject.label)  # Raises unless the other label is 0 or -1.
        subject = subject._replace(classes=[None, "1"])
    if model:
        own = model.threshold_as_probability
        return subject._replace(threshold=own if subject.threshold is None else subject.threshold)
    marked = marked_scores(scored, subject.scores[:1]).get(subject.scores[0]) if subject.threshold is None else None
    if marked:
        return subject._replace(units=marked.units, threshold=marked.threshold)
    if subject.units == "probability" and least is not None and not 0 <= least <= greatest <= 1:
        return subject._replace(units="margin")
    default = 0.0 if subject.units == "log_odds" else 0.5
    return subject._replace(threshold=default) if subject.threshold is None else subject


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
        names = [name for name in single if not is_named_as_id(name)]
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
