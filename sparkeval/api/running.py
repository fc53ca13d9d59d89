"""`run`: from a config to trained models, their results and a report in the lake."""

from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from sparkeval.api.result import Result
from sparkeval.dataset.building import cached_dataset
from sparkeval.dataset.config_files import Given
from sparkeval.experiment.config import load_config
from sparkeval.experiment.evaluating import evaluate_run, require_evaluable, run_tables
from sparkeval.experiment.training import train
from sparkeval.lake import Lake, catalog, finished
from sparkeval.lake.names import new_run_id
from sparkeval.lake.writing import require_delta
from sparkeval.sources.reading import read_source


def run(
    config: Given,
    lake: str | Path | Lake | None = None,
    *,
    database: str | None = None,
    run_id: str | None = None,
    replace: bool = False,
) -> Result:
    """Train and evaluate the models of a config, which is a TOML file or a mapping of the same shape.

    Returns the result, which is already in the lake with its models and its report. A failed check raises nothing:
    see `Result.passed`. Raises InputError, leaving the lake as it was, if the config or the data is invalid, or if
    a finished run has `run_id` and `replace` is not set.
    """
    started_at, settings, lake = datetime.now(UTC), load_config(config), Lake(lake, database)
    data, run_id = settings.data, new_run_id(settings.name) if run_id is None else run_id
    finished.check_run_id(lake, run_id, replace)
    source = read_source(
        data.source, lake, version=data.version, timestamp=data.timestamp, where=data.where, options=data.read
    )
    require_delta(lake, source.frame.sparkSession)
    catalog.claim(lake)
    with cached_dataset(source.frame, settings, settings.evaluate.slices) as dataset, ExitStack() as cleanup:
        require_evaluable(dataset, settings)
        training = train(dataset, settings)
        cleanup.callback(training.release)
        evaluation = evaluate_run(training, settings)
        about = {
            "name": settings.name,
            "kind": "run",
            "started_at": started_at,
            "source": source.name,
            "source_version": source.version,
            "read_by": "spark: a run scores its own rows",
            "label": data.label,
            "positive": dataset.task.positive(dataset.classes),
            "best_model": evaluation.best,
            "best_metric": evaluation.metric,
            "config": settings.grouped_by(dataset.config.split.group).model_dump_json(),
            "seed": settings.seed,
        }
        tables, models = run_tables(training, evaluation, settings), training.models(evaluation.thresholds)
        result = Result(source.frame.sparkSession, about, tables, models)
        result.save(lake, run_id=run_id, replace=replace)
    return result
