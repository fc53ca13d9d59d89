"""The input and the output of `assess`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from sparkeval.errors import InputError
from sparkeval.evaluation.checks import Check
from sparkeval.evaluation.labels import Labels
from sparkeval.evaluation.slices import Slices
from sparkeval.evaluation.thresholds import ThresholdRule, ThresholdSearch
from sparkeval.metrics import Metric, lookup
from sparkeval.metrics.counts import Units
lazy from sparkeval.evaluation.tasks.base import Task


class Scorer(NamedTuple):
    """A model's score column: doubles or, for multiclass, an array with one probability per class.

    A float column marks scores that were stored in single precision. `caution` is a note for the probability metrics.
    """

    name: str
    column: str
    units: Units
    caution: str | None = None


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to compute from one split's scored rows. No column name here needs quoting.

    `thresholds` fixes some models' thresholds, in their scores' units, and `rule` chooses the others.
    `saved` names the models whose fixed threshold is the one that they were saved with.
    `group` is a column whose equal values mark rows that are not independent.
    Checks apply to the `baseline` only with `gates_baseline`.
    `metric` ranks slices. `metrics` are reported besides the default ones.
    `dependent` is a reason to give no intervals.
    `shown_as` gives the user's name for a column, for messages.
    """

    task: Task
    labels: Labels
    scorers: Sequence[Scorer]
    split: str = "all"
    weight: str | None = None
    group: str | None = None
    fold: str | None = None
    slices: Slices = field(default_factory=Slices)
    thresholds: Mapping[str, float | None] = field(default_factory=dict)
    saved: Collection[str] = ()
    rule: ThresholdRule | None = None
    baseline: str | None = None
    gates_baseline: bool = False
    checks: Sequence[Check] = ()
    metric: Metric | None = None
    metrics: Sequence[Metric] = ()
    dependent: str | None = None
    drop_missing: bool = False
    shown_as: Mapping[str, str] = field(default_factory=dict)

    @property
    def search(self) -> ThresholdSearch | None:
        """None unless the rule searches for thresholds."""
        return self.rule.search(self.metrics) if self.rule else None

    @property
    def paired(self) -> bool:
        return self.baseline is not None and len(self.scorers) > 1

    @property
    def why_no_interval(self) -> str | None:
        """The reason that the overall metrics have no intervals, or None if they have them."""
        return self.dependent or ("no interval: pooled folds are not independent" if self.fold else None)

    @property
    def asked_metrics(self) -> list[Metric]:
        """Every metric that the request names anywhere. Raises InputError if two of them share a name."""
        maximized = [lookup(self.rule.maximize, self.metrics)] if self.rule and self.rule.maximize else []
        checked = (check.condition.metric for check in self.checks if check.scope != "fair")
        asked = [*self.metrics, *filter(None, [self.metric]), *checked, *maximized]
        for first, second in combinations(asked, 2):
            if first.name == second.name and first.definition != second.definition:
                raise InputError(f"Two different formulas are both named {first.name!r}. Rename one of them.")
        return asked


class Assessment(NamedTuple):
    """Result tables by name, and each model's threshold in its score's units (None if it has none).

    `read_by` says who read the rows, as in the table `runs`.
    """

    tables: dict[str, pd.DataFrame]
    thresholds: dict[str, float | None]
    read_by: str
