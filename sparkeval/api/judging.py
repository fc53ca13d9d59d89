"""From a source's rows to an assessment, with the scores of any saved models."""

from collections.abc import Mapping

import pandas as pd
from pyspark.sql import functions as F

from sparkeval.errors import InputError
from sparkeval.evaluation.arguments import SCORED_BY, Arguments
from sparkeval.evaluation.assessment import assess
from sparkeval.evaluation.inputs import SavedScore
from sparkeval.evaluation.request import Assessment, Request
from sparkeval.evaluation.resolving import resolve
from sparkeval.progress import log, step
from sparkeval.sources.source import Source
from sparkeval.spark.errors import as_input_error
from sparkeval.spark.frames import cached, release
lazy from sparkeval.experiment.deployed import SavedModel, marked_scores, with_saved_scores
lazy from sparkeval.experiment.trained_rows import WAS_TRAINED_ON, with_trained_flag

UNEVALUABLE = "Cannot evaluate these rows"
LEFT_OUT = "rows that a saved model was trained on, which are left out for all models"


def judged(source: Source, arguments: Arguments, models: Mapping[str, SavedModel]) -> tuple[Request, Assessment]:
    """Raises InputError for anything wrong with the columns or the rows."""
    if source.frame.isStreaming:
        raise InputError("A stream never ends, so it cannot be evaluated. Evaluate each batch, in foreachBatch.")
    if models:
        return _of_saved_models(source, arguments, models)
    frame, request = resolve(source.frame, arguments, _marked(source, arguments))
    with step("Evaluating"), as_input_error(UNEVALUABLE):
        return request, assess(frame, request)


def _of_saved_models(
    source: Source, arguments: Arguments, models: Mapping[str, SavedModel]
) -> tuple[Request, Assessment]:
    """The scored rows are cached, so that the source is read once and each model scores it once."""
    with as_input_error(UNEVALUABLE):
        flagged = with_trained_flag(source, {} if arguments.keep_trained else models)
        scored, saved = with_saved_scores(flagged, models)
    frame, request = resolve(scored, arguments, _marked(source, arguments) | saved, also=[WAS_TRAINED_ON])
    with step("Scoring and evaluating"), as_input_error(UNEVALUABLE):
        rows = cached(frame, on_disk=True)
        try:
            trained, total = rows.agg(F.count_if(WAS_TRAINED_ON), F.count("*")).collect()[0]
            if trained == total > 0:
                raise InputError(
                    f"A saved model was trained on each of these {total:,} rows, going by their ids. Give new rows, or "
                    "keep_trained if the ids are used again for other rows."
                )
            found = assess(rows.where(~F.col(WAS_TRAINED_ON)), request)
        finally:
            release(rows)
    if trained:
        log.warning("Left out %s of %s rows, which a saved model was trained on.", f"{trained:,}", f"{total:,}")
        count = {"split": request.split, "metric": "trained_rows", "value": float(trained), "note": LEFT_OUT}
        counts = pd.DataFrame({"model": list(found.thresholds)} | count)
        found.tables["metrics"] = pd.concat([found.tables["metrics"], counts], ignore_index=True)
    return request, found._replace(read_by="spark: saved models score the rows")


def _marked(source: Source, arguments: Arguments) -> dict[str, SavedScore]:
    """The scores that `predict` wrote, unless the user gives a threshold or a rule. Costs alone only price them."""
    if SCORED_BY not in source.frame.columns or (arguments.rule and not arguments.rule.has_only_costs):
        return {}
    with as_input_error(UNEVALUABLE):
        return marked_scores(source.frame, [name for name in arguments.scores if name not in arguments.thresholds])
