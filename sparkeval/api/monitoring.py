"""`monitor`: bring a monitor's tables and its page up to date."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from pyspark.sql import DataFrame

from sparkeval.dataset.config_files import Given, beside_config, read_settings, validated
from sparkeval.errors import InputError, unknown
from sparkeval.experiment.deployed import SavedModel, saved_models
from sparkeval.lake import Lake, catalog, finished
from sparkeval.metrics import METRICS
from sparkeval.monitoring.changes import located, position, touched_files
from sparkeval.monitoring.config import MonitorConfig
from sparkeval.monitoring.freezing import reference_of
from sparkeval.monitoring.reading import Sources
from sparkeval.monitoring.refreshing import refreshed
from sparkeval.monitoring.state import MonitorState, is_unfinished, read_state
from sparkeval.monitoring.storing import merged, publish
from sparkeval.spark.errors import as_input_error
from sparkeval.spark.frames import result_frame
from sparkeval.spark.session import spark_session
from sparkeval.tables import MONITOR_TABLES
lazy from sparkeval.report.monitoring import monitor_summary_html


@dataclass(frozen=True)
class MonitorResult:
    """A monitor's present state. Each of its tables is an attribute, as a Spark frame.

    `refreshed` has the starts of the windows that were computed this time, and `passed` says that they pass the checks.
    """

    name: str
    refreshed: list[datetime]
    passed: bool
    report_path: str
    tables: Mapping[str, pd.DataFrame]

    def to_pandas(self, table: str) -> pd.DataFrame:
        """Raises InputError for a wrong name."""
        if table not in MONITOR_TABLES:
            raise unknown("table of a monitor", table, MONITOR_TABLES)
        return self.tables[table].copy()

    def __getattr__(self, table: str) -> DataFrame:
        if table not in MONITOR_TABLES:
            raise AttributeError(str(unknown("table of a monitor", table, MONITOR_TABLES)))
        return result_frame(spark_session(), table, self.to_pandas(table))

    def _repr_html_(self) -> str:
        return monitor_summary_html(self.tables)

    def __repr__(self) -> str:
        return f"<Monitor {self.name!r}: {len(self.refreshed):,} windows refreshed>"


def monitor(
    config: Given, lake: str | Path | Lake | None = None, *, database: str | None = None, rebuild: bool = False
) -> MonitorResult:
    """Refresh the monitor of a config, which is a TOML file or a mapping of the same shape.

    Only the windows that have changed are computed, unless `rebuild` is set or the config has changed. A failed check
    raises nothing: see `passed`. Raises InputError, leaving the lake as it was, if the config or the data is invalid.
    """
    started_at, settings, lake = datetime.now(UTC), _loaded(config), Lake(lake, database)
    name = settings.name
    model = saved_models(lake, [settings.model])[settings.model] if settings.model else None
    sources = list(filter(None, [settings.data, settings.labels]))
    for source in sources:
        located(source, lake)  # A missing source is refused before the lake is touched.
    lake.files.require_writable()
    with lake.files.lock(f"monitor-{name.lower()}"), ExitStack() as cleanup:
        stored = lake.read_run(name, MONITOR_TABLES) if finished.finished_at(lake, name) is not None else {}
        if stored and stored["runs"]["kind"][0] != "monitor":
            raise InputError(f"A run is already called {name!r}. Give the monitor another name.")
        state = read_state(lake.files, name) if stored else None
        # Files may have come while this refresh waited for the lock.
        positions = [position(source, lake) for source in sources]
        digest, reference_digest = _digests(settings, model)
        is_whole = stored.keys() >= MONITOR_TABLES.keys() and not is_unfinished(lake.files, name)
        before = state if state and state.digest == digest and is_whole and not rebuild else None
        touched = list(map(touched_files, before.positions, positions, strict=True)) if before else [None]
        if all(files == set() for files in touched):
            catalog.update(lake, f"The monitor {name!r}")
            return MonitorResult(name, [], True, lake.files.report_path(name), stored)
        reading = Sources(settings, lake, model, positions, cleanup)
        with as_input_error("Cannot watch these rows"):
            earlier = state.reference if state and state.reference_digest == reference_digest else None
            reference = reference_of(reading, earlier)
            catalog.claim(lake)
            found = refreshed(reading, reference, before if reference is earlier else None, touched)
        constants = {"monitor": name, "model": settings.model or reference.binnings[0].name}
        tables = merged(stored, found, reading.calendar, constants)
        row = {
            "run_id": name,
            "name": name,
            "kind": "monitor",
            "started_at": started_at,
            "source": positions[0].name,
            "source_version": positions[0].version,
            "label": reference.subject.label,
            "positive": reference.subject.task.positive(reference.subject.classes),
            "best_model": constants["model"],
            "config": settings.model_dump_json(),
            "reference_metrics": {metric: value for metric, (value, _, _) in reference.metrics.items()},
            "versions": {"sparkeval": version("sparkeval")},
        }
        after = MonitorState(digest, reference_digest, reference, positions, found.windows)
        publish(
            lake, reading.scored.sparkSession, row, tables, after, stored["runs"]["finished_at"][0] if stored else None
        )
    catalog.update(lake, f"The monitor {name!r}")
    starts = sorted(reading.calendar.span(key)[0] for key in found.changed)
    return MonitorResult(
        name, starts, found.passed, lake.files.report_path(name), tables | {"runs": pd.DataFrame([row])}
    )


def _loaded(config: Given) -> MonitorConfig:
    settings = validated(MonitorConfig, read_settings(config))
    sections = {name: each for name in ("data", "labels", "reference") if (each := getattr(settings, name))}
    return settings.model_copy(update={name: beside_config(each, config) for name, each in sections.items()})


def _digests(settings: MonitorConfig, model: SavedModel | None) -> tuple[str, str]:
    """What the windows' rows depend on, and what the reference does. A model's run may be replaced under its name."""
    trained = str(model.run["finished_at"][0]) if model else ""
    of_windows = [settings.digest(), trained, version("sparkeval"), *METRICS]
    return " ".join(of_windows), f"{settings.digest(of_reference=True)} {trained}"
