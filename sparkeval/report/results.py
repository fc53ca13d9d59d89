"""A run's result tables, with the few facts that every plot and section starts from."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparkeval.errors import InputError
from sparkeval.metrics import Metric, lookup, lookup_all
from sparkeval.metrics.best import models_by_merit
from sparkeval.metrics.declarations import HIGHER, LOWER
from sparkeval.tables import FAIREST_FIRST, TABLES

Tables = Mapping[str, pd.DataFrame]
Record = dict[Any, Any]

NEEDED = tuple(name for name in TABLES if name not in ("predictions", "earliest_rows", "slice_curves"))


class Layout(NamedTuple):
    """Whether plots have a curve for each model or for each class of one model, and the leaderboard's metrics.

    It follows from the tables and not from the task, so that drawing a report needs no Spark.
    """

    curves_by: str
    headlines: tuple[str, ...]


BY_MODEL = Layout("model", ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1", "log_loss"))
BY_CLASS = Layout(
    "class", ("accuracy", "roc_auc_macro", "f1_macro", "precision_macro", "recall_macro", "kappa", "log_loss")
)


def records(frame: pd.DataFrame) -> list[Record]:
    """The rows as dicts, with None for NULL."""
    rows = np.where(frame.isna(), np.array(None), frame.astype(object))
    return [dict(zip(frame.columns, row, strict=True)) for row in rows]


def first(frame: pd.DataFrame) -> Record:
    """The first row, or a row of None if there is none."""
    return records(frame.head(1))[0] if len(frame) else dict.fromkeys(frame.columns)


class RunTables(Tables):
    """A mapping of a run's tables. Every table has all of its columns, and is empty if the run did not store it."""

    def __init__(self, tables: Tables) -> None:
        self._given = tables
        self._complete: dict[str, pd.DataFrame] = {}

    @classmethod
    def of(cls, tables: Tables) -> RunTables:
        return tables if isinstance(tables, RunTables) else cls(tables)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._complete:
            table = TABLES[name]
            frame = self._given.get(name, pd.DataFrame()).reindex(columns=table.columns).reset_index(drop=True)
            self._complete[name] = frame.astype({field.name: float for field in table.fields if field.type == "double"})
        return self._complete[name]

    def __iter__(self) -> Iterator[str]:
        return iter(NEEDED)

    def __len__(self) -> int:
        return len(NEEDED)

    def where(self, table: str, **wanted: str | None) -> pd.DataFrame:
        """The table's rows that hold the wanted values."""
        frame = self[table]
        for column, value in wanted.items():
            frame = frame[frame[column] == value]
        return frame

    def for_model(self, table: str, model: str | None = None, split: str | None = None) -> pd.DataFrame:
        """A table's rows for one model and split. The defaults are the best model and the report's `split`."""
        return self.where(table, model=model or self.best, split=split or self.split)

    def weak_slices(self, model: str | None = None, split: str | None = None) -> pd.DataFrame:
        """One model's `worst_slices` by rank, without the insignificant ones that older runs stored."""
        rows = self.for_model("worst_slices", model, split)
        return rows[~rows["overall"].between(rows["lower"], rows["upper"])].sort_values("rank")

    def estimate(self, metric: str, model: str | None = None, split: str | None = None) -> Record:
        """A row of `metrics`, or a row of None if the run has no such row."""
        key = (model or self.best, split or self.split, metric)
        return self._estimates.get(key) or dict.fromkeys(TABLES["metrics"].columns)

    @cached_property
    def _estimates(self) -> dict[tuple[str | None, str, str], Record]:
        return {(row["model"], row["split"], row["metric"]): row for row in records(self["metrics"])}

    @cached_property
    def run(self) -> Record:
        return first(self["runs"])

    def declared(self, metric: str) -> Metric | None:
        """A metric's declaration, or None if it is unknown here, as a user's own function in a stored run is."""
        try:
            return lookup(metric, self._defined)
        except InputError:
            return None

    @cached_property
    def _defined(self) -> list[Metric]:
        """The metrics that the run's settings asked for, its named formulas among them."""
        texts = self.settings.get("metrics") or []
        try:
            return lookup_all([texts] if isinstance(texts, str) else texts)
        except InputError:
            return []

    @cached_property
    def settings(self) -> Record:
        """An evaluation's arguments, or a run's [evaluate] with its [data] as `data`."""
        try:
            config = json.loads(self.run["config"] or "{}")
        except json.JSONDecodeError:
            return {}
        return dict(config | config.get("evaluate", {}))

    @cached_property
    def baseline(self) -> str | None:
        """The baseline, if the user named one and there is a model to replace it."""
        named = self.settings.get("baseline")
        return str(named) if named is not None and str(named) in self.models and len(self.models) > 1 else None

    @cached_property
    def candidate(self) -> str | None:
        """The model whose shipping is in question: the best that is not the baseline and fails no check, if any."""
        rivals, checks = [model for model in self.models if model != self.baseline], self["checks"]
        if self.run["kind"] == "run":
            # A run's choice must not depend on the test rows, on which the checks are made.
            by_cv = models_by_merit(self.where("metrics", split="cv"), sorted(rivals), self.metric, self.direction)
            return self.best if self.best in rivals else next(iter(by_cv), None)
        failing = set(checks[~checks["passed"].eq(True)]["model"])
        return next(iter([model for model in rivals if model not in failing] or rivals), None)

    def shown_threshold(self, model: str | None = None, split: str | None = None) -> float | None:
        """The threshold as a probability, unless the scores have no such meaning."""
        chosen = first(self.where("thresholds", model=model or self.best))
        shown: float | None = chosen["probability"]
        return self.estimate("threshold", model, split)["value"] if shown is None else shown

    def ordered(self, classes: Iterable[str]) -> list[str]:
        """Distinct classes: the positive one first, and numbered ones in their order."""
        return sorted(set(classes), key=lambda name: (name != self.run["positive"], len(name) * name.isdigit(), name))

    @cached_property
    def split(self) -> str:
        """The split that the report is about: of those stored, the one with the least biased metrics."""
        stored = set(self["metrics"]["split"])
        return next((split for split in FAIREST_FIRST if split in stored), "all")

    @cached_property
    def layout(self) -> Layout:
        return BY_MODEL if self["class_metrics"].empty else BY_CLASS

    @cached_property
    def metric_names(self) -> list[str]:
        """The metrics that are defined for some model."""
        return list(self.where("metrics", split=self.split).dropna(subset="value")["metric"].unique())

    @cached_property
    def metric(self) -> str:
        """The metric that models are ranked on."""
        usual = (name for name in ("roc_auc", "roc_auc_macro") if name in self.metric_names)
        return str(self.run["best_metric"] or next(usual, "accuracy"))

    @cached_property
    def ranking(self) -> list[str]:
        """The models, from the best figure to the worst."""
        rows = self.where("metrics", split=self.split)
        return models_by_merit(rows, sorted(rows["model"].dropna().unique()), self.metric, self.direction)

    @property
    def direction(self) -> int:
        """Whether a higher or a lower `metric` is better."""
        if known := self.declared(self.metric):
            return known.direction or HIGHER
        # For an unknown metric, infer the direction from which model the run chose.
        values = self.where("metrics", split="cv", metric=self.metric).set_index("model")["value"]
        return LOWER if values.get(self.run["best_model"], np.nan) < values.median() else HIGHER

    @cached_property
    def best(self) -> str | None:
        """The model that the run chose. It may not top the ranking, because the choice does not use the test rows."""
        return self.run["best_model"] or next(iter(self.ranking), None)

    @cached_property
    def models(self) -> list[str]:
        """The best model, then the others by rank."""
        return sorted(self.ranking, key=lambda model: model != self.best)
